"""Exports models to FOLDER/NAME/model.pte, each with the inputs of a few calls as FOLDER/NAME/CALL-INPUT.npy."""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import language_models
import numpy as np
import torch
import transformers
from lowering import Call, Function, Model, lower


def plain_attention(
    query: Any, key: Any, value: Any, attn_mask: Any = None, dropout_p: float = 0, is_causal: bool = False, **rest: Any
) -> Any:
    """Without the guard that PyTorch's own formula has against a row in which every key is masked."""
    if is_causal:
        attn_mask = torch.ones(query.size(-2), key.size(-2), dtype=torch.bool).tril()
    scores = (query * (rest.get("scale") or query.size(-1) ** -0.5)) @ key.transpose(-2, -1)
    if attn_mask is not None:
        scores = scores + (torch.where(attn_mask, 0.0, -torch.inf) if attn_mask.dtype == torch.bool else attn_mask)
    return scores.softmax(-1) @ value


def unguarded(model: Model) -> Model:
    table = {torch.ops.aten.scaled_dot_product_attention.default: plain_attention}
    return replace(model, rewrite=lambda program: program.run_decompositions(table))


def padded_tokens(batch: int, length: int, vocabulary: int = 30000) -> Call:
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[-1, length - length // 8 :] = 0
    return torch.randint(vocabulary, (batch, length)), mask


def encoder(module: Any) -> Any:
    return Function(module, lambda m, ids, mask: m(input_ids=ids, attention_mask=mask).last_hidden_state).eval()


def minilm() -> Model:
    module = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    return Model(encoder(module), [padded_tokens(1, 128)])


def with_dynamic_length(module: Any, most: int, vocabulary: int) -> Model:
    length = {1: torch.export.Dim("length", min=2, max=most)}
    calls = [padded_tokens(2, count, vocabulary) for count in (most // 2, 7, most, 2)]
    return Model(module, calls, dynamic_shapes=((length, length),))


def minilm_quantized() -> Model:
    """Static int8, which leaves quantize and dequantize operators around each delegated part."""
    import executorch.kernels.quantized  # noqa: F401
    from executorch.backends.xnnpack.quantizer import xnnpack_quantizer
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    model = minilm()
    config = xnnpack_quantizer.get_symmetric_quantization_config(is_per_channel=True)
    quantizer = xnnpack_quantizer.XNNPACKQuantizer().set_operator_type(torch.ops.aten.linear.default, config)
    observed = prepare_pt2e(torch.export.export(model.module, model.calls[0]).module(), quantizer)
    observed(*model.calls[0])
    return Model(convert_pt2e(observed), model.calls)


def whisper() -> Model:
    module = transformers.WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    function = Function(module, lambda m, audio, ids: m(audio, decoder_input_ids=ids, use_cache=False).logits)
    return Model(function.eval(), [(torch.randn(1, 80, 3000), torch.randint(50000, (1, 16)))])


def vit() -> Model:
    module = transformers.ViTForImageClassification.from_pretrained("google/vit-base-patch16-224")
    return Model(Function(module, lambda m, image: m(image).logits).eval(), [(torch.randn(1, 3, 224, 224),)])


def vit_small() -> Model:
    module = transformers.Dinov2Model.from_pretrained("facebook/dinov2-small")
    # The positions are resized once, and not in every call.
    positions = module.embeddings.interpolate_pos_encoding(torch.empty(1, 257, 384), 224, 224)
    module.embeddings.position_embeddings = torch.nn.Parameter(positions)
    function = Function(module, lambda m, image: m(image).last_hidden_state)
    return Model(function.eval(), [(torch.randn(1, 3, 224, 224),)])


def llama(dtype: Any) -> Model:
    """ExecuTorch's own llama with random weights, decoding into a cache that is a mutable buffer."""
    from executorch.examples.models.llama.llama_transformer import construct_transformer
    from executorch.examples.models.llama.model_args import ModelArgs

    sizes = {"dim": 512, "n_layers": 2, "n_heads": 8, "n_kv_heads": 2, "vocab_size": 32000}
    arguments = ModelArgs(**sizes, max_batch_size=1, max_seq_len=1024, max_context_len=1024, use_kv_cache=True)
    module = construct_transformer(arguments).to(dtype)
    function = Function(module, lambda m, token, position: m(token, {"input_pos": position}))
    return Model(function.eval(), [(torch.randint(32000, (1, 1)), torch.tensor([step])) for step in range(4)])


def resnet() -> Model:
    """Without XNNPACK, and so on a small image: ExecuTorch's own convolution is a plain loop."""
    module = transformers.ResNetForImageClassification.from_pretrained("microsoft/resnet-50")
    function = Function(module, lambda m, image: m(image).logits)
    return Model(function.eval(), [(torch.randn(1, 3, 64, 64),)], partitioners=[])


def tiny_bert() -> Model:
    """For the tests: it needs no download."""
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4, "num_hidden_layers": 1}
    module = transformers.BertModel(transformers.BertConfig(vocab_size=100, **sizes))
    return with_dynamic_length(encoder(module), 192, 100)


class Assorted(torch.nn.Module):  # type: ignore[misc]
    """For the tests: lists, optional arguments, several outputs and a mutable buffer, as the exporter passes them."""

    def __init__(self) -> None:
        super().__init__()
        self.norms = torch.nn.Sequential(torch.nn.BatchNorm2d(16), torch.nn.GroupNorm(4, 16), torch.nn.ReLU6())
        self.register_buffer("cache", torch.zeros(64, 1024))

    def forward(self, image: Any, rows: Any) -> Any:
        functional = torch.nn.functional
        x = self.norms(image)
        first, second = x.split([4, 12], 1)
        flat = (torch.cat([second, -first], 1) + image).flatten(2).permute(1, 0, 2)[:, -1]
        self.cache[rows] = self.cache[rows] + flat
        turned = image.to(memory_format=torch.channels_last).half()
        return (
            *flat.topk(5),
            flat.round().topk(5).values,  # with ties
            functional.layer_norm(functional.layer_norm(flat, (1024,)), (1024,)),  # with means of 0
            *flat.max(0),
            self.cache.softmax(-1).cumsum(1),
            x[:, rows % 16, :, rows % 32].var(-1),
            functional.pad(x, (1, 2, 3, 0), "reflect").flip(2).roll(3, -1),
            functional.avg_pool2d(functional.interpolate(x, scale_factor=2), 3),
            (turned * turned).float().contiguous().masked_fill(image < 0, 2).tril(),
            torch.stack(flat.chunk(2)).gather(2, rows.expand(2, 8, 16)),
        )


def assorted() -> Model:
    calls = [(torch.randn(batch, 16, 32, 32), torch.randperm(64)[:16]) for batch in (3, 2, 4)]
    batch = {0: torch.export.Dim("batch", min=2, max=4)}
    return Model(Assorted().eval(), calls, dynamic_shapes=(batch, None), partitioners=[])


MODELS: dict[str, Callable[[], Model]] = {
    "minilm": minilm,
    "minilm-best": lambda: unguarded(minilm()),
    "minilm-dynamic": lambda: with_dynamic_length(minilm().module, 128, 30000),
    "minilm-quantized": minilm_quantized,
    "whisper": whisper,
    "whisper-best": lambda: unguarded(whisper()),
    "vit": vit,
    "vit-small": vit_small,
    "vit-small-best": lambda: unguarded(vit_small()),
    "smollm2-best": lambda: language_models.smollm2("custom"),
    "smollm2-tenth": lambda: language_models.smollm2("plain", 1),
    "smollm2-tenth-best": lambda: language_models.smollm2("custom", 1),
    "smollm2-tenth-int8": lambda: language_models.smollm2("int8", 1),
    "llama": lambda: llama(torch.float32),
    "llama-fp16": lambda: llama(torch.float16),
    "resnet": resnet,
    "tiny-bert": tiny_bert,
    "tiny-llama": language_models.tiny_llama,
    "assorted": assorted,
}


def export(model: Model, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, call in enumerate(model.calls if model.prompt is None else [(model.prompt,)]):
        for position, tensor in enumerate(call):
            np.save(folder / f"{number}-{position}.npy", tensor.contiguous().numpy())
    partial = folder / "model.partial"
    partial.write_bytes(lower(model))
    partial.rename(folder / "model.pte")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="+", choices=MODELS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    for name in arguments.names:
        torch.manual_seed(0)
        with torch.no_grad():
            export(MODELS[name](), arguments.folder / name)


if __name__ == "__main__":
    main()
