"""The values that PyTorch gives for casts, fills and operators, with the named rules applied."""

from collections.abc import Callable, Sequence
from functools import reduce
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
}
NUM_PARAMS = {"clamp": 2, "elu": 1, "leaky_relu": 1}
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
}
# PyTorch has these for two tensors of one datatype, so the operands are promoted for it.
_UNPROMOTING = ("maximum", "minimum", "squared_difference", "prelu")

_ON_UNSIGNED: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("abs", "bankers_rounding", "ceiling", "floor", "relu"), np.positive),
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
}


def is_integer(dtype: torch.dtype) -> bool:
    return not (dtype.is_floating_point or dtype.is_complex or dtype == torch.bool)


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


def _on_unsigned(op: str, operands: Sequence[torch.Tensor], dtype: torch.dtype) -> torch.Tensor:
    arranged = reduce(torch.add, [torch.empty_like(each, dtype=torch.uint8) for each in operands])
    return _like(arranged, _ON_UNSIGNED[op](*(cast(each, dtype).numpy() for each in operands)), dtype)


def unary(op: str, params: Sequence[Number], x: torch.Tensor) -> torch.Tensor:
    x = _canonical(x)
    if len(params) != NUM_PARAMS.get(op, 0):
        raise Refusal("the number of params", INVALID)
    if Rule.WIDE_UNSIGNED.applies(x.dtype in WIDE_UNSIGNED and op in _ON_UNSIGNED):
        return _on_unsigned(op, [x, *(fill_value(param, x.dtype) for param in params)], x.dtype)
    with pytorch():
        if Rule.PARAMS_FOLLOW_FILL.applies(params):
            UNARY[op](torch.ones(1, dtype=x.dtype), *[False if x.dtype == torch.bool else 1] * len(params))
            stored = [fill_value(param, x.dtype).item() for param in params]
            params = [complex(param).real for param in params] if x.dtype in HALVES else stored
        return UNARY[op](x, *params)


def _binary_scalar(op: str, a: torch.Tensor, b: Number, dtype: torch.dtype) -> torch.Tensor:
    if Rule.HALF_SCALARS.applies(dtype in HALVES and op not in ("multiply", "divide")):
        return binary(op, a.float(), b).to(dtype)
    if op == "pow" and (isinstance(b, int) and b < 0 if is_integer(dtype) else dtype != torch.bool and abs(b) <= 3):
        return torch.pow(a, b)
    if Rule.SCALAR_OPERANDS.applies(op in _UNPROMOTING or op == "pow" or dtype in WIDE_UNSIGNED):
        as_tensor = cast(_exactly(b), torch.float32 if op in ("divide", "copysign") and is_integer(dtype) else dtype)
        return binary(op, cast(a, dtype), as_tensor)
    return BINARY[op](a, b)


def binary(op: str, a: torch.Tensor, b: Operand) -> torch.Tensor:
    a, b = _canonical(a), _canonical(b) if isinstance(b, torch.Tensor) else b
    with pytorch():
        if op == "subtract" and torch.bool in (a.dtype, (b if isinstance(b, torch.Tensor) else _exactly(b)).dtype):
            return torch.sub(a, b)
        if Rule.SCALAR_OPERANDS.applies(a.dtype == torch.bool and type(b) is int and b >= 2**63):
            a = a.long()
        dtype = torch.result_type(a, b)
        if Rule.NO_COMPLEX32.applies(dtype.is_complex and dtype.itemsize == 4):
            a, dtype = a.to(torch.complex64), torch.complex64
            b = b.to(dtype) if isinstance(b, torch.Tensor) else b
        if not isinstance(b, torch.Tensor):
            return _binary_scalar(op, a, b, dtype)
        if Rule.WIDE_UNSIGNED.applies(dtype in WIDE_UNSIGNED and op in _ON_UNSIGNED):
            return _on_unsigned(op, [a, b], dtype)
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
