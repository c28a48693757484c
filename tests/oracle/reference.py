"""The values that PyTorch gives for casts, fills and operators, with the named rules applied."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from math import ceil, floor, inf
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from binding import Number
from differences import INVALID, Refusal, Rule, pytorch

type Operand = torch.Tensor | Number

HALVES = (torch.float16, torch.bfloat16)
WIDE_UNSIGNED = (torch.uint16, torch.uint32, torch.uint64)


def _squared_difference(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """PyTorch lacks it; like any one operator it rounds halves once."""
    if a.dtype in HALVES:
        return _squared_difference(a.float(), b.float()).to(a.dtype)
    difference = a - b
    return difference * difference


def _prelu(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """PyTorch's kernel broadcasts only the slope."""
    return torch.empty_like(a * b).copy_(torch.ops.aten._prelu_kernel(*torch.broadcast_tensors(a, b)))


def _erf(x: torch.Tensor) -> torch.Tensor:
    """On halves PyTorch's has no correct digit near 0."""
    return torch.erf(x).copy_(torch.erf(x.double())) if Rule.LAST_BITS.applies(x.dtype in HALVES) else torch.erf(x)


UNARY: dict[str, Callable[..., torch.Tensor]] = {
    "abs": torch.abs,
    "approxgelu": lambda x: F.gelu(x, approximate="tanh"),
    "bankers_rounding": torch.round,
    "ceiling": torch.ceil,
    "clamp": torch.clamp,
    "cosine": torch.cos,
    "elu": F.elu,
    "exp": torch.exp,
    "floor": torch.floor,
    "gelu": F.gelu,
    "hardswish": F.hardswish,
    "leaky_relu": F.leaky_relu,
    "log": torch.log,
    "negate": torch.neg,
    "reciprocal": torch.reciprocal,
    "reciprocal_square_root": torch.rsqrt,
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "silu": F.silu,
    "sine": torch.sin,
    "square": torch.square,
    "square_root": torch.sqrt,
    "tanh": torch.tanh,
    "erf": _erf,
    "exp_minus_one": torch.expm1,
    "log_one_plus": torch.log1p,
    "truncate": torch.trunc,
    "sign": torch.sign,
    "logical_not": torch.logical_not,
    "bitwise_not": torch.bitwise_not,
    "is_nan": torch.isnan,
    "is_infinite": torch.isinf,
}
NUM_PARAMS = {"clamp": 2, "elu": 1, "leaky_relu": 1}
_COMPARISONS = ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal")
_LOGICAL = ("logical_and", "logical_or", "logical_xor")
_BITWISE = ("bitwise_and", "bitwise_or", "bitwise_xor")
_SHIFTS = {"shift_left": torch.bitwise_left_shift, "shift_right": torch.bitwise_right_shift}
_DIVISIONS: dict[str, Callable[..., torch.Tensor]] = {
    "floor_divide": torch.floor_divide,
    "truncating_divide": partial(torch.div, rounding_mode="trunc"),
    "floor_remainder": torch.remainder,
    "truncating_remainder": torch.fmod,
}
BINARY: dict[str, Callable[..., torch.Tensor]] = {
    "add": torch.add,
    "subtract": torch.sub,
    "multiply": torch.mul,
    "divide": torch.div,
    "maximum": torch.maximum,
    "minimum": torch.minimum,
    "copysign": torch.copysign,
    "squared_difference": _squared_difference,
    "prelu": _prelu,
    "pow": torch.pow,
    **{name: getattr(torch, name) for name in (*_COMPARISONS, *_LOGICAL, *_BITWISE, "atan2")},
    "equal": torch.eq,
    **_SHIFTS,
    **_DIVISIONS,
}
# PyTorch has these for two tensors of one datatype, so the operands are promoted for it.
_UNPROMOTING = ("maximum", "minimum", "squared_difference", "prelu")

_ON_UNSIGNED: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("abs", "bankers_rounding", "ceiling", "floor", "relu", "truncate"), np.positive),
    "clamp": lambda x, low, high: np.minimum(np.maximum(x, low), high),
    "negate": np.negative,
    "square": np.square,
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "squared_difference": lambda a, b: np.square(np.subtract(a, b)),
    "pow": np.power,
    **{name: getattr(np, name) for name in (*_COMPARISONS, *_BITWISE, "sign", "logical_not", "bitwise_not")},
    "is_nan": np.isnan,
    "is_infinite": np.isinf,
    "shift_left": np.left_shift,
    "shift_right": np.right_shift,
    **dict.fromkeys(("floor_divide", "truncating_divide"), np.floor_divide),
    **dict.fromkeys(("floor_remainder", "truncating_remainder"), np.remainder),
}


def is_integer(dtype: torch.dtype) -> bool:
    return not (dtype.is_floating_point or dtype.is_complex or dtype == torch.bool)


def working_limits(dtype: torch.dtype) -> torch.finfo:
    return torch.finfo(torch.promote_types(dtype, torch.float32))


def result_type(a: torch.Tensor, b: Operand) -> torch.dtype:
    dtype = torch.result_type(a, b)
    return torch.complex64 if Rule.NO_COMPLEX32.applies(dtype.is_complex and dtype.itemsize == 4) else dtype


def _like(model: torch.Tensor, values: Any, dtype: torch.dtype) -> torch.Tensor:
    return torch.empty_like(model, dtype=dtype).copy_(torch.from_numpy(np.asarray(values)))


def _canonical(tensor: torch.Tensor) -> torch.Tensor:
    if tensor.dtype == torch.bool and Rule.BOOL_BYTES.applies((tensor.view(torch.uint8) > 1).any()):
        return tensor.view(torch.uint8) != 0
    return tensor


def _to_odd_fp32(values: Any) -> Any:
    """An fp32 from which a narrower float rounds as it would from the exact value."""
    exact = values.astype(np.longdouble)
    nearest = exact.astype(np.float32)
    toward_zero = np.where(abs(nearest) > abs(exact), np.nextafter(nearest, np.float32(0)), nearest)
    return np.asarray(toward_zero.view(np.uint32) | (toward_zero != exact)).view(np.float32)


@np.errstate(all="ignore")
def cast(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    tensor = _canonical(tensor)
    if tensor.dtype == dtype:
        return tensor
    real = tensor.real if tensor.is_complex() else tensor
    if dtype in HALVES and Rule.ROUND_ONCE.applies(real.itemsize > 2 and real.dtype != torch.float32):
        return _like(real, _to_odd_fp32(real.numpy()), dtype)
    if is_integer(dtype) and real.is_floating_point():
        values, limits = real.double().numpy().astype(np.longdouble), np.iinfo(str(dtype).removeprefix("torch."))
        saturated = np.clip(np.nan_to_num(values), limits.min, limits.max)
        if Rule.SATURATE.applies((saturated != values).any()):
            return _like(real, saturated.astype(limits.dtype), dtype)
    return (tensor if dtype.is_complex or dtype == torch.bool else real).to(dtype)


def _exactly(value: Number) -> torch.Tensor:
    dtype = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}[type(value)]
    return torch.tensor(value, dtype=torch.uint64 if type(value) is int and value >= 2**63 else dtype)


def fill_value(value: Number, dtype: torch.dtype) -> torch.Tensor:
    """What a fill stores, as a tensor without dims."""
    if Rule.FILL_RANGE.applies(is_integer(dtype) and value == torch.iinfo(dtype).max + 1):
        raise Refusal("one past the largest", INVALID)
    with pytorch():
        # Two elements, since PyTorch does not check the range when there is one.
        filled = torch.empty(2, dtype=dtype).fill_(value)[0]
    return cast(_exactly(value), dtype) if dtype in HALVES else filled


@np.errstate(all="ignore")
def _on_unsigned(op: str, operands: Sequence[torch.Tensor], dtype: torch.dtype) -> torch.Tensor:
    arranged = reduce(torch.add, [torch.empty_like(each, dtype=torch.uint8) for each in operands])
    values = _ON_UNSIGNED[op](*(cast(each, dtype).numpy() for each in operands))
    return _like(arranged, values, torch.bool if values.dtype == bool else dtype)


def _bound(value: Number, dtype: torch.dtype, is_lower: bool) -> Number:
    """The nearest number that the datatype holds; for integers, the nearest on the inner side."""
    if value.imag or value != value or dtype == torch.bool:
        return value
    limits = torch.iinfo(dtype) if is_integer(dtype) else torch.finfo(dtype)
    bound = value.real if abs(value) == inf and not is_integer(dtype) else min(max(value.real, limits.min), limits.max)
    bound = (ceil if is_lower else floor)(bound) if is_integer(dtype) else bound
    Rule.CLAMP_BOUNDS.applies(bound != value)
    return bound


def unary(op: str, params: Sequence[Number], x: torch.Tensor, output: torch.dtype | None = None) -> torch.Tensor:
    x = _canonical(x)
    if len(params) != NUM_PARAMS.get(op, 0):
        raise Refusal("the number of params", INVALID)
    if op == "clamp" and not x.is_complex():
        real = (output or torch.float32).to_real()
        if is_integer(x.dtype) and real.is_floating_point and not all(isinstance(each, int) for each in params):
            x = cast(x, real)
        params = [_bound(param, x.dtype, is_lower) for param, is_lower in zip(params, (True, False), strict=True)]
    if Rule.WIDE_UNSIGNED.applies(x.dtype in WIDE_UNSIGNED and op in _ON_UNSIGNED):
        return _on_unsigned(op, [x, *(fill_value(param, x.dtype) for param in params)], x.dtype)
    with pytorch():
        if Rule.PARAMS_FOLLOW_FILL.applies(params):
            UNARY[op](torch.ones(1, dtype=x.dtype), *[False if x.dtype == torch.bool else 1] * len(params))
            stored = [fill_value(param, x.dtype).item() for param in params]
            params = [complex(param).real for param in params] if x.dtype in HALVES else stored
        return UNARY[op](x, *params)


def _is_lost(op: str, value: Number, dtype: torch.dtype) -> bool:
    """Whether the value wraps, overflows or vanishes as an element, or may turn even as an exponent."""
    if dtype == torch.bool:
        return False
    if is_integer(dtype):
        return not torch.iinfo(dtype).min <= value.real <= torch.iinfo(dtype).max
    if op == "pow" and abs(value.real) > 256 and abs(value.real) >= 2 / torch.finfo(dtype).eps:
        return True
    held = complex(cast(_exactly(value), dtype).item())
    return any(
        0 < abs(part) < inf and abs(own) in (0, inf) for part, own in ((value.real, held.real), (value.imag, held.imag))
    )


def _on_integers(op: str, a: int, b: int) -> int:
    """Python's integers do not wrap."""
    quotient = 0 if b == 0 else a // b if "floor" in op else abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)
    count = b if 0 <= b < 128 else 128
    if op in _COMPARISONS:
        return int(getattr(np, op)(a - b > 0, a - b < 0))
    if op == "pow":
        return pow(a, abs(b), 2**64) if b >= 0 or abs(a) == 1 else 0
    rest = a - quotient * b if b else 0
    results = {"maximum": max(a, b), "minimum": min(a, b), "shift_left": a << count, "shift_right": a >> count}
    return results.get(op, rest if "remainder" in op else quotient)


def _by_value(op: str, x: torch.Tensor, value: Number, dtype: torch.dtype, leads: bool) -> torch.Tensor:
    """The number is the first operand if it `leads`."""
    x, result = cast(x, dtype), torch.bool if op in _COMPARISONS else dtype
    if is_integer(dtype):
        number = int((_bound(value, dtype, True) if op in ("maximum", "minimum") else value).real)
        pairs = [(number, each) if leads else (each, number) for each in x.flatten().tolist()]
        bits = np.array([_on_integers(op, *pair) % 2**64 for pair in pairs], np.uint64)
        return _like(x, bits.view(np.int64).reshape(x.shape), result)
    wide = torch.complex128 if dtype.is_complex else torch.float64
    operands = cast(x, wide), cast(_exactly(value), wide)
    values = binary(op, *(operands[::-1] if leads else operands))
    if op == "pow" and not leads and isinstance(value, int) and value % 2 and not dtype.is_complex:
        values = values.copysign(operands[0])
    return torch.empty_like(x, dtype=result).copy_(cast(values, result))


def _needs_value(op: str, value: Number, dtype: torch.dtype) -> bool:
    is_wrapping = is_integer(dtype) and op in ("add", "subtract", "multiply", "squared_difference", *_BITWISE)
    return Rule.BY_VALUE.applies(not is_wrapping and _is_lost(op, value, dtype))


def _operand_type(op: str, dtype: torch.dtype) -> torch.dtype:
    needs_floats = op in ("divide", "copysign", "atan2") and not (dtype.is_floating_point or dtype.is_complex)
    return torch.float32 if needs_floats else dtype


def _with_number(op: str, x: torch.Tensor, value: Number, dtype: torch.dtype, leads: bool) -> torch.Tensor:
    """Refuses what has no meaning for the datatype, and else works by value."""
    binary(op, *[torch.ones(1, dtype=dtype)] * 2)
    return _by_value(op, x, value, dtype, leads)


def _binary_scalar(op: str, a: torch.Tensor, b: Number, dtype: torch.dtype) -> torch.Tensor:
    operand = _operand_type(op, dtype)
    if op == "pow" and is_integer(dtype) and b.real < 0:
        raise Refusal("a negative power of integers", INVALID)
    if _needs_value(op, b, torch.float32 if operand in HALVES and op not in _COMPARISONS else operand):
        Rule.SHIFT_COUNTS.applies(op in _SHIFTS)
        return _with_number(op, a, b, operand, leads=False)
    if op in _COMPARISONS:
        return binary(op, cast(a, dtype), cast(_exactly(b), dtype))
    if Rule.HALF_SCALARS.applies(dtype in HALVES and op not in ("multiply", "divide")):
        return binary(op, a.float(), b).to(dtype)
    if op == "pow" and (dtype.is_floating_point or dtype.is_complex) and abs(b) <= 3:
        return torch.pow(a, b)
    if Rule.SCALAR_OPERANDS.applies(
        op in _UNPROMOTING or op in ("pow", "atan2", *_DIVISIONS) or dtype in WIDE_UNSIGNED
    ):
        return binary(op, cast(a, dtype), cast(_exactly(b), operand))
    return BINARY[op](a, b)


@np.errstate(all="ignore")
def _divide(op: str, a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """The operands have one datatype."""
    if Rule.HALF_DIVISION.applies(a.dtype in HALVES):
        return _divide(op, a.float(), b.float()).to(a.dtype)
    if not is_integer(a.dtype):
        result = BINARY[op](a, b)
        overflows = result.isnan() & a.isfinite() & (b != 0) & (a / b).isinf()
        if Rule.INNER_OVERFLOW.applies("remainder" in op and overflows.any()):
            exact = torch.as_tensor(np.fmod(a.numpy(), b.numpy()))
            wraps = (op == "floor_remainder") & (exact != 0) & ((exact < 0) != (b < 0))
            result.copy_(torch.where(overflows, torch.where(wraps, exact + b, exact), result))
        return result
    traps = (b == 0) | (a == torch.iinfo(a.dtype).min) & (b == -1) & a.dtype.is_signed
    Rule.INTEGER_DIVISION.applies(traps.any())
    return torch.empty_like(a * b).copy_(BINARY[op](a, b.where(~traps, 1)) * (b != 0))


def binary(op: str, a: torch.Tensor, b: Operand) -> torch.Tensor:
    a, b = _canonical(a), _canonical(b) if isinstance(b, torch.Tensor) else b
    with pytorch():
        if op == "subtract" and torch.bool in (a.dtype, (b if isinstance(b, torch.Tensor) else _exactly(b)).dtype):
            return torch.sub(a, b)
        if op in _LOGICAL:
            b = b if isinstance(b, torch.Tensor) else _exactly(b)
            Rule.LOGICAL_OPERANDS.applies(a.dtype != b.dtype)
            return BINARY[op](cast(a, torch.bool), cast(b, torch.bool))
        if Rule.SCALAR_OPERANDS.applies(a.dtype == torch.bool and type(b) is int and b >= 2**63):
            a = a.long()
        dtype = result_type(a, b)
        if dtype != torch.result_type(a, b):
            a = a.to(dtype)
            b = b.to(dtype) if isinstance(b, torch.Tensor) else b
        if not isinstance(b, torch.Tensor):
            return _binary_scalar(op, a, b, dtype)
        operand = _operand_type(op, dtype)
        leads = bool(b.dim()) or b.dtype == operand
        x, number = (b, a) if leads else (a, b)
        if number.dim() == 0 and number.dtype != operand and _needs_value(op, number.item(), operand):
            if operand in HALVES and not leads:
                return _binary_scalar(op, cast(x, operand), number.item(), operand)
            return _with_number(op, x, number.item(), operand, leads)
        if Rule.WIDE_UNSIGNED.applies(dtype in WIDE_UNSIGNED and op in _ON_UNSIGNED):
            return _on_unsigned(op, [a, b], dtype)
        if op in _DIVISIONS:
            return _divide(op, cast(a, dtype), cast(b, dtype))
        if dtype in HALVES and op in ("multiply", "divide") and b.dtype != dtype:
            if b.dim() == 0:
                return BINARY[op](cast(a, dtype), b.item())
            Rule.HALF_SCALARS.applies(b.numel() == 1)
        if dtype in HALVES or op in _UNPROMOTING:
            a, b = cast(a, dtype), cast(b, dtype)
        result = BINARY[op](a, b)
    if op in ("maximum", "minimum") and dtype.is_floating_point:
        zeros = (a == 0) & (b == 0)
        if Rule.SIGNED_ZERO.applies(zeros.any()):
            return result.copy_(torch.where(zeros, a + b if op == "maximum" else -(-a - b), result))
    return result
