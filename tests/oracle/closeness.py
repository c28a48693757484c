"""When the library's values count as PyTorch's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from differences import Rule
from exact import Exact, extended
from reference import Operand, cast, working_limits

# In units of the result's epsilon, for both libraries' errors together. Other operators must match exactly.
_TOLERANCES = {
    **dict.fromkeys(("cosine", "elu", "exp", "log", "pow", "reciprocal_square_root", "sigmoid", "silu"), 4),
    **dict.fromkeys(("sine", "tanh", "gelu", "approxgelu", "erf", "exp_minus_one", "log_one_plus", "atan2"), 4),
    **dict.fromkeys(("hardswish", "square_root"), 2),
}
_EXACT_ON_COMPLEX = ("add", "subtract", "negate", "convert")
_COMPLEX_TOLERANCE = 8
# In epsilons of the working precision, times the scale of an exact result.
_SUM_TOLERANCE = 4


def _widen(operand: Operand) -> Any:
    if not isinstance(operand, torch.Tensor):
        return np.asarray(operand + 0.0)
    return cast(operand, torch.complex128 if operand.is_complex() else torch.float64).numpy()


def _identical(a: Any, b: Any) -> Any:
    if np.iscomplexobj(a):
        return _identical(a.real, b.real) & _identical(a.imag, b.imag)
    return (a == b) & (np.signbit(a) == np.signbit(b)) | np.isnan(a) & np.isnan(b)


@np.errstate(all="ignore")
def _mismatches(op: str, operands: Sequence[Operand], result: torch.Tensor, actual: torch.Tensor) -> Any:
    expected = cast(result, actual.dtype)
    if not (actual.is_floating_point() or actual.is_complex()):
        return cast(actual, actual.dtype).numpy() != expected.numpy()
    ours, theirs = _widen(actual), _widen(expected)
    wrong = ~_identical(ours, theirs)
    if not wrong.any() or op == "convert" or not (result.is_floating_point() or result.is_complex()):
        return wrong

    inputs = [_widen(operand) for operand in operands]
    limits = [torch.finfo(result.dtype), torch.finfo(actual.dtype)]
    epsilon, largest = max(each.eps for each in limits), min(each.max for each in limits)
    scale = np.maximum(abs(theirs), max(each.tiny for each in limits))

    def excuse(rule: Rule, where: Any) -> None:
        nonlocal wrong
        rule.applies((wrong & where).any())
        wrong = wrong & ~where

    if op in ("clamp", "relu", "maximum of", "minimum of"):
        excuse(Rule.SIGNED_ZERO, ours == theirs)
    if any(np.iscomplexobj(each) for each in inputs):
        excuse(Rule.SIGNED_ZERO, ours == theirs)
        bound = limits[0].max ** 0.25
        for values in (*inputs, _widen(result)):
            parts = abs(values.real), abs(values.imag)
            excuse(Rule.COMPLEX_EXTREMES, ~(np.maximum(*parts) < bound) | (np.maximum(*parts) < 1 / bound))
        if op not in _EXACT_ON_COMPLEX:
            if op == "pow":
                scale = scale * (1 + abs(inputs[1] * np.log(inputs[0] + 0j)))
            if op in ("sigmoid", "silu"):
                scale = scale * (1 + 1 / abs(1 + np.exp(inputs[0])))
            excuse(Rule.LAST_BITS, abs(ours - theirs) <= _COMPLEX_TOLERANCE * epsilon * scale)
    elif op in _TOLERANCES:
        if op in ("gelu", "approxgelu"):
            # PyTorch adds 1 to a value near -1, so its error is relative to the input.
            scale = np.maximum(scale, abs(inputs[0]))
        if op in ("sigmoid", "silu"):
            excuse(Rule.INNER_OVERFLOW, (theirs == 0) & (abs(ours) < 1000 * limits[0].tiny) & (inputs[0] < -88))
        if op == "pow":
            excuse(Rule.INNER_OVERFLOW, (inputs[1] == -2) & (theirs == 0) & (ours > 0) & (ours < limits[0].tiny))
        if op == "gelu":
            is_kept = (inputs[0] > limits[0].max / 2) & np.isclose(ours, inputs[0], rtol=epsilon, atol=0)
            excuse(Rule.INNER_OVERFLOW, is_kept & ~np.isfinite(theirs))
        if op in ("gelu", "approxgelu", "silu", "hardswish"):
            excuse(Rule.ACTIVATION_LIMITS, (inputs[0] == -np.inf) & (ours == 0))
        if op == "hardswish":
            excuse(Rule.INNER_OVERFLOW, (theirs == np.inf) & (ours == inputs[0]))
        error = abs(np.clip(ours.real, -largest, largest) - np.clip(theirs.real, -largest, largest))
        tolerance = 1 if epsilon > 1e-4 else _TOLERANCES[op]
        excuse(Rule.LAST_BITS, (ours.imag == 0) & (error <= tolerance * epsilon * np.minimum(scale, largest)))
    return wrong


def assert_values(op: str, operands: Sequence[Operand], result: torch.Tensor, actual: torch.Tensor) -> None:
    """`actual` is the library's output for an operator to which PyTorch answers `result`."""
    wrong = np.argwhere(_mismatches(op, operands, result.expand(actual.shape), actual))
    if len(wrong):

        def at(operand: Operand, index: Any) -> Operand:
            return operand.expand(actual.shape)[tuple(index)].item() if isinstance(operand, torch.Tensor) else operand

        lines = [f"{[at(each, i) for each in operands]}: {at(actual, i)}, not {at(result, i)}" for i in wrong[:4]]
        raise AssertionError(f"{op} in {result.dtype} is wrong in {len(wrong)} places: " + "; ".join(lines))


@np.errstate(all="ignore")
def assert_near(exact: Exact, result: torch.Tensor, actual: torch.Tensor) -> None:
    """`actual` is PyTorch's `result`, or as near to the exact one as working in fp32 and rounding once allow."""
    ours, theirs = extended(actual), extended(cast(result, actual.dtype))
    values, scale = (
        np.broadcast_to(each, exact.values.shape).reshape(ours.shape) for each in (exact.values, exact.scale)
    )
    differs = ~_identical(ours, theirs)
    if not Rule.LAST_BITS.applies(differs.any()):
        return
    working, output = working_limits(result.dtype), torch.finfo(actual.dtype)
    allowed = _SUM_TOLERANCE * working.eps * (scale + working.tiny) + output.eps / 2 * np.maximum(
        abs(values), output.tiny
    )
    if result.is_complex() or actual.is_complex():
        is_near = (abs(ours - values) <= allowed) | ~(abs(values) < output.max)
    else:
        error = abs(np.clip(ours, -output.max, output.max) - np.clip(values, -output.max, output.max))
        is_near = np.where(np.isfinite(values), error <= allowed, _identical(ours, values))
        # A result that the working precision cannot hold may be infinite in a wider output too.
        is_near |= (abs(values) > working.max) & (ours == np.sign(values) * np.inf)
    wrong = np.argwhere(differs & ~is_near & ~np.isposinf(scale))
    if len(wrong):
        lines = [f"at {i.tolist()} {ours[*i]:.9g}, not {values[*i]:.9g} (PyTorch {theirs[*i]:.9g})" for i in wrong[:3]]
        raise AssertionError(f"wrong in {len(wrong)} places: " + "; ".join(lines))
