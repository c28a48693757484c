"""The sums, softmaxes and norms in extended precision, each with the size that its rounding errors scale with."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import torch
from applications import Application
from binding import Number
from reference import working_limits


@dataclass
class Exact:
    values: Any
    # A few epsilons of this are the error that working in the inputs' precision may cause.
    scale: Any


def extended(x: torch.Tensor) -> Any:
    if x.is_complex():
        return x.to(torch.complex128).numpy().astype(np.clongdouble)
    return x.double().numpy().astype(np.longdouble)


def _product(x: Any, axes: tuple[int, ...], limits: torch.finfo) -> Exact:
    values, sizes = x.prod(axes, keepdims=True), np.where(np.isfinite(x) & (x != 0), abs(x), 1)
    highest, lowest = np.maximum(sizes, 1).prod(axes, keepdims=True), np.minimum(sizes, 1).prod(axes, keepdims=True)
    stays_in_range = (highest < limits.max) & (lowest > limits.tiny)
    stays_in_range |= np.isrealobj(x) & np.isfinite(highest) & (lowest > 0)
    return Exact(values, np.where(stays_in_range, abs(values) * prod(x.shape[axis] for axis in axes), np.inf))


def _softmax(x: Any, axes: tuple[int, ...], is_log: bool) -> Exact:
    shifted = x - x.max(axes, keepdims=True, initial=-np.inf)
    total = np.exp(shifted).sum(axes, keepdims=True)
    if is_log:
        return Exact(shifted - np.log(total), 1 + np.log(total) - np.nan_to_num(shifted, neginf=0))
    values = np.exp(shifted) / total
    return Exact(values, values * (2 - np.nan_to_num(shifted, neginf=0)))


@np.errstate(all="ignore")
def exact_results(application: Application, axes: Sequence[int]) -> list[Exact]:
    """Reduced axes stay, as 1."""
    x, weight, bias, *_ = (None if each is None else extended(each) for each in (*application.inputs, None, None))
    x, over, limits = np.atleast_1d(x), tuple(axes), working_limits(application.given[0].dtype)
    count = np.longdouble(prod(x.shape[axis] for axis in over))

    def total(values: Any) -> Any:
        return values.sum(over, keepdims=True)

    def bounded(sizes: Any) -> Any:
        """A cumulative sum stays infinite once it has overflowed."""
        return np.where(sizes < limits.max, sizes, np.inf)

    sizes = np.where(np.isfinite(x), abs(x), 0)
    mean, mean_size = total(x) / count, total(sizes) / count
    match application.name:
        case "sum":
            return [Exact(total(x), total(sizes))]
        case "mean":
            return [Exact(mean, mean_size)]
        case "product":
            return [_product(x, over, limits)]
        case "cumulative_sum":
            return [Exact(x.cumsum(over[0]), bounded(sizes.cumsum(over[0])))]
        case "variance":
            divisor = max(count - sum(application.params), 0)
            values = total(abs(x - mean) ** 2) / divisor
            return [Exact(values, 2 * np.nan_to_num(values, posinf=0))]
        case "softmax" | "log_softmax":
            return [_softmax(x, over, application.name == "log_softmax")]
    is_centred = application.name == "layer_norm"
    centred = x - mean if is_centred else x
    inverse = 1 / np.sqrt(total(abs(centred) ** 2) / count + application.params[0])
    weight, bias = 1 if weight is None else weight, 0 if bias is None else bias
    scale = (abs(centred) + is_centred * mean_size) * inverse * abs(weight) + abs(bias)
    results = [Exact(centred * inverse * weight + bias, scale), Exact(mean, mean_size), Exact(inverse, inverse)]
    return results[: application.num_outputs]


@np.errstate(all="ignore")
def exact_sum(a: torch.Tensor, b: torch.Tensor, alpha: Number) -> Exact:
    """`a + alpha * b`."""
    first, second = extended(a), alpha * extended(b)
    return Exact(first + second, np.where(abs(second) < working_limits(a.dtype).max, abs(first) + abs(second), np.inf))
