"""Seeded values for the comparisons: mostly ordinary, with each datatype's edges among them."""

from functools import cache
from math import inf, nan

import numpy as np
import torch
from binding import Number

SCALARS: tuple[Number, ...] = (
    *(False, True, 0, 1, 2, 3, -1, -2, 127, 128, -255, -256, 300, 65536, 70000, 2**24 + 2**16 + 1),
    *(2**63 - 1, -(2**63), 2**63, 2**64 - 1),
    *(0.0, -0.0, 0.5, -0.5, 2.0, 0.1, -3.9, 127.9, 1 + 2**-11 + 2**-30, 65536.0, 2.0**63, 1e39, 1e-42, inf, -inf, nan),
    *(1 + 0j, 0.5 - 2j),
)
POOL_SIZE = 4096


@cache
def pool(dtype: torch.dtype, seed: int = 0) -> torch.Tensor:
    """`POOL_SIZE` values, of which about a fifth are edges."""
    random = np.random.default_rng([seed, dtype.itemsize])
    if dtype.is_complex:
        return torch.complex(pool(dtype.to_real(), seed), pool(dtype.to_real(), seed + 1000))
    if dtype == torch.bool:
        return torch.from_numpy(random.random(POOL_SIZE) < 0.5)
    ordinary: np.ndarray
    if dtype.is_floating_point:
        limits = torch.finfo(dtype)
        ordinary = random.normal(0, 3, POOL_SIZE)
        edges = random.choice([0, 0, 0.5, 1, 2, 2.5, 90, 300, limits.max, limits.tiny / 4, inf, nan], POOL_SIZE)
        edges = edges * random.choice([-1, 1], POOL_SIZE)
    else:
        ordinary = random.integers(-6, 12, POOL_SIZE)
        top = 1 << (8 * dtype.itemsize - 1)
        edges = random.choice([-top, top - 1, 2**24 + 2**16 + 1, 2049, *random.integers(-top, top, 4)], POOL_SIZE)
    return torch.from_numpy(np.where(random.random(POOL_SIZE) < 0.2, edges, ordinary)).to(dtype)
