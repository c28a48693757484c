"""Each row of docs/attention.md's table of conventions for PyTorch and ONNX, beside the peer itself."""

import math
import os

import pytest
import torch
import torch.nn.functional as F
from attention import Attention
from onnx import TensorProto, helper
from torch.nn.attention.bias import causal_lower_right
from torch.testing import assert_close
from transformers.masking_utils import sliding_window_causal_mask_function

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

BATCH, HEADS, KEY_HEADS, WIDTH = 2, 6, 2, 16


def operands(queries, keys):
    return torch.randn(BATCH, HEADS, queries, WIDTH), *torch.randn(2, BATCH, KEY_HEADS, keys, WIDTH)


def pytorch(*operands, **options):
    return F.scaled_dot_product_attention(*operands, enable_gqa=True, **options)


def onnx_runtime(kind, inputs, num_outputs=1, **attributes):
    """The first output of one node. An input that is None is absent."""
    names = ["" if x is None else f"x{place}" for place, x in enumerate(inputs)]
    given = {name: x.contiguous().numpy() for name, x in zip(names, inputs, strict=True) if name}
    outputs = [f"y{place}" for place in range(num_outputs)]
    graph = helper.make_graph(
        [helper.make_node(kind, names, outputs, domain="" if kind == "Attention" else "com.microsoft", **attributes)],
        kind,
        [helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape) for n, x in given.items()],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
    )
    opsets = [helper.make_opsetid("", 25), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=11)
    session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
    return torch.from_numpy(session.run(None, given)[0])


def joined(x):
    """From [batch, heads, tokens, width] to [batch, tokens, heads * width]."""
    return x.transpose(1, 2).flatten(2)


def split(x):
    """The way back, as a view."""
    return x.unflatten(2, (-1, WIDTH)).transpose(1, 2)


# These two count positions from the first key.
TOP_LEFT = {
    "PyTorch": lambda *qkv: pytorch(*qkv, is_causal=True),
    "ONNX": lambda *qkv: onnx_runtime("Attention", qkv, is_causal=1),
}
MASKED = {
    "PyTorch": lambda q, k, v, mask: pytorch(q, k, v, attn_mask=mask),
    "ONNX": lambda *inputs: onnx_runtime("Attention", inputs),
}


@pytest.mark.parametrize("peer", TOP_LEFT)
def test_causality_from_the_first_key_is_a_length_of_the_queries(peer):
    qkv = operands(3, 7)
    expected = TOP_LEFT[peer](*qkv)
    assert_close(Attention(*qkv, causal=True, lengths=torch.tensor(3)).result(), expected)
    assert not torch.allclose(Attention(*qkv, causal=True).result(), expected, atol=0.1)


@pytest.mark.parametrize("peer", TOP_LEFT)
def test_with_more_queries_than_keys_it_is_a_mask(peer):
    qkv = operands(7, 3)
    assert_close(Attention(*qkv, mask=torch.ones(7, 3, dtype=torch.bool).tril()).result(), TOP_LEFT[peer](*qkv))


@pytest.mark.parametrize("is_bool", [True, False])
@pytest.mark.parametrize("peer", MASKED)
def test_masks_are_the_same_and_an_empty_row_is_zeros(peer, is_bool):
    qkv, is_seen = operands(5, 9), torch.rand(BATCH, 1, 5, 9) < 0.6
    is_seen[:, :, 2] = False
    mask = is_seen if is_bool else torch.randn(is_seen.shape).masked_fill(~is_seen, -math.inf)
    result = Attention(*qkv, mask=mask).result()
    assert_close(result, MASKED[peer](*qkv, mask))
    assert not result[:, :, 2].any()


def test_a_row_of_the_lowest_float_is_the_mean_of_the_values_as_in_pytorch():
    qkv, mask = operands(2, 9), torch.full((2, 9), torch.finfo(torch.float32).min)
    mask[1, :4] = 0
    assert_close(Attention(*qkv, mask=mask).result(), pytorch(*qkv, attn_mask=mask))


def test_pytorchs_lower_right_is_the_flag():
    q, k, v = operands(3, 7)
    expected = pytorch(q, k, v, attn_mask=causal_lower_right(3, 7), scale=0.7)
    assert_close(Attention(q, k, v, causal=True, scale=0.7).result(), expected)


def test_the_sliding_window_of_transformers_is_the_window():
    qkv = operands(4, 12)
    mask = sliding_window_causal_mask_function(5)(0, 0, torch.arange(8, 12)[:, None], torch.arange(12))
    assert_close(Attention(*qkv, causal=True, window=5).result(), pytorch(*qkv, attn_mask=mask))


@pytest.mark.parametrize("causal", [False, True])
def test_onnxs_nonpad_lengths_are_the_lengths(causal):
    qkv, lengths = operands(4, 12), torch.tensor([9, 2])
    expected = onnx_runtime("Attention", [*qkv, None, None, None, lengths], is_causal=int(causal))
    assert_close(Attention(*qkv, lengths=lengths, causal=causal).result(), expected)


def test_onnxs_past_is_the_start_of_the_keys():
    q, k, v = operands(4, 12)
    inputs = [q, k[:, :, 8:], v[:, :, 8:], None, k[:, :, :8], v[:, :, :8]]
    assert_close(Attention(q, k, v, causal=True).result(), onnx_runtime("Attention", inputs, 3, is_causal=1))


@pytest.mark.parametrize(("causal", "right"), [(True, -1), (False, 3)])
def test_onnxs_window_leaves_out_the_token_itself(causal, right):
    qkv = operands(12, 12)
    expected = onnx_runtime("Attention", qkv, is_causal=int(causal), left_window_size=3, right_window_size=right)
    assert_close(Attention(*qkv, causal=causal, window=4).result(), expected)


def test_onnxs_cap_comes_before_the_mask():
    qkv, mask = operands(4, 12), 3 * torch.randn(4, 12)
    expected = onnx_runtime("Attention", [*qkv, mask], softcap=1.5, scale=0.5)
    assert_close(Attention(*qkv, mask=mask, cap=1.5, scale=0.5).result(), expected)


def test_onnxs_three_dims_are_views():
    qkv = [joined(x) for x in operands(4, 12)]
    expected = onnx_runtime("Attention", qkv, q_num_heads=HEADS, kv_num_heads=KEY_HEADS)
    y = torch.empty_like(expected)
    Attention(*map(split, qkv)).application().on_arrays([split(y)])
    assert_close(y, expected)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ({}, {}),
        ({"local_window_size": 4}, {"window": 4}),
        ({"softcap": 1.5}, {"cap": 1.5}),
        ({"smooth_softmax": 1}, {"sinks": torch.zeros(1)}),
        ({"head_sink": torch.arange(6.0)}, {"sinks": torch.arange(6.0)}),
    ],
)
def test_onnx_runtimes_group_query_attention(theirs, ours):
    q, k, v = operands(1, 12)
    last = torch.tensor([11, 6], dtype=torch.int32)
    new = [joined(x[torch.arange(BATCH), :, last][:, :, None]) for x in (k, v)]
    attributes = {"num_heads": HEADS, "kv_num_heads": KEY_HEADS} | theirs
    sinks = attributes.pop("head_sink", None)
    inputs = [joined(q), *new, k, v, last, torch.tensor([12], dtype=torch.int32), None, None, None, None, sinks]
    expected = split(onnx_runtime("GroupQueryAttention", inputs, 3, **attributes))
    assert_close(Attention(q, k, v, lengths=last + 1, causal=True, **ours).result(), expected)
