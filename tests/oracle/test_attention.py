"""Attention against fp64, and on PyTorch's own samples."""

import math
from dataclasses import replace
from random import Random
from statistics import geometric_mean

import attention
import pytest
import torch
import torch.nn.functional as F
from attention import FLOATS, Attention
from torch.testing._internal.common_methods_invocations import op_db


def draw(seed):
    """Any mix of the options, datatypes and layouts, with sizes around those of vectors, blocks and segments."""
    random = Random(seed)
    torch.manual_seed(seed)

    def floats(*dims):
        order = random.sample(range(len(dims)), len(dims)) if random.random() < 0.3 else list(range(len(dims)))
        values = torch.randn([dims[axis] for axis in order]).to(random.choice(FLOATS))
        return values.permute([order.index(axis) for axis in range(len(dims))])

    def maybe(make, otherwise=None):
        return make() if random.random() < 0.3 else otherwise

    def broadcast(*dims):
        return [maybe(lambda: 1, dim) for dim in dims]

    def integers(end, dims):
        return torch.randint(end, dims, dtype=random.choice([torch.int32, torch.int64]))

    def mask():
        dims = broadcast(*batch, heads, queries, keys)
        is_seen = torch.rand(dims) < random.choice([0.02, 0.5, 0.98])
        return is_seen if random.random() < 0.5 else floats(*dims).masked_fill(~is_seen, -math.inf)

    batch, key_heads = random.choice([[], [], [2], [2, 2]]), random.choice([1, 2, 3])
    heads, queries = key_heads * random.choice([1, 1, 2, 3, 7]), random.choice([1, 1, 2, 3, 5, 8, 17, 50, 70])
    keys = random.choice([1, 2, 15, 63, 64, 65, 130, 511, 513, 1100])
    width = random.choice([1, 3, 16, 32, 64, 72, 80, 128, 160])
    slots = maybe(lambda: integers(40, [*broadcast(*batch), keys]))
    cache = [*broadcast(*batch), key_heads, keys if slots is None else 40]
    return Attention(
        floats(*batch, heads, queries, width),
        floats(*cache, width),
        floats(*cache, maybe(lambda: random.randint(1, 140), width)),
        mask=maybe(mask),
        lengths=maybe(lambda: integers(keys + 1, broadcast(*batch))),
        sinks=maybe(lambda: floats(*broadcast(*batch, heads))),
        slots=slots,
        causal=random.random() < 0.5,
        scale=maybe(lambda: random.choice([0, -0.1, 0.25])),
        cap=maybe(lambda: random.choice([0.5, 30]), 0),
        window=maybe(lambda: random.choice([1, 3, 64, 200]), 0),
    )


def assert_exact(call, result):
    """To half a step of the result's datatype, and the fp32 rounding of scores and values that are of order 1."""
    torch.testing.assert_close(result.double(), call.exact(), rtol=torch.finfo(result.dtype).eps / 2, atol=1e-5)


@pytest.mark.parametrize("first", range(0, 400, 50))
def test_random_calls_give_the_fp64_result_in_each_way(first):
    for seed in range(first, first + 50):
        call = draw(seed)
        application, result = call.application(), call.result()
        try:
            assert result.dtype == call.query.dtype
            assert_exact(call, result)
            for way in (application.on_tensors, application.in_graph):
                other = torch.full_like(result, math.nan)
                way([other])
                assert torch.equal(other, result), f"{way.__name__} gives other bits"
        except AssertionError as error:
            error.add_note(f"seed {seed}: {application}")
            raise


@pytest.mark.parametrize("change", [{"window": 31}, {"causal": False}, {"cap": 29}, {"scale": 0.2501}])
def test_a_result_that_is_slightly_wrong_is_found(change):
    call = Attention(*torch.randn(3, 2, 40, 16), causal=True, cap=30, window=30)
    assert_exact(call, call.result())
    with pytest.raises(AssertionError):
        assert_exact(call, replace(call, **change).result())


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16], ids=str)
def test_the_error_in_halves_is_that_of_one_rounding_and_never_above_pytorchs(dtype):
    for case in attention.CASES:
        ours, theirs = attention.measure(*case, dtype)
        assert ours.worst <= 0.55, case
        assert ours.typical <= 1.01 * theirs.typical, case


def test_the_error_in_fp32_is_no_worse_than_pytorchs_over_all_cases():
    """Not in each: PyTorch's sums across lanes round less than our fixed order for few keys, and for a sharp token."""
    found = {case: attention.measure(*case, torch.float32) for case in attention.CASES}
    ratios = {case: ours.typical / theirs.typical for case, (ours, theirs) in found.items()}
    assert geometric_mean(ratios.values()) <= 1
    assert geometric_mean(ours.worst / theirs.worst for ours, theirs in found.values()) <= 1
    assert max(ratios.values()) <= 1.5, ratios


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_pytorchs_own_samples(dtype):
    """Dropout is for training, so the samples that have it are run without."""
    (info,) = (each for each in op_db if each.name == "nn.functional.scaled_dot_product_attention")
    samples = list(info.sample_inputs("cpu", dtype))
    assert len(samples) >= 25
    for sample in samples:
        operands, options = (sample.input, *sample.args), sample.kwargs | {"dropout_p": 0}
        call = Attention(*operands, mask=options.get("attn_mask"), causal=options["is_causal"])
        if call.causal:
            call.lengths = torch.tensor(call.query.shape[-2])
        if call.mask is not None:
            options["attn_mask"] = call.mask.double()
        # The samples' scores reach 100, where PyTorch's own rounding is far above its default tolerance.
        exact = F.scaled_dot_product_attention(*(each.double() for each in operands), **options)
        torch.testing.assert_close(call.result().double(), exact, rtol=torch.finfo(dtype).eps / 2, atol=2e-4)
