"""PyTorch's functions, by their names in its `op_db`, as the `tc_operator` that a port would make of each call."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from applications import Application
from binding import Number, lib
from reference import Operand

type Dim = int | Sequence[int] | None


class Inexpressible(Exception):
    """No `tc_operator` says what the call says."""


@dataclass
class Translation:
    application: Application
    # Makes PyTorch's return value of the outputs, with views alone.
    finish: Callable[..., Any] = lambda *outputs: outputs if len(outputs) > 1 else outputs[0]


def _unary(op: str, x: torch.Tensor) -> Translation:
    return Translation(Application("unary", [x], op))


def _tensors(a: Operand, b: Operand) -> list[torch.Tensor]:
    if not (torch.is_tensor(a) or torch.is_tensor(b)):
        raise Inexpressible("two scalars")
    return [x if torch.is_tensor(x) else torch.tensor(x).to(torch.result_type(a, b)) for x in (a, b)]


def _binary(op: str, a: Operand, b: Operand) -> Translation:
    if not torch.is_tensor(a):
        raise Inexpressible("a scalar on the left")
    return Translation(
        Application("binary", [a, b], op) if torch.is_tensor(b) else Application("binary", [a], op, (), [b])
    )


def _div(a: Operand, b: Operand, rounding_mode: str | None = None) -> Translation:
    return _binary({None: "divide", "trunc": "truncating_divide", "floor": "floor_divide"}[rounding_mode], a, b)


def _add(a: Operand, b: Operand, alpha: Number = 1) -> Translation:
    return Translation(Application("add_scaled", _tensors(a, b), params=[alpha]))


def _where(a: Operand, condition: torch.Tensor, b: Operand) -> Translation:
    return Translation(Application("where", [condition, *_tensors(a, b)]))


def _full_like(x: torch.Tensor, fill_value: Number, dtype: torch.dtype | None = None, **_: Any) -> Translation:
    return Translation(Application("full_like", [x], params=[fill_value], dtype=dtype))


def _arange(*bounds: Any, **options: Any) -> Translation:
    bounds = (*bounds, *([options.pop("end")] if "end" in options else []))
    start, end, step = (0, bounds[0], 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    try:
        like = torch.arange(start, end, step, **options)
    except (RuntimeError, ValueError):
        raise Inexpressible("the caller works out a range's length") from None
    if not like.is_floating_point():
        start, step = int(start), int(step)
    return Translation(Application("range_like", [like], axes=[0], params=[start, step]))


def _converted(x: torch.Tensor, dtype: torch.dtype | None) -> torch.Tensor:
    """PyTorch's `dtype` argument converts the input first."""
    return Application("unary", [x], "convert", dtype=dtype).results()[0] if dtype not in (None, x.dtype) else x


def _reduce(
    op: str, x: torch.Tensor, dim: Dim = None, keepdim: bool = False, dtype: torch.dtype | None = None
) -> Translation:
    if dim == () and op in ("any", "all"):
        raise Inexpressible("a reduction over no axes")
    if dtype == torch.bool:
        op = {"sum": "any", "product": "all"}.get(op, op)
    axes = [] if dim is None else [dim] if isinstance(dim, int) else dim
    return Translation(
        Application("reduce", [_converted(x, dtype)], op, axes, (), keepdim * lib.TC_FLAG_KEEP_DIMS, dtype)
    )


def _var(x: torch.Tensor, unbiased: bool = True, correction: Number | None = None, **options: Any) -> Translation:
    translation = _reduce("variance", x, **options)
    translation.application.params = [int(unbiased) if correction is None else correction]
    return translation


def _scan(kind: str, x: torch.Tensor, dim: int, dtype: torch.dtype | None = None) -> Translation:
    return Translation(Application(kind, [_converted(x, dtype)], axes=[dim], dtype=dtype))


def _norm(kind: str, x: torch.Tensor, shape: Sequence[int], factors: Sequence[Any], eps: float) -> Application:
    if shape and tuple(shape) != x.shape[-len(shape) :]:
        raise Inexpressible("a norm takes axes, and not their dims")
    return Application(kind, [x, *factors], axes=range(-len(shape), 0), params=[eps])


def _native_layer_norm(x: torch.Tensor, shape: Sequence[int], weight: Any, bias: Any, eps: float) -> Translation:
    return Translation(_norm("layer_norm", x, shape, [weight, bias], eps))


def _layer_norm(
    x: torch.Tensor, shape: Sequence[int], weight: Any = None, bias: Any = None, eps: float = 1e-5
) -> Translation:
    return Translation(_norm("layer_norm", x, shape, [weight, bias], eps), lambda y, *_: y)


def _rms_norm(x: torch.Tensor, shape: Sequence[int], weight: Any = None, eps: float | None = None) -> Translation:
    default = torch.finfo(torch.promote_types(x.dtype, torch.float32)).eps
    return Translation(_norm("rms_norm", x, shape, [weight], default if eps is None else eps))


def _group_norm(x: torch.Tensor, groups: int, weight: Any = None, bias: Any = None, eps: float = 1e-5) -> Translation:
    if x.dim() < 2 or x.shape[1] % groups:
        raise Inexpressible("the caller makes the view of the groups")
    split = (groups, x.shape[1] // groups)
    factors = [None if each is None else each.view(*split, *[1] * (x.dim() - 2)) for each in (weight, bias)]
    grouped = x.unflatten(1, split)
    return Translation(_norm("layer_norm", grouped, grouped.shape[2:], factors, eps), lambda y, *_: y.flatten(1, 2))


def _topk(x: torch.Tensor, k: int, dim: int = -1, largest: bool = True, _sorted: bool = True) -> Translation:
    return Translation(Application("top_k", [x], "", [dim], [k], (not largest) * lib.TC_FLAG_SMALLEST))


def _sort(x: torch.Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Translation:
    return Translation(Application("top_k", [x], axes=[dim], flags=(not descending) * lib.TC_FLAG_SMALLEST))


def _index_select(x: torch.Tensor, dim: int, index: torch.Tensor) -> Translation:
    return Translation(Application("index", [x, index.reshape(-1 if x.dim() else ())], axes=[dim]))


def _embedding(weight: torch.Tensor, indices: torch.Tensor, max_norm: float | None = None, **_: Any) -> Translation:
    if max_norm is not None:
        raise Inexpressible("max_norm changes the table")
    return Translation(Application("index", [weight, indices], axes=[0]))


def _getitem(x: torch.Tensor, subscript: Any) -> Translation:
    items = list(subscript) if isinstance(subscript, tuple) else [subscript]
    places = [
        i for i, item in enumerate(items) if not (item is ... or (isinstance(item, slice) and item == slice(None)))
    ]
    if any(isinstance(items[i], slice) for i in places):
        raise Inexpressible("a slice is a view")
    indices = [torch.as_tensor(items[i]) for i in places]
    if places[-1] - places[0] >= len(places) or indices[0].dtype == torch.bool:
        raise Inexpressible("a mask, or index arrays with a dim between them")
    return Translation(Application("index", [x, *indices], axes=places[:1], flags=lib.TC_FLAG_NEGATIVE_INDICES))


def _index_put(x: torch.Tensor, indices: Sequence[torch.Tensor], values: torch.Tensor, accumulate: bool) -> Translation:
    if indices[0].dtype == torch.bool:
        raise Inexpressible("a mask as an index")
    flags = lib.TC_FLAG_NEGATIVE_INDICES | accumulate * lib.TC_FLAG_ACCUMULATE
    return Translation(Application("index_put", [x, values, *indices], axes=[0], flags=flags))


def _put_slices(
    flags: int, x: torch.Tensor, dim: int, index: torch.Tensor, source: torch.Tensor, alpha: Number = 1
) -> Translation:
    if alpha != 1:
        raise Inexpressible("index_put has no factor")
    return Translation(Application("index_put", [x, source, index], axes=[dim], flags=flags))


def _gather(x: torch.Tensor, dim: int, index: torch.Tensor) -> Translation:
    return Translation(Application("gather", [x, index], axes=[dim]))


def _scatter(x: torch.Tensor, dim: int, index: torch.Tensor, source: Operand, reduce: str | None = None) -> Translation:
    if reduce == "multiply":
        raise Inexpressible("scatter does not multiply")
    values = source if torch.is_tensor(source) else torch.tensor(source).to(x.dtype).expand(index.shape)
    return Translation(
        Application("scatter", [x, values, index], axes=[dim], flags=bool(reduce) * lib.TC_FLAG_ACCUMULATE)
    )


def _cat(tensors: Sequence[torch.Tensor], dim: int = 0) -> Translation:
    if torch.is_tensor(tensors):
        raise Inexpressible("a wrong Python type")
    return Translation(Application("concatenate", tensors, axes=[dim]))


def _pad(x: torch.Tensor, pad: Sequence[int], mode: str = "constant", value: Number | None = None) -> Translation:
    if mode == "circular":
        raise Inexpressible("there is no circular padding")
    axes = range(-1, -1 - len(pad) // 2, -1)
    return Translation(Application("pad", [x], mode, axes, [*pad, *([] if value is None else [value])]))


def _each(translate: Callable[..., Translation], names: str) -> dict[str, Callable[..., Translation]]:
    """`names` are PyTorch's, each followed by a colon and ours if that differs."""
    return {name.split(":")[0]: partial(translate, name.split(":")[-1]) for name in names.split()}


TRANSLATIONS: dict[str, Callable[..., Translation]] = {
    **_each(_unary, "erf expm1:exp_minus_one log1p:log_one_plus trunc:truncate sign logical_not bitwise_not"),
    **_each(_unary, "isnan:is_nan isinf:is_infinite"),
    **_each(_binary, "eq:equal ne:not_equal lt:less le:less_equal gt:greater ge:greater_equal atan2"),
    **_each(_binary, "logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor"),
    **_each(_binary, "bitwise_left_shift:shift_left bitwise_right_shift:shift_right"),
    **_each(_binary, "floor_divide remainder:floor_remainder fmod:truncating_remainder"),
    **_each(_reduce, "sum prod:product mean amax:maximum amin:minimum argmax argmin any all"),
    **_each(_scan, "cumsum:cumulative_sum softmax log_softmax"),
    "div": _div,
    "add": _add,
    "where": _where,
    "full_like": _full_like,
    "arange": _arange,
    "var": _var,
    "native_layer_norm": _native_layer_norm,
    "nn.functional.layer_norm": _layer_norm,
    "nn.functional.rms_norm": _rms_norm,
    "nn.functional.group_norm": _group_norm,
    "topk": _topk,
    "sort": _sort,
    "index_select": _index_select,
    "nn.functional.embedding": _embedding,
    "__getitem__": _getitem,
    "index_put": _index_put,
    "index_copy": partial(_put_slices, 0),
    "index_add": partial(_put_slices, lib.TC_FLAG_ACCUMULATE),
    "gather": _gather,
    "scatter": _scatter,
    "scatter_add": partial(_scatter, reduce="add"),
    "cat": _cat,
    "constant_pad_nd": lambda x, pad, value=None: _pad(x, pad, "constant", value),
    "nn.functional.pad": _pad,
}
