"""ExecuTorch's own llama, exported as its tools do: 8da4w, a 4-bit embedding, and a cache that takes whole prompts."""

from typing import Any, Literal

import torch
import transformers
from executorch.backends.xnnpack.partition import xnnpack_partitioner
from executorch.examples.models.llama.llama_transformer import construct_transformer
from executorch.examples.models.llama.model_args import ModelArgs
from lowering import Function, Model
from torchao import quantization

# ExecuTorch's custom attention on a cache of fp32 or int8, or PyTorch's own attention.
Attention = Literal["custom", "int8", "plain"]
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def use_attention(layer: Any, attention: Attention) -> None:
    from executorch.examples.models.llama.source_transformation import custom_kv_cache, sdpa

    if attention != "plain":
        sdpa.replace_sdpa_with_custom_op(layer)
        custom_kv_cache.replace_kv_cache_with_custom_kv_cache(layer)
    if attention == "int8":
        custom_kv_cache.replace_kv_cache_with_quantized_kv_cache(layer)
        sdpa.replace_sdpa_with_quantized_sdpa(layer)
        # The cache is now a submodule twice, and PyTorch 2.13 cannot export a mutable buffer that has two names.
        vars(layer.attention.SDPA)["kv_cache"] = layer.attention.SDPA._modules.pop("kv_cache")


def quantized_llama(module: Any, attentions: list[Attention], prompt: Any) -> Model:
    import executorch.kernels.quantized  # noqa: F401
    from executorch.extension.llm.export.export_passes import RemoveRedundantTransposes

    groups = quantization.granularity.PerGroup(32)
    quantization.quantize_(
        module,
        quantization.IntxWeightOnlyConfig(weight_dtype=torch.int4, granularity=groups),
        lambda part, _: isinstance(part, torch.nn.Embedding),
    )
    quantization.quantize_(
        module, quantization.Int8DynamicActivationIntxWeightConfig(weight_dtype=torch.int4, weight_granularity=groups)
    )
    for layer, attention in zip(module.layers, attentions, strict=True):
        use_attention(layer, attention)

    function = Function(module, lambda m, tokens, position: m(tokens, {"input_pos": position})).eval()
    example = (prompt[:, :3].contiguous(), torch.tensor([0]))
    shapes = (({1: torch.export.Dim("tokens", max=module.params.max_seq_len)}, None),)

    def remove_transposes(program: Any) -> Any:
        RemoveRedundantTransposes()(program.graph_module)
        return program

    partitioners = [
        xnnpack_partitioner.XnnpackDynamicallyQuantizedPartitioner(),
        xnnpack_partitioner.XnnpackPartitioner(),
    ]
    return Model(function, [example], shapes, partitioners, remove_transposes, fuses_quantization=True, prompt=prompt)


def smollm2(attention: Attention, tenths: int = 10) -> Model:
    """With that many tenths of its layers and of its vocabulary, so that each part keeps its share of the time."""
    source = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32)
    config = source.config
    layers, vocabulary = config.num_hidden_layers * tenths // 10, config.vocab_size * tenths // 10
    arguments = ModelArgs(
        dim=config.hidden_size,
        hidden_dim=config.intermediate_size,
        n_heads=config.num_attention_heads,
        n_kv_heads=config.num_key_value_heads,
        n_layers=layers,
        vocab_size=vocabulary,
        norm_eps=config.rms_norm_eps,
        rope_theta=config.rope_parameters["rope_theta"],
        max_batch_size=1,
        max_seq_len=1024,
        max_context_len=4096 + 128,
        use_kv_cache=True,
        enable_dynamic_shape=True,
    )
    module = construct_transformer(arguments)

    def interleaved(weight: Any) -> Any:
        """Transformers rotates the halves of a head against each other, and ExecuTorch its neighbours."""
        return weight.unflatten(0, (-1, 2, arguments.head_dim // 2)).transpose(1, 2).flatten(0, 2)

    module.tok_embeddings.weight.copy_(source.model.embed_tokens.weight[:vocabulary])
    module.output.weight.copy_(source.lm_head.weight[:vocabulary])
    module.norm.weight.copy_(source.model.norm.weight)
    for to, of in zip(module.layers, source.model.layers[:layers], strict=True):
        for part, weight in (
            (to.attention.wq, interleaved(of.self_attn.q_proj.weight)),
            (to.attention.wk, interleaved(of.self_attn.k_proj.weight)),
            (to.attention.wv, of.self_attn.v_proj.weight),
            (to.attention.wo, of.self_attn.o_proj.weight),
            (to.attention_norm, of.input_layernorm.weight),
            (to.feed_forward.w1, of.mlp.gate_proj.weight),
            (to.feed_forward.w2, of.mlp.down_proj.weight),
            (to.feed_forward.w3, of.mlp.up_proj.weight),
            (to.ffn_norm, of.post_attention_layernorm.weight),
        ):
            part.weight.copy_(weight)

    prompt = transformers.AutoTokenizer.from_pretrained(SMOLLM2).apply_chat_template(
        [{"role": "user", "content": "Why is the sky blue?"}], add_generation_prompt=True, return_tensors="pt"
    )["input_ids"]
    return quantized_llama(module, [attention] * layers, prompt % vocabulary)


def tiny_llama() -> Model:
    """For the tests: random weights, and a layer with each kind of cache."""
    sizes = {"dim": 128, "hidden_dim": 128, "n_layers": 2, "n_heads": 4, "n_kv_heads": 2, "vocab_size": 256}
    lengths = {"max_batch_size": 1, "max_seq_len": 256, "max_context_len": 640}
    module = construct_transformer(ModelArgs(**sizes, **lengths, use_kv_cache=True, enable_dynamic_shape=True))
    return quantized_llama(module, ["custom", "int8"], torch.randint(256, (1, 600)))
