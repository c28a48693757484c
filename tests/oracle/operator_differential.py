"""Applies seeded random operators through the array, tensor and graph calls, and judges them by PyTorch.

Each difference prints its seed and its operands. `--seed N --count 1` repeats one.
"""

import argparse
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import torch
from applications import Application, Operands
from binding import CData, Failure, Tensor, ffi, tc
from closeness import assert_near, assert_values
from differences import INVALID, UNSUPPORTED, Refusal
from expectations import Expected, expect
from layout_calls import bits
from random_applications import KINDS, Drawer
from reference import Operand
from twins import bytes_of

_PROMOTING = ("binary", "add_scaled", "where")
_ON_ROWS = ("reduce", "cumulative_sum", "softmax", "log_softmax", "layer_norm", "rms_norm", "top_k")


@cache
def _pool() -> CData:
    out = ffi.new("tc_threadpool_t*")
    tc.create_threadpool(3, 0, out)
    return out[0]


def _duplicate(x: torch.Tensor) -> torch.Tensor:
    """The same layout on a copy of the storage."""
    return x.new_empty(0).set_(x.untyped_storage().clone(), x.storage_offset(), x.shape, x.stride())


def _duplicates(operands: Operands) -> list[torch.Tensor | None]:
    return [None if each is None else _duplicate(each) for each in operands]


def _storages(operands: Operands) -> list[bytes]:
    return [bytes(bytes_of(each.untyped_storage())) for each in operands if each is not None]


def _same_bits(a: torch.Tensor, b: torch.Tensor) -> bool:
    first, second = _storages([each.clone(memory_format=torch.contiguous_format) for each in (a, b)])
    return first == second


def judge(application: Application, expected: Sequence[Expected], outputs: Operands) -> None:
    for each, actual in zip(expected, outputs, strict=False):
        if actual is None:
            continue
        assert actual.shape == each.values.shape, f"the shape is {list(actual.shape)}, not {list(each.values.shape)}"
        if each.exact:
            assert_near(each.exact, each.values, actual)
        elif application.type in ("unary", "binary"):
            operands: list[Operand] = [
                *application.given,
                *(application.params if application.type == "binary" else ()),
            ]
            assert_values(application.op, operands, each.values, actual)
        else:
            assert_values(f"{application.name} of", [], each.values, actual)


def _as_in_graphs(application: Application) -> Application:
    """There rank never affects promotion, as here when every operand has dims."""
    operands = application.given[-2:]
    if application.type not in _PROMOTING or operands[0].dtype == operands[-1].dtype:
        return application
    return replace(application, inputs=[torch.atleast_1d(each) for each in application.given])


def _check_refusal(application: Application, refusal: Refusal, drawer: Drawer) -> None:
    try:
        kinds = application.infer()
    except Failure:
        dtype = (
            application.given[0].dtype if application.type in ("full_like", "range_like", "pad") else torch.complex128
        )
        kinds = [(dtype, ())] * application.num_outputs
    kinds[0] = application.dtype or kinds[0][0], kinds[0][1]
    outputs = [drawer.blank(*kind) for kind in kinds]
    before, sized = _storages(outputs), [Tensor.empty(dtype) for dtype, _ in kinds]
    calls: dict[str, Callable[[], None]] = {
        "array": lambda: application.on_arrays(outputs),
        "tensor": lambda: application.on_tensors(sized),
    }
    if _as_in_graphs(application) is application:
        calls["graph"] = lambda: application.in_graph(outputs)
    # The model stops at its first reason, and a datatype may be wrong as well as a shape or an axis.
    dtypes = {each.dtype for each in application.given} | {application.dtype or torch.float32}
    is_plain = dtypes <= {torch.float32, torch.int64} and application.given[0].is_floating_point()
    statuses = refusal.statuses if is_plain and refusal.statuses == {INVALID} else {INVALID, UNSUPPORTED}
    for name, call in calls.items():
        try:
            call()
        except Failure as failure:
            assert failure.status in statuses, f"the {name} call says {failure}, but PyTorch: {refusal}"
        else:
            raise AssertionError(f"the {name} call succeeds, but PyTorch says: {refusal}")
        assert _storages(outputs) == before, f"the {name} call failed, but wrote to an output"
        assert all(each.layout() == ((0,), (1,), 0) for each in sized), "a failed call resized an output"


def _overlapping(x: torch.Tensor, y: torch.Tensor, drawer: Drawer) -> tuple[torch.Tensor, torch.Tensor]:
    """A copy of `x`, and a contiguous output like `y` that starts somewhere in the same bytes."""
    storage, size = x.untyped_storage().clone(), x.untyped_storage().nbytes()
    storage.resize_(size + y.numel() * y.itemsize)
    start = drawer.random.choice((0, 1, drawer.random.randrange(size))) % (size // y.itemsize + 1)
    copy = x.new_empty(0).set_(storage, x.storage_offset(), x.shape, x.stride())
    return copy, y.new_empty(0).set_(storage, start, y.shape)


def _check_one_row(application: Application, outputs: Operands, drawer: Drawer) -> None:
    """Over the last axes of a contiguous input, a row alone gives the bits that it gives in a batch."""
    x = application.given[0]
    axes = sorted(axis % max(x.dim(), 1) for axis in application.axes)
    if not (x.numel() and x.is_contiguous() and axes and 0 < axes[0] == x.dim() - len(axes)):
        return
    row = drawer.random.randrange(len(x))

    def one_row(each: torch.Tensor | None) -> torch.Tensor | None:
        return each if each is None or each.dim() < x.dim() or len(each) == 1 else each[row : row + 1]

    alone = replace(application, inputs=[x[row : row + 1].clone(), *map(one_row, application.inputs[1:])])
    results = [None if each is None else each.new_empty(1, *each.shape[1:]) for each in outputs]
    alone.on_arrays(results)
    for result, output in zip(results, outputs, strict=True):
        assert output is None or _same_bits(result, output[row]), f"row {row} alone gives other bits"


def _check_other_outputs(
    application: Application, expected: Sequence[Expected], outputs: Operands, drawer: Drawer
) -> None:
    """Outputs that the call sizes, and those that overlap an input. Other layouts may round differently."""

    def confirm(results: Operands) -> None:
        pairs = zip(results, outputs, strict=False)
        if not all(a is None or b is None or (a.shape == b.shape and _same_bits(a, b)) for a, b in pairs):
            judge(application, expected, results)

    sized = [None if each is None else Tensor.empty(each.dtype) for each in outputs]
    application.on_tensors(sized)
    confirm([each.read() if each else None for each in sized])
    x, y = application.given[0], outputs[0]
    if y is not None and (x.dtype, x.shape) == (y.dtype, y.shape) and 0 not in x.stride():
        both = _duplicate(x)
        replace(application, inputs=[both, *application.inputs[1:]]).on_arrays([both, *_duplicates(outputs[1:])])
        confirm([both])
    inputs, place = list(application.inputs), drawer.random.randrange(len(application.inputs))
    if y is not None and inputs[place] is not None:
        inputs[place], over = _overlapping(inputs[place], y, drawer)
        replace(application, inputs=inputs).on_arrays([over, *_duplicates(outputs[1:])])
        confirm([over])


def _check_results(application: Application, expected: Sequence[Expected], drawer: Drawer) -> None:
    kinds = [(each.values.dtype, tuple(each.values.shape)) for each in expected]
    inferred = application.infer()
    assert [dims for _, dims in inferred] == [dims for _, dims in kinds], f"it infers {inferred}, not {kinds}"
    assert application.dtype or inferred == kinds, f"it infers {inferred}, not {kinds}"
    kinds[0] = application.dtype or kinds[0][0], kinds[0][1]
    blanks: list[torch.Tensor | None] = [drawer.blank(*kind) for kind in kinds]
    if len(blanks) > 1 and drawer.chance(0.5):
        blanks[drawer.random.randrange(application.type == "layer_norm", len(blanks))] = None
        blanks = blanks[:-1] if blanks[-1] is None and drawer.chance(0.5) else blanks
    inputs_before, outputs = _storages(application.inputs), _duplicates(blanks)
    application.on_arrays(outputs)
    judge(application, expected, outputs)

    calls: dict[str, Callable[[Operands], None]] = {"the tensor call": application.on_tensors}
    if max(application.given[0].numel(), expected[0].values.numel()) > 10_000:
        calls["a pool"] = lambda results: application.on_arrays(results, _pool())
    if _as_in_graphs(application) is application:
        calls["the graph"] = application.in_graph
    for name, call in calls.items():
        results = _duplicates(blanks)
        call(results)
        assert _storages(results) == _storages(outputs), f"{name} gives other bits than the array call"
    _check_other_outputs(application, expected, outputs, drawer)
    if application.type in _ON_ROWS:
        _check_one_row(application, outputs, drawer)

    assert _storages(application.inputs) == inputs_before, "an input changed"
    for output, blank in zip(outputs, blanks, strict=True):
        if output is not None and blank is not None:
            bits(output).copy_(bits(blank))
    assert _storages(outputs) == _storages(blanks), "bytes beside an output's elements changed"


def _check_mixed_graph(application: Application) -> None:
    lifted = _as_in_graphs(application)
    try:
        (expected,) = expect(lifted)
    except Refusal:
        return
    shape = torch.broadcast_shapes(*(each.shape for each in application.given))
    output = torch.empty(shape, dtype=application.dtype or expected.values.dtype)
    application.in_graph([output])
    judge(lifted, [expected], [torch.atleast_1d(output)])


@dataclass
class Tally:
    made: Counter[str] = field(default_factory=Counter)
    refused: Counter[str] = field(default_factory=Counter)
    differences: list[str] = field(default_factory=list)


def run(seeds: Iterable[int]) -> Tally:
    tally = Tally()
    for seed in seeds:
        drawer = Drawer(seed)
        application, kind = drawer.application(), f"{drawer.type} {drawer.op}".strip()
        tally.made[kind] += 1
        try:
            with warnings.catch_warnings(action="ignore"), torch.inference_mode():
                try:
                    expected = expect(application)
                except Refusal as refusal:
                    tally.refused[kind] += 1
                    _check_refusal(application, refusal, drawer)
                else:
                    _check_results(application, expected, drawer)
                if _as_in_graphs(application) is not application:
                    _check_mixed_graph(application)
        except (AssertionError, Failure) as difference:
            tally.differences.append(f"seed {seed}: {difference}\n    {application}")
    return tally


def seeds_of(name: str, first: int, count: int) -> list[int]:
    """Those that draw this type or op, or all for no name."""
    return [seed for seed in range(first, first + count) if not name or name in KINDS[seed % len(KINDS)]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""], help="only these types or ops, such as softmax or argmax")
    parser.add_argument("--count", type=int, default=200_000, help="of seeds, before the names choose among them")
    parser.add_argument("--seed", type=int, default=0, help="the first")
    options = parser.parse_args()
    torch.set_num_threads(1)
    tally = run(seed for name in options.names for seed in seeds_of(name, options.seed, options.count))
    print(*tally.differences, sep="\n")
    for name, count in sorted(tally.made.items()):
        print(f"{name:24}{count:9} applied{tally.refused[name]:9} refused")
    print(
        f"{tally.made.total()} applied, {tally.refused.total()} of them refused, {len(tally.differences)} differences"
    )
    sys.exit(bool(tally.differences))


if __name__ == "__main__":
    main()
