"""Prints the errors of the sums, softmaxes and norms beside PyTorch's, against extended precision."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from applications import Application
from exact import exact_results, extended

FLOATS = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
# The dims and the axis: rows of three lengths, and columns.
SHAPES = (((4096, 20), 1), ((256, 384), 1), ((8, 32000), 1), ((1024, 256), 0))
# Each takes x and the axis.
FUNCTIONS: dict[str, Callable[[torch.Tensor, int], torch.Tensor]] = {
    "sum": torch.sum,
    "mean": torch.mean,
    "product": torch.prod,
    "variance": torch.var,
    "cumulative_sum": torch.cumsum,
    "softmax": torch.softmax,
    "log_softmax": torch.log_softmax,
    "layer_norm": lambda x, axis: F.layer_norm(x.movedim(axis, -1), [x.shape[axis]], eps=1e-5).movedim(-1, axis),
    "rms_norm": lambda x, axis: F.rms_norm(x.movedim(axis, -1), [x.shape[axis]], eps=1e-5).movedim(-1, axis),
}


@dataclass
class Errors:
    """The worst and the root mean square, in ULP of a typical result, or of the result itself where that is larger."""

    worst: float
    typical: float


def _application(name: str, x: torch.Tensor, axis: int) -> Application:
    if name in ("sum", "mean", "product", "variance"):
        return Application("reduce", [x], name, [axis], [1] if name == "variance" else [])
    return Application(name, [x], axes=[axis], params=[1e-5] if name.endswith("norm") else [])


def _inputs(name: str, dtype: torch.dtype) -> Iterator[tuple[torch.Tensor, int]]:
    """Centred values, and values with an offset, whose sums grow and whose variances cancel."""
    generator = torch.Generator().manual_seed(0)
    for dims, axis in SHAPES:
        noise = torch.randn(dims, dtype=torch.float64, generator=generator)
        for values in [1 + noise / 128] if name == "product" else [3 * noise, 1 + noise / 8]:
            yield values.to(dtype), axis


def measure(name: str, dtype: torch.dtype) -> tuple[Errors, Errors]:
    """Ours and PyTorch's. Each shape weighs the same."""
    limits, found = torch.finfo(dtype), []
    for x, axis in _inputs(name, dtype):
        application = _application(name, x, axis)
        exact = exact_results(application, [axis])[0].values.ravel()
        # Only a softmax has no cancellation, so only its small results are held to their own size.
        floor = limits.tiny if name == "softmax" else np.sqrt(np.mean(exact**2))
        ulp = limits.eps * np.exp2(np.floor(np.log2(np.maximum(abs(exact), floor).astype(np.float64))))
        results = application.results()[0], FUNCTIONS[name](x, axis)
        errors = [abs(extended(each).ravel() - exact).astype(np.float64) / ulp for each in results]
        found.append([(each.max(), np.mean(each**2)) for each in errors])
    ours, theirs = (Errors(each[:, 0].max(), np.sqrt(each[:, 1].mean())) for each in np.swapaxes(found, 0, 1))
    return ours, theirs


def main() -> None:
    torch.set_num_threads(1)
    print(f"{'ULP, ours and PyTorch':32}{'worst':>18}{'root mean square':>18}")
    for name in FUNCTIONS:
        for dtype in FLOATS:
            a, b = measure(name, dtype)
            print(f"{name:16}{dtype!s:16}{a.worst:9.2f}{b.worst:9.2f}{a.typical:9.3f}{b.typical:9.3f}")


if __name__ == "__main__":
    main()
