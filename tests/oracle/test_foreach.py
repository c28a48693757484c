"""The scaled operators, norms, clipping and unscaling, against PyTorch."""

import math

import pytest
import torch
from binding import NULL, Tensor, TensorList, ffi, lib, scalar, tc

SHAPES = [(3, 5), (0,), (), (67,), (2, 0, 4), (130, 300), (4, 3, 2, 5)]
REALS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
COMPLEX = [torch.complex64, torch.complex128]
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]
NORMS = {1: lib.tc_norm_one, 2: lib.tc_norm_two, math.inf: lib.tc_norm_infinity}
SCALED = {
    "add_scaled": (2, lambda a, b, value: torch.add(a, b, alpha=value)),
    "lerp": (2, torch.lerp),
    "addcmul": (3, lambda a, b, c, value: torch.addcmul(a, b, c, value=value)),
    "addcdiv": (3, lambda a, b, c, value: torch.addcdiv(a, b, c, value=value)),
}


def random_list(dtype):
    """Ends with a transposed tensor and one with gaps."""

    def make(shape):
        if dtype in INTEGERS:
            return torch.randint(0 if dtype == torch.uint8 else -100, 100, shape, dtype=dtype)
        return torch.randn(shape, dtype=dtype)

    return [*map(make, SHAPES), make((9, 7)).t(), make((300, 400))[:, ::3]]


def copies(tensors):
    return [Tensor.copy_of(tensor) for tensor in tensors]


def widened(tensor):
    """Halves are computed in fp32 and rounded once, which PyTorch does only in some operators."""
    return tensor.float() if tensor.dtype in (torch.float16, torch.bfloat16) else tensor


@pytest.mark.parametrize(
    ("name", "dtype"),
    [(name, dtype) for name in SCALED for dtype in REALS + COMPLEX]
    + [(name, dtype) for name in ("add_scaled", "addcmul") for dtype in INTEGERS],
    ids=str,
)
def test_scaled_operators(name, dtype):
    num_inputs, reference = SCALED[name]
    inputs = [random_list(dtype) for _ in range(num_inputs)]
    values = [index + 2 if dtype in INTEGERS else index / 4 - 0.5 for index in range(len(inputs[0]))]
    if dtype in COMPLEX:
        values = [value + 0.2j for value in values]
    outputs = [Tensor.empty(dtype) for _ in values]
    lists = [TensorList(copies(tensors)) for tensors in inputs]
    getattr(tc, f"foreach_{name}")(*lists, len(values), [scalar(v) for v in values], TensorList(outputs), 0, NULL)
    for output, value, *tensors in zip(outputs, values, *inputs, strict=True):
        torch.testing.assert_close(output.read(), reference(*map(widened, tensors), value).to(dtype))


def test_scaled_operators_promote_their_tensors():
    a, b, c = (random_list(dtype) for dtype in (torch.int16, torch.float16, torch.float64))
    outputs = [Tensor.empty(torch.float64) for _ in a]
    lists = [TensorList(copies(tensors)) for tensors in (a, b, c)]
    tc.foreach_addcmul(*lists, 1, [scalar(0.3)], TensorList(outputs), lib.TC_FLAG_MIXED_DATATYPES, NULL)
    torch.testing.assert_close([output.read() for output in outputs], list(torch._foreach_addcmul(a, b, c, 0.3)))


@pytest.mark.parametrize("dtype", REALS, ids=str)
@pytest.mark.parametrize("order", NORMS)
def test_norms(order, dtype):
    tensors = random_list(dtype)
    norms, total = ffi.new("double[]", len(tensors)), ffi.new("double*")
    tc.foreach_norm(NORMS[order], TensorList(copies(tensors)), len(tensors), norms, total, 0, NULL)
    # PyTorch has no infinity norm of nothing.
    flat = [torch.cat([tensor.double().flatten(), torch.zeros(1)]) for tensor in tensors]
    assert list(norms) == pytest.approx([torch.linalg.vector_norm(each, order).item() for each in flat], rel=1e-12)
    assert total[0] == pytest.approx(torch.linalg.vector_norm(torch.cat(flat), order).item(), rel=1e-12)


@pytest.mark.parametrize("poison", [1.0, math.inf, math.nan])
@pytest.mark.parametrize("max_norm", [0.0, 1.5, 1e9])
@pytest.mark.parametrize("order", NORMS)
def test_clipping(order, max_norm, poison):
    gradients = [gradient for gradient in random_list(torch.float64) if gradient.numel()]
    gradients[0][1, 2] = poison
    ours, total = copies(gradients), ffi.new("double*")
    tc.foreach_clip_norm(NORMS[order], TensorList(ours), max_norm, total, 0, NULL)
    parameters = [torch.empty_like(gradient) for gradient in gradients]
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.grad = gradient
    expected = torch.nn.utils.clip_grad_norm_(parameters, max_norm, order)
    assert total[0] == pytest.approx(expected.item(), rel=1e-12, nan_ok=True)
    torch.testing.assert_close([each.read() for each in ours], gradients, rtol=1e-12, atol=0, equal_nan=True)


def test_clipping_huge_gradients_to_a_tiny_norm():
    (gradient,) = copies([torch.tensor([3e38, 3e38])])
    tc.foreach_clip_norm(NORMS[2], TensorList([gradient]), 1e-8, ffi.new("double*"), 0, NULL)
    assert gradient.read().tolist() == pytest.approx([1e-8 / math.sqrt(2)] * 2, rel=1e-6, abs=0)


def test_unscaling_reports_the_overflow_that_it_causes():
    """PyTorch looks only at the values before."""
    (gradient,), found = copies([torch.tensor([40000], dtype=torch.float16)]), ffi.new("bool*")
    tc.foreach_unscale(TensorList([gradient]), 2, found, 0, NULL)
    assert (found[0], gradient.read().item()) == (True, math.inf)


@pytest.mark.parametrize("poison", [1.0, -math.inf, math.nan])
@pytest.mark.parametrize("dtype", REALS, ids=str)
def test_unscaling(dtype, poison):
    gradients = random_list(dtype)
    gradients[-1][299, 133] = poison
    ours, found = copies(gradients), ffi.new("bool*")
    inverse_scale, expected = torch.tensor(1 / 1000), torch.zeros(1)
    tc.foreach_unscale(TensorList(ours), inverse_scale.item(), found, 0, NULL)
    gradients = [gradient.contiguous() for gradient in gradients]
    torch._amp_foreach_non_finite_check_and_unscale_(gradients, expected, inverse_scale)
    assert found[0] == bool(expected) == (poison != 1)
    torch.testing.assert_close([each.read() for each in ours], gradients, rtol=0, atol=0, equal_nan=True)
