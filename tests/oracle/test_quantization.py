"""Dynamic quantization and its inverse, bit for bit against XNNPACK's formula in NumPy."""

from itertools import product
from math import prod

import numpy as np
import pytest
import torch
from binding import NULL, Tensor, ffi, tc

F32 = np.float32
PARAMS = np.dtype([("zero_point", np.int32), ("scale", F32)])


@np.errstate(all="ignore")
def quantize_row(row, shift):
    """The quantized values, the zero point and the scale."""
    if not np.isfinite(row).all():
        return np.zeros_like(row), 0, np.nan
    low, high = row.min(initial=0), row.max(initial=0)
    k = F32(1) if low == high else F32(255) / (high - low)
    if not 2.0**-126 <= k <= 2.0**126:
        k = F32(np.clip(255 / (float(high) - float(low)), 2.0**-126, 2.0**126))
    from_low = (F32(-128) + low * k) + (F32(127) + high * k) > 0
    zero_point = np.rint(np.clip(F32(-128) - low * k if from_low else F32(127) - high * k, -128, 127))
    return np.clip(np.rint(row * k) + zero_point, -128, 127) + shift, zero_point + shift, F32(1) / k


def check(x, num_nonbatch_dims, dtype):
    split = x.dim() - num_nonbatch_dims
    rows = x.float().reshape(prod(x.shape[:split]), prod(x.shape[split:])).numpy()
    expected = [quantize_row(row, 128 * (dtype == torch.uint8)) for row in rows]
    params = np.zeros(len(rows), PARAMS)
    in_c = (len(rows), ffi.from_buffer("tc_quantization_params[]", params))
    quantized, restored = Tensor.empty(dtype), Tensor.empty(torch.float32)

    tc.quantize_dynamic(Tensor.wrap(x), num_nonbatch_dims, quantized, *in_c, 0, NULL)
    assert quantized.read().shape == x.shape
    values = quantized.read().reshape(rows.shape).numpy()
    np.testing.assert_array_equal(values, np.reshape([each[0] for each in expected], rows.shape))
    np.testing.assert_array_equal(params["zero_point"], [each[1] for each in expected])
    np.testing.assert_array_equal(params["scale"], [each[2] for each in expected])

    tc.dequantize_dynamic(quantized, num_nonbatch_dims, *in_c, restored, 0, NULL)
    with np.errstate(all="ignore"):
        real = (values - params["zero_point"][:, None]).astype(F32) * params["scale"][:, None]
    np.testing.assert_array_equal(restored.read().reshape(rows.shape).numpy(), real)


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8])
@pytest.mark.parametrize("source", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
def test_every_layout_and_split(source, dtype):
    block = (torch.randn(3, 4, 37) * torch.rand(3, 4, 1) * 50 + torch.randn(3, 4, 1) * 20).to(source)
    views = (
        block,
        block.permute(2, 0, 1),
        block[:, 1:, ::3],
        block[:, :1].expand(3, 5, 37),
        block[:, :0],
        block[0, 0, 0],
    )
    for x in views:
        for num_nonbatch_dims in range(x.dim() + 1):
            check(x, num_nonbatch_dims, dtype)


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8])
def test_every_length_and_magnitude(dtype):
    magnitudes = torch.tensor([0, 1e-45, 1e-40, 1e-37, 3e-36, 1e-10, 1, 255, 1e20, 1e37, 3.4e38])[:, None]
    for length, (low, high) in product([*range(1, 70), 1000, 20_011], [(-1, 1), (0, 1), (-1, 0)]):
        check(torch.empty(len(magnitudes), length).uniform_(low, high) * magnitudes, 1, dtype)
    check(torch.arange(-255, 256)[None] / 2, 1, dtype)


@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8])
@pytest.mark.parametrize("poison", [torch.nan, torch.inf, -torch.inf])
def test_a_value_that_is_not_finite_spoils_its_row_from_any_position(poison, dtype):
    x = torch.randn(68, 67)
    x.diagonal().fill_(poison)
    check(x, 1, dtype)
