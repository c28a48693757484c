"""The operators, single and foreach, each made in the library and then in PyTorch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import cycle, permutations
from math import prod

import reference
import torch
from binding import NULL, Number, TensorList, enum_values, lib, scalar, torch_layout
from closeness import assert_values
from differences import INVALID, STATE, Faults, Refusal, Rule, pytorch
from layout_calls import FORMATS, bits, check_may_become, in_format, in_order_of, may_overlap_itself, restride
from reference import Operand
from twins import Dims, Pair, Twins

UNARY_OPS, BINARY_OPS = enum_values("unary_op"), enum_values("binary_op")


@dataclass
class Placement:
    """An output with the dims and strides that the call gives it, and the inputs of its result."""

    output: Pair
    dims: Dims
    strides: Dims
    inputs: Sequence[Pair] = ()


@dataclass
class Result:
    op: str
    operands: Sequence[Operand]
    values: torch.Tensor


def _check_writable(output: Pair) -> None:
    if Rule.FLAGS.applies(output.store.flags & lib.TC_FLAG_READ_ONLY):
        raise Refusal("a read-only storage", STATE)


def _check_resizable(output: Pair, dims: Dims, inputs: Sequence[Pair], flags: int) -> None:
    if output in inputs:
        raise Refusal("the output is an input of another shape", INVALID)
    if Rule.OUTPUT_WITH_GAPS.applies(not torch.ops.aten.is_non_overlapping_and_dense(output.twin)):
        raise Refusal("the output is not dense", INVALID)
    check_may_become(output, dims, flags)


def _check_own_bytes(output: Pair, dims: Dims) -> None:
    start = output.twin.storage_offset() * output.twin.itemsize
    taken = range(start, min(start + prod(dims) * output.twin.itemsize, output.store.num_defined))
    is_foreign = bool(taken) and not (taken[0] in output.covered and taken[-1] in output.covered)
    if Rule.OUTPUT_OVER_OTHERS.applies(is_foreign and output.store.num_tensors > 1):
        raise Refusal("the output would take another tensor's bytes", INVALID)


def _place(output: Pair, dims: Dims, inputs: Sequence[Pair], flags: int) -> Placement:
    if dims == output.twin.shape:
        if Rule.SELF_OVERLAP.applies(may_overlap_itself(dims, output.twin.stride())):
            raise Refusal("the output may overlap itself", INVALID)
        return Placement(output, dims, output.twin.stride(), inputs)
    _check_resizable(output, dims, inputs, flags)
    _check_own_bytes(output, dims)
    model = next((each.twin for each in inputs if each.twin.shape == dims and 0 not in each.twin.stride()), None)
    strides = in_format(dims, "contiguous") if model is None else in_order_of(model, dims)
    return Placement(output, dims, strides, inputs)


def _broadcast(inputs: Sequence[Pair]) -> Dims:
    with pytorch():
        return tuple(torch.broadcast_tensors(*(each.twin for each in inputs))[0].shape)


def _compute(op: str, constants: Sequence[Number], tensors: Sequence[torch.Tensor], output: Pair) -> Result:
    """`constants` are a unary operator's params, or a binary one's scalar."""
    operands: list[Operand] = [tensor.clone() for tensor in tensors]
    if op == "convert" and not constants:
        return Result(op, operands, operands[0])
    if op in UNARY_OPS:
        values = reference.unary(op, constants, operands[0], output.twin.dtype)
        Rule.OUTPUT_CAST.applies(values.dtype != output.twin.dtype)
    else:
        operands += constants
        values = reference.binary(op, *operands)
    if not torch.can_cast(values.dtype, output.twin.dtype):
        raise Refusal("the cast drops a category", INVALID)
    return Result(op, operands, values)


def _check_entry(
    faults: Faults, op: str, constants: Sequence[Number], pairs: Sequence[Pair], flags: int
) -> tuple[Placement | None, Result | None]:
    """`pairs` are the inputs and then the output."""
    *inputs, output = pairs
    Rule.INPUTS_READ_FIRST.applies(any(each.store is output.store and each is not output for each in inputs))
    faults.check(_check_writable, output)
    dims = faults.check(_broadcast, inputs)
    if dims is None:
        # The datatypes may be wrong as well.
        faults.check(_compute, op, constants, [each.twin.new_zeros((1,) * each.twin.dim()) for each in inputs], output)
        return None, None
    placement = faults.check(_place, output, dims, inputs, flags)
    if placement and output.store.flags and _byte_range(placement)[1] > output.store.num_defined:
        faults.add("the output's storage is fixed", STATE)
    return placement, faults.check(_compute, op, constants, [each.twin for each in inputs], output)


def _byte_range(placement: Placement) -> tuple[int, int]:
    if 0 in placement.dims:
        return 0, 0
    first, size = placement.output.twin.storage_offset(), placement.output.twin.itemsize
    last = first + sum((dim - 1) * stride for dim, stride in zip(placement.dims, placement.strides, strict=True))
    return first * size, (last + 1) * size


def _commit(twins: Twins, entries: Sequence[tuple[Placement | None, Result | None]]) -> None:
    """Checks the library's values, and gives the twins their very bits, so that errors do not add up."""
    writes = [(placement, result) for placement, result in entries if placement and result]
    num_warnings = 0
    for placement, result in writes:
        if placement.dims != placement.output.twin.shape:
            num_warnings += placement.output.twin.numel() > 0
            Rule.OUTPUT_DIM_ORDER.applies(placement.strides != result.values.stride())
        restride(placement.output, placement.dims, placement.strides)
    twins.confirm_success()
    twins.warnings_expected += num_warnings
    for placement, _ in writes:
        twins.define_new_bytes(placement.output.store)
    for placement, result in writes:
        actual, twin = placement.output.ours.read(), placement.output.twin
        layout, expected = torch_layout(actual), torch_layout(twin)
        assert layout == expected, f"the output has the layout {layout}, not {expected}"
        assert_values(result.op, result.operands, result.values, actual)
        bits(twin).copy_(bits(actual))


def fill(twins: Twins, name: str, value: Number) -> None:
    pair = twins[name]

    def model() -> None:
        stored = reference.fill_value(value, pair.twin.dtype)
        _check_writable(pair)
        pair.twin.fill_(stored.item())

    twins.attempt([name], lib.tc_fill(pair.ours, scalar(value), 0, NULL), model)


def full_like(twins: Twins, source: str, value: Number, memory_format: str, target: str, flags: int) -> None:
    origin, output = twins[source], twins[target]

    def place(like: torch.Tensor) -> Placement:
        dims = tuple(like.shape)
        if memory_format == "default":
            return _place(output, dims, [origin], flags)
        strides = like.stride() if memory_format == "preserve" else in_format(dims, memory_format)
        if dims != output.twin.shape:
            _check_resizable(output, dims, [origin], flags)
        _check_own_bytes(output, dims)
        return Placement(output, dims, strides)

    def model() -> None:
        like, faults = torch.empty_like(origin.twin, dtype=output.twin.dtype), Faults()
        stored = faults.check(reference.fill_value, value, like.dtype)
        placement = faults.check(place, like)
        faults.check(_check_writable, output)
        faults.raise_any()
        _commit(twins, [(placement, Result("convert", [value], like.copy_(stored)))])

    status = lib.tc_full_like(origin.ours, scalar(value), FORMATS[memory_format], output.ours, flags, NULL)
    twins.attempt([source, target], status, model)


def copy(twins: Twins, source: str, target: str) -> None:
    origin, output = twins[source], twins[target]

    def broadcast() -> torch.Tensor:
        with pytorch():
            return origin.twin.clone().expand(output.twin.shape)

    def model() -> None:
        faults = Faults()
        values = faults.check(broadcast)
        placement = faults.check(_place, output, tuple(output.twin.shape), [], 0)
        faults.check(_check_writable, output)
        faults.raise_any()
        _commit(twins, [(placement, Result("convert", [values], values))])

    twins.attempt([source, target], lib.tc_copy(origin.ours, output.ours, 0, NULL), model)


def _single(twins: Twins, status: int, op: str, constants: Sequence[Number], names: Sequence[str], flags: int) -> None:
    def model() -> None:
        faults = Faults()
        entry = _check_entry(faults, op, constants, [twins[name] for name in names], flags)
        faults.raise_any()
        _commit(twins, [entry])

    twins.attempt(names, status, model)


def unary(twins: Twins, op: str, params: Sequence[Number], source: str, target: str, flags: int) -> None:
    in_c = [scalar(param) for param in params]
    status = lib.tc_unary(UNARY_OPS[op], len(in_c), in_c, twins[source].ours, twins[target].ours, flags, NULL)
    _single(twins, status, op, params, [source, target], flags)


def binary(twins: Twins, op: str, a: str, b: str, target: str, flags: int) -> None:
    status = lib.tc_binary(BINARY_OPS[op], twins[a].ours, twins[b].ours, twins[target].ours, flags, NULL)
    _single(twins, status, op, [], [a, b, target], flags)


def binary_scalar(twins: Twins, op: str, a: str, b: Number, target: str, flags: int) -> None:
    status = lib.tc_binary_scalar(BINARY_OPS[op], twins[a].ours, scalar(b), twins[target].ours, flags, NULL)
    _single(twins, status, op, [b], [a, target], flags)


def _meets(placement: Placement, other: Placement) -> bool:
    """Whether the first entry's output meets a tensor of the other entry."""
    output = placement.output
    if output.twin.shape != placement.dims and output in (other.output, *other.inputs):
        return True
    start, end = _byte_range(placement)
    for tensor in (other, *(Placement(each, each.twin.shape, each.twin.stride()) for each in other.inputs)):
        other_start, other_end = _byte_range(tensor)
        if tensor.output.store is output.store and max(start, other_start) < min(end, other_end):
            return True
    return False


def _foreach(
    twins: Twins,
    call: Callable[..., int],
    op: str,
    constants: Sequence[Sequence[Number]],
    names: Sequence[Sequence[str]],
    flags: int,
) -> None:
    """`names` are the input lists and then the outputs; `constants` are one for all entries, or one each."""
    lists = [[twins[name] for name in each] for each in names]

    def model() -> None:
        count, faults = len(lists[0]), Faults()
        if count == 0 or any(len(each) != count for each in lists) or len(constants) not in (1, count):
            faults.add("the lists are empty or differ in length", INVALID)
        rows = list(zip(*lists, strict=False))
        is_mixed = len({pair.twin.dtype for each in lists[:-1] for pair in each}) > 1
        broadcasts = any(row[0].twin.shape != row[-2].twin.shape for row in rows)
        if Rule.FOREACH_LISTS.applies(broadcasts or (is_mixed and not flags & lib.TC_FLAG_MIXED_DATATYPES)):
            faults.add("the inputs differ in shape or datatype", INVALID)
        entries = [_check_entry(faults, op, own, row, flags) for row, own in zip(rows, cycle(constants))]
        placements = [placement for placement, _ in entries if placement]
        if Rule.FOREACH_ALIASING.applies(any(_meets(a, b) for a, b in permutations(placements, 2))):
            faults.add("an output meets another entry", INVALID)
        faults.raise_any()
        _commit(twins, entries)

    status = call(*(TensorList([pair.ours for pair in each]) for each in lists))
    twins.attempt([name for each in names for name in each], status, model)


def foreach_unary(
    twins: Twins, op: str, params: Sequence[Number], inputs: Sequence[str], outputs: Sequence[str], flags: int
) -> None:
    def call(*lists: TensorList) -> int:
        return int(lib.tc_foreach_unary(UNARY_OPS[op], len(params), list(map(scalar, params)), *lists, flags, NULL))

    _foreach(twins, call, op, [params], [inputs, outputs], flags)


def foreach_binary(
    twins: Twins, op: str, a: Sequence[str], b: Sequence[str], outputs: Sequence[str], flags: int
) -> None:
    _foreach(
        twins,
        lambda *lists: lib.tc_foreach_binary(BINARY_OPS[op], *lists, flags, NULL),
        op,
        [[]],
        [a, b, outputs],
        flags,
    )


def foreach_binary_scalar(
    twins: Twins, op: str, a: Sequence[str], scalars: Sequence[Number], outputs: Sequence[str], flags: int
) -> None:
    def call(a: TensorList, outputs: TensorList) -> int:
        in_c = [scalar(value) for value in scalars]
        return int(lib.tc_foreach_binary_scalar(BINARY_OPS[op], a, len(in_c), in_c, outputs, flags, NULL))

    _foreach(twins, call, op, [[value] for value in scalars], [a, outputs], flags)
