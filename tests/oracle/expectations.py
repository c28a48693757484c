"""What each `tc_operator` must give: PyTorch's results and refusals, with the named rules applied."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from math import prod

import numpy as np
import reference
import torch
import torch.nn.functional as F
from applications import Application
from binding import Number, lib
from differences import INVALID, UNSUPPORTED, Refusal, Rule, pytorch
from exact import Exact, exact_results, exact_sum
from reference import HALVES, WIDE_UNSIGNED, cast, is_integer

_SIGNED = {torch.uint16: torch.int16, torch.uint32: torch.int32, torch.uint64: torch.int64}


@dataclass
class Expected:
    values: torch.Tensor
    # For a result whose last bits depend on the order of a sum.
    exact: Exact | None = None


def _require(condition: object, reason: str, *statuses: str) -> None:
    if not condition:
        raise Refusal(reason, *(statuses or [INVALID]))


def _axes(application: Application) -> list[int]:
    rank = max(application.given[0].dim(), 1)
    _require(all(-rank <= axis < rank for axis in application.axes), "an axis is out of range")
    axes = [axis % rank for axis in application.axes]
    _require(len(set(axes)) == len(axes), "an axis is repeated")
    return axes


def _bits(x: torch.Tensor) -> torch.Tensor:
    """For moving and adding, which PyTorch mostly cannot do with the wide unsigned integers."""
    return x.view(_SIGNED[x.dtype]) if Rule.WIDE_UNSIGNED.applies(x.dtype in WIDE_UNSIGNED) else x


def _ranks(x: torch.Tensor) -> torch.Tensor:
    """Values in the same order, of a datatype that PyTorch can order."""
    _require(not x.is_complex(), "complex numbers have no order", UNSUPPORTED)
    if x.dtype in WIDE_UNSIGNED:
        return _bits(x) ^ torch.iinfo(_SIGNED[x.dtype]).min
    return x.byte() if Rule.BOOL_ORDER.applies(x.dtype == torch.bool) else x


def _joined(x: torch.Tensor, axes: Sequence[int]) -> torch.Tensor:
    """The axes, in ascending order, as one last axis."""
    x = torch.atleast_1d(x)
    others = [axis for axis in range(x.dim()) if axis not in axes]
    return x.permute(*others, *sorted(axes)).flatten(len(others))


def _with_exact(application: Application, axes: Sequence[int], results: Sequence[torch.Tensor]) -> list[Expected]:
    exact = exact_results(application, axes)
    return [Expected(*pair) for pair in zip(results, exact, strict=True)]


def _reduce(application: Application) -> list[Expected]:
    x, op = application.given[0], application.op
    axes = _axes(application) or list(range(max(x.dim(), 1)))
    shape = x.to("meta").sum(axes, keepdim=bool(application.flags & lib.TC_FLAG_KEEP_DIMS)).shape
    rows, is_real = _joined(x, axes), x.is_floating_point()
    if op in ("any", "all"):
        Rule.ANY_IS_BOOL.applies(x.dtype == torch.uint8)
        return [Expected(getattr(cast(rows, torch.bool), op)(-1).view(shape))]
    if op in ("maximum", "minimum", "argmax", "argmin"):
        places = _ranks(rows).argmax(-1, True) if "max" in op else _ranks(rows).argmin(-1, True)
        return [Expected((places if "arg" in op else _bits(rows).gather(-1, places).view(x.dtype)).reshape(shape))]
    if not (is_real or x.is_complex()):
        _require(op in ("sum", "product"), "the mean of integers", UNSUPPORTED)
        return [Expected((torch.sum if op == "sum" else torch.prod)(rows.long(), -1).view(shape))]
    if op == "variance":
        _require(not Rule.REAL_STATISTICS.applies(not is_real), "complex numbers", UNSUPPORTED)
        values = torch.var(rows, -1, correction=sum(application.params))
    else:
        values = {"sum": torch.sum, "product": torch.prod, "mean": torch.mean}[op](rows, -1)
    return _with_exact(application, axes, [values.view(shape)])


def _scan(application: Application) -> list[Expected]:
    x, (axis,) = application.given[0], _axes(application)
    if application.type != "cumulative_sum":
        _require(x.is_floating_point(), "not floats", UNSUPPORTED)
        return _with_exact(application, [axis], [getattr(torch, application.type)(x, axis)])
    if x.is_floating_point() or x.is_complex():
        return _with_exact(application, [axis], [x.cumsum(axis)])
    return [Expected(x.long().cumsum(axis))]


def _norm(application: Application) -> list[Expected]:
    x, weight, bias, *_ = *application.inputs, None, None
    assert x is not None
    Rule.REAL_STATISTICS.applies(x.is_complex() and application.type == "rms_norm")
    _require(all(each.is_floating_point() for each in application.given), "not floats", UNSUPPORTED)
    axes, epsilon = _axes(application), application.params[0].real
    _require(axes, "no axes")
    for each in application.given:
        each.expand(x.shape)
    normalized = [x.shape[axis] for axis in sorted(axes)] if x.dim() else []
    Rule.OPERANDS_BROADCAST.applies(any(list(each.shape) != normalized for each in application.given[1:]))
    wide = torch.atleast_1d(x.float() if x.dtype in HALVES else x)
    ends = list(range(-len(axes), 0))
    moved, kept = wide.movedim(axes, ends), x.to("meta").sum(axes, keepdim=True).shape
    dims = moved.shape[-len(axes) :]
    if application.type == "rms_norm":
        y, statistics = F.rms_norm(moved, dims, eps=epsilon), []
    else:
        y, *statistics = torch.native_layer_norm(moved, dims, None, None, epsilon)
    y = y.movedim(ends, axes).reshape(x.shape) * (1 if weight is None else weight) + (0 if bias is None else bias)
    return _with_exact(application, axes, [y.to(x.dtype), *(each.reshape(kept).to(x.dtype) for each in statistics)])


def _top_k(application: Application) -> list[Expected]:
    x, (axis,) = application.given[0], _axes(application)
    places = _ranks(x).sort(dim=axis, descending=not application.flags & lib.TC_FLAG_SMALLEST, stable=True).indices
    Rule.STABLE_TOP_K.applies()
    for k in application.params:
        shape = _ranks(x).topk(k, axis).indices.shape if x.dim() or k else (0,)
        places = torch.atleast_1d(places).narrow(axis, 0, k).reshape(shape)
    return [Expected(_bits(x).gather(axis, places).view(x.dtype)), Expected(places)]


def _checked(indices: torch.Tensor, dim: int, flags: int) -> torch.Tensor:
    Rule.EMPTY_INDICES.applies(not indices.numel())
    _require(indices.dtype in (torch.int32, torch.int64), "the indices' datatype", INVALID, UNSUPPORTED)
    indices = indices.long()
    Rule.NEGATIVE_INDICES.applies((indices < 0).any())
    least = -dim if flags & lib.TC_FLAG_NEGATIVE_INDICES else 0
    _require(((indices >= least) & (indices < dim)).all(), "an index is out of range")
    return torch.where(indices < 0, indices + dim, indices)


def _places(application: Application, indices: Sequence[torch.Tensor]) -> torch.Tensor:
    """The row-major number of each element of x that the indices select."""
    shape, (axis,) = torch.atleast_1d(application.given[0]).shape, _axes(application)
    _require(axis + len(indices) <= len(shape), "more index arrays than dims")
    indices = [_checked(each, dim, application.flags) for each, dim in zip(indices, shape[axis:], strict=False)]
    numbers = torch.arange(prod(shape)).view(shape)
    if application.type in ("gather", "scatter"):
        return numbers.gather(axis, indices[0])
    return torch.ops.aten.index(numbers, [None] * axis + indices)


def _take(application: Application) -> list[Expected]:
    x, *indices = application.given
    return [Expected(_bits(x).take(_places(application, indices)).view(x.dtype))]


def _in_output_dtype(application: Application, x: torch.Tensor) -> torch.Tensor:
    """For an operator that copies x to the output, and then works there."""
    dtype = application.dtype or x.dtype
    _require(torch.can_cast(x.dtype, dtype), "the cast drops a category")
    Rule.OUTPUT_CAST.applies(dtype != x.dtype)
    return cast(x, dtype)


def _put(application: Application) -> list[Expected]:
    x, values, *indices = application.given
    _require(values.dtype == x.dtype, "the values' datatype")
    x, adds = _in_output_dtype(application, x), bool(application.flags & lib.TC_FLAG_ACCUMULATE)
    working = torch.float32 if adds and x.dtype in HALVES else x.dtype
    values = cast(values, working)
    places, values = _places(application, indices), _bits(values)
    if application.type == "scatter" and not values.dim():
        values = values.expand(places.shape)  # as PyTorch's scalar
    elif application.type == "scatter" and places.numel():
        torch.scatter(_bits(cast(x, working)), application.axes[0], torch.zeros_like(places), values)
        values = torch.atleast_1d(values)[tuple(map(slice, places.shape or (1,)))].reshape(places.shape)
    elif application.type == "scatter":
        values = values.new_empty(places.shape)
    else:
        # PyTorch lets the values have extra leading dims of 1.
        while values.dim() > places.dim() and len(values) == 1:
            values = values[0]
        values = values.expand(places.shape)
    Rule.REPEATED_INDICES.applies(len(places.unique()) < places.numel())
    y = _bits(cast(x, working)).flatten().clone()
    y.index_put_([places.flatten()], values.flatten(), accumulate=adds)
    return [Expected(cast(y.view(x.shape).view(working), x.dtype))]


def _concatenate(application: Application) -> list[Expected]:
    _require(application.inputs, "no inputs")
    dtype = reduce(torch.promote_types, (each.dtype for each in application.given))
    Rule.RANK_ZERO.applies(any(each.dim() == 0 for each in application.given))
    inputs = [torch.atleast_1d(cast(each, dtype)) for each in application.given]
    return [Expected(torch.cat(inputs, application.axes[0]))]


def _pad(application: Application) -> list[Expected]:
    x, axes, params = _in_output_dtype(application, application.given[0]), _axes(application), application.params
    y = _bits(torch.atleast_1d(x))
    value = _bits(reference.fill_value(params[-1] if len(params) % 2 else 0, x.dtype))
    amounts = [int(each.real) for each in params[: 2 * len(axes)]]
    for axis, before, after in zip(axes, amounts[::2], amounts[1::2], strict=True):
        # Place 0 stands for the constant.
        places = torch.arange(1, y.shape[axis] + 1, dtype=torch.float64)[None]
        is_empty = application.op != "constant" and y.shape[axis] + before + after == 0
        reflects_too_far = application.op == "reflect" and max(before, after) >= max(y.shape[axis], 1)
        if Rule.EMPTY_PADS.applies(is_empty and not reflects_too_far):
            places = places[0, :0].long()
        elif Rule.PAD_THEN_CROP.applies(application.op == "constant" and min(before, after) < -y.shape[axis]):
            padded = F.pad(places, (max(before, 0), max(after, 0)))
            places = F.pad(padded, (min(before, 0), min(after, 0)))[0].long()
        else:
            places = F.pad(places, (before, after), application.op)[0].long()
        constant = value.expand(*y.shape[:axis], 1, *y.shape[axis + 1 :])
        y = torch.cat([constant, y], axis).index_select(axis, places)
    return [Expected(y.view(x.dtype))]


def _where(application: Application) -> list[Expected]:
    condition, a, b = application.given
    _require(condition.dtype == torch.bool, "the condition's datatype", INVALID, UNSUPPORTED)
    dtype = reference.result_type(a, b)
    return [Expected(torch.where(condition, _bits(cast(a, dtype)), _bits(cast(b, dtype))).view(dtype))]


def _add_scaled(application: Application) -> list[Expected]:
    (a, b), (alpha,) = application.given, application.params
    dtype = reference.result_type(a, b)
    a, b = cast(a, dtype), cast(b, dtype)
    _require(not Rule.SCALED_BOOL.applies(dtype == torch.bool), "bool", UNSUPPORTED)
    if not (dtype.is_floating_point or dtype.is_complex):
        return [Expected(torch.add(_bits(a), _bits(b), alpha=alpha).view(dtype))]
    values = torch.add(a, b, alpha=alpha)
    return [Expected(values, exact_sum(a, b, alpha))]


def _like(application: Application) -> list[Expected]:
    like = application.given[0]
    dtype = application.dtype or like.dtype
    if application.type == "full_like":
        return [Expected(reference.fill_value(application.params[0], dtype).expand(like.shape))]
    (axis,), (start, step) = _axes(application), application.params
    shape = torch.atleast_1d(like).shape
    steps = torch.arange(shape[axis], dtype=torch.float64 if float in (type(start), type(step)) else torch.int64)
    _require(torch.can_cast(steps.dtype, dtype), "the cast drops a category")
    values = cast(start + step * steps, dtype).view(-1, *[1] * (len(shape) - axis - 1))
    return [Expected(values.expand(shape).reshape(like.shape))]


@np.errstate(all="ignore")
def _quantization(application: Application) -> list[Expected]:
    x, scale, *zero_point = application.given
    quantizes = application.type == "quantize"
    dtype = application.dtype or (torch.int8 if quantizes else torch.float32)
    offset = zero_point[0].expand(x.shape) if zero_point else torch.tensor(0)
    _require(scale.is_floating_point() and is_integer(offset.dtype), "the params' datatypes", INVALID, UNSUPPORTED)
    if not quantizes:
        _require(is_integer(x.dtype), "not integers", UNSUPPORTED)
        working = torch.float64 if dtype.to_real() == torch.float64 or x.dtype.itemsize > 2 else torch.float32
        y = (cast(x, working) - cast(offset, working)) * cast(scale, working).expand(x.shape)
        return [Expected(y if application.dtype else cast(y, dtype))]
    _require(x.is_floating_point() and is_integer(dtype) and dtype.itemsize <= 4, "datatypes", INVALID, UNSUPPORTED)
    limits = torch.iinfo(dtype)
    least, greatest = application.params or (limits.min, limits.max)
    _require(limits.min <= least.real <= greatest.real <= limits.max, "the bounds")
    x, scale = cast(x, torch.float32), cast(scale, torch.float32).expand(x.shape)
    steps = (x * (1 / scale) if application.flags & lib.TC_FLAG_RECIPROCAL_SCALE else x / scale).round()
    working = torch.float64 if dtype.itemsize == 4 else torch.float32
    levels = steps.nan_to_num(0).to(working) + cast(offset, working)
    return [Expected(cast(levels.double().clamp(least, greatest), dtype))]


def _elementwise(application: Application) -> list[Expected]:
    x, *others = application.given
    if application.op == "convert":
        return [Expected(cast(x, application.dtype or x.dtype))]
    if application.type == "unary":
        return [Expected(reference.unary(application.op, application.params, x, application.dtype))]
    operands: list[torch.Tensor | Number] = [*others, *application.params]
    return [Expected(reference.binary(application.op, x, operands[0]))]


_MODELS: dict[str, Callable[[Application], list[Expected]]] = {
    **dict.fromkeys(("unary", "binary"), _elementwise),
    **dict.fromkeys(("full_like", "range_like"), _like),
    **dict.fromkeys(("cumulative_sum", "softmax", "log_softmax"), _scan),
    **dict.fromkeys(("layer_norm", "rms_norm"), _norm),
    **dict.fromkeys(("index", "gather"), _take),
    **dict.fromkeys(("index_put", "scatter"), _put),
    **dict.fromkeys(("quantize", "dequantize"), _quantization),
    "add_scaled": _add_scaled,
    "where": _where,
    "reduce": _reduce,
    "top_k": _top_k,
    "concatenate": _concatenate,
    "pad": _pad,
}


def expect(application: Application) -> list[Expected]:
    """One for each output, in the datatype that it has before the cast to the caller's. Or raises a `Refusal`."""
    with pytorch():
        results = _MODELS[application.type](application)
    if application.dtype:
        _require(torch.can_cast(results[0].values.dtype, application.dtype), "the cast drops a category")
    return results
