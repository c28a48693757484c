"""The quick forms of the comparisons of every `tc_operator` with PyTorch, and the checks that they can fail."""

import importlib

import accuracy
import operator_differential
import pytest
import pytorch_samples
import torch
import translations
from applications import TYPES, Application
from binding import lib
from differences import OF_OPERATOR_TYPES, USES
from operator_differential import seeds_of
from random_applications import KINDS

NUM_SEEDS = 200 * len(KINDS)


def test_random_applications_agree_with_pytorch():
    USES.clear()
    tally = operator_differential.run(range(NUM_SEEDS))
    assert not tally.differences, "\n".join(tally.differences[:10])
    assert {name.split()[0] for name in tally.made} == set(TYPES) - {"attention"}
    assert 0.1 < tally.refused.total() / tally.made.total() < 0.3
    assert all(tally.refused[name] < 0.6 * count for name, count in tally.made.items())
    assert set(OF_OPERATOR_TYPES) <= set(USES)


def test_pytorchs_own_samples():
    report = pytorch_samples.run()
    assert not report.unexplained, "\n".join(report.unexplained[:10])
    assert report.counts["samples that agree"] > 0.9 * report.counts["samples"]
    assert report.counts["error samples that are refused"] > 40


def test_every_translation_has_samples():
    assert set(translations.TRANSLATIONS) <= {info.name for info in pytorch_samples.op_db}


@pytest.mark.filterwarnings("ignore:.*deprecated")
@pytest.mark.parametrize("dtype", [torch.int8, torch.uint8, torch.int16], ids=str)
def test_static_quantization_is_that_of_pytorchs_exported_models(dtype):
    """`op_db` has no samples of it."""
    importlib.import_module("torch.ao.quantization.fx._decomposed")
    ops, limits = torch.ops.quantized_decomposed, torch.iinfo(dtype)
    x, scales, zero_points = 4 * torch.randn(64, 500), torch.rand(64) / 10 + 0.01, torch.randint(0, 100, [64])
    x[:, :100] = (torch.arange(100) - 49.5) * scales[:, None]  # ties, where dividing would differ
    options, params = (0, limits.min, limits.max, dtype), [scales[:, None], zero_points[:, None]]
    (ours,) = Application("quantize", [x, *params], flags=lib.TC_FLAG_RECIPROCAL_SCALE, dtype=dtype).results()
    assert torch.equal(ours, ops.quantize_per_channel(x, scales, zero_points, *options))
    (back,) = Application("dequantize", [ours, *params]).results()
    assert torch.equal(back, ops.dequantize_per_channel(ours, scales, zero_points, *options))


@pytest.mark.parametrize("dtype", accuracy.FLOATS, ids=str)
@pytest.mark.parametrize("name", accuracy.FUNCTIONS)
def test_the_error_is_no_worse_than_pytorchs(name, dtype):
    ours, theirs = accuracy.measure(name, dtype)
    # Two methods that are as good as each other differ by chance, and more so in their worst result.
    # An fp64 sum has nothing wider to work in, and its typical error is about a tenth above PyTorch's.
    is_unwidened = dtype == torch.float64 and name in ("sum", "mean")
    assert ours.typical <= (1.15 if is_unwidened else 1.05) * theirs.typical
    assert ours.worst <= 1.25 * theirs.worst


@pytest.mark.parametrize("name", ["sum", "variance", "softmax", "layer_norm", "top_k", "index_put", "pad"])
def test_a_result_that_is_slightly_wrong_is_found(monkeypatch, name):
    def spoiled(application, outputs, *pool):
        genuine(application, outputs, *pool)
        if outputs[0] is not None and outputs[0].dtype == torch.float32:
            outputs[0].mul_(1 + 2**-16)

    genuine = Application.on_arrays
    monkeypatch.setattr(Application, "on_arrays", spoiled)
    differences = operator_differential.run(seeds_of(name, 0, 40 * len(KINDS))).differences
    assert any("wrong in" in each for each in differences)


def test_other_bits_from_a_graph_are_found(monkeypatch):
    monkeypatch.setattr(Application, "in_graph", lambda *_: None)
    differences = operator_differential.run(seeds_of("softmax", 0, 20 * len(KINDS))).differences
    assert any("the graph gives other bits" in each for each in differences)
    assert any("the graph call succeeds" in each for each in differences)


def test_a_sample_that_differs_is_found(monkeypatch):
    monkeypatch.setattr(pytorch_samples, "TRANSLATIONS", {"amax": translations.TRANSLATIONS["amin"]})
    assert pytorch_samples.run([torch.float32]).unexplained
