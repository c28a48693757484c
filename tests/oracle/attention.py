"""Attention in the library and in fp64. As a script, it prints our errors beside PyTorch's."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import torch
import torch.nn.functional as F
from accuracy import Errors
from applications import Application
from binding import Number, lib

FLOATS = (torch.float32, torch.float16, torch.bfloat16)


@dataclass
class Attention:
    query: torch.Tensor
    key: torch.Tensor
    value: torch.Tensor
    mask: torch.Tensor | None = None
    lengths: torch.Tensor | None = None
    sinks: torch.Tensor | None = None
    slots: torch.Tensor | None = None
    causal: bool = False
    scale: float | None = None
    cap: float = 0
    window: int = 0

    @property
    def _scale(self) -> float:
        return 1 / math.sqrt(self.query.shape[-1]) if self.scale is None else self.scale

    def application(self) -> Application:
        inputs = [self.query, self.key, self.value, self.mask, self.lengths, self.sinks, self.slots]
        has_params = self.scale is not None or self.cap or self.window
        params: Sequence[Number] = [self._scale, self.cap, self.window] if has_params else []
        return Application("attention", inputs, params=params, flags=lib.TC_FLAG_CAUSAL if self.causal else 0)

    def result(self) -> torch.Tensor:
        return self.application().results()[0]

    def _rows(self, pool: torch.Tensor) -> torch.Tensor:
        """The keys or the values of each head."""
        if self.slots is not None:
            pool = torch.take_along_dim(pool, self.slots.long()[..., None, :, None], -2)
        return pool.double().repeat_interleave(self.query.shape[-3] // pool.shape[-3], -3)

    def _is_seen(self, queries: int, keys: int) -> torch.Tensor:
        length = torch.tensor(keys) if self.lengths is None else self.lengths[..., None, None, None]
        index = torch.arange(keys)
        distance = length - queries + torch.arange(queries)[:, None] - index
        is_near = distance.abs() < (self.window or math.inf)
        return (index < length) & is_near & (distance >= (0 if self.causal else -math.inf))

    def exact(self) -> torch.Tensor:
        """The header's formula in fp64, for finite operands and masks that are not below -1e38 unless infinite."""
        scores = self._scale * self.query.double() @ self._rows(self.key).mT
        if self.cap:
            scores = self.cap * torch.tanh(scores / self.cap)
        if self.mask is not None:
            is_bool = self.mask.dtype == torch.bool
            scores = torch.where(self.mask, scores, -math.inf) if is_bool else scores + self.mask
        scores = torch.where(self._is_seen(*scores.shape[-2:]), scores, -math.inf)
        sinks = torch.tensor(-math.inf) if self.sinks is None else self.sinks[..., None, None]
        weights = torch.cat([scores, sinks.double().expand(*scores.shape[:-1], 1)], -1).softmax(-1)
        return weights[..., :-1].nan_to_num(0) @ self._rows(self.value)


# Heads, key heads, queries, keys and width.
SHAPES = {
    "a window of an image": (12, 12, 49, 49, 32),
    "a prompt": (6, 2, 384, 384, 64),
    "wide heads": (4, 1, 64, 600, 256),
    "a token at 2K": (128, 4, 1, 2048, 128),
    "a token at 32K": (64, 1, 1, 32768, 64),
}
# The standard deviation of the scores. At 10, a few keys have nearly all the weight.
SPREADS = {"flat": 0.01, "usual": 1, "sharp": 10}
# The mean of the values, whose standard deviation is 1. Centred values cancel, and others make long sums grow.
OFFSETS = (0, 4)
CASES = list(product(SHAPES, SPREADS, OFFSETS))


def measure(shape: str, spread: str, offset: int, dtype: torch.dtype) -> tuple[Errors, Errors]:
    """Ours and those of PyTorch's default CPU kernel, on the same rounded operands."""
    heads, key_heads, queries, keys, width = SHAPES[shape]
    generator = torch.Generator().manual_seed(0)
    query = (SPREADS[spread] * torch.randn(1, heads, queries, width, generator=generator)).to(dtype)
    key = torch.randn(1, key_heads, keys, width, generator=generator).to(dtype)
    value = (offset + torch.randn(1, key_heads, keys, width, generator=generator)).to(dtype)
    causal = shape == "a prompt"
    # As queries of one head, a group needs no copies of its keys.
    grouped = query if causal else query.view(1, key_heads, -1, width)
    exact = Attention(grouped, key, value, causal=causal).exact().view(query.shape)
    ours = Attention(query, key, value, causal=causal).result()
    theirs = F.scaled_dot_product_attention(query, key, value, is_causal=causal, enable_gqa=True)
    size = torch.maximum(exact.abs(), exact.square().mean(-1, keepdim=True).sqrt())
    ulp = torch.finfo(dtype).eps * size.log2().floor().exp2()

    def errors(result: torch.Tensor) -> Errors:
        found = (result - exact).abs() / ulp
        return Errors(found.max().item(), found.square().mean().sqrt().item())

    return errors(ours), errors(theirs)


def main() -> None:
    torch.set_num_threads(1)
    print(f"{'ULP, ours and PyTorch':52}{'worst':>18}{'root mean square':>18}")
    for dtype in FLOATS:
        for shape, spread, offset in CASES:
            a, b = measure(shape, spread, offset, dtype)
            name = f"{dtype!s:16}{shape:22}{spread:6}mean {offset:<3}"
            print(f"{name}{a.worst:9.2f}{b.worst:9.2f}{a.typical:9.3f}{b.typical:9.3f}")


if __name__ == "__main__":
    main()
