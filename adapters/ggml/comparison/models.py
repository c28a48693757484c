"""Writes a GGUF file: SmolLM2 from Hugging Face, or a few layers of a larger llama with random weights."""

import argparse
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import snapshot_download
from numpy.typing import NDArray

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
HEADS, KEY_HEADS, VOCABULARY = 32, 8, 128256
BLOCK = 256
Q4_K, Q6_K = gguf.GGMLQuantizationType.Q4_K, gguf.GGMLQuantizationType.Q6_K


@dataclass(frozen=True)
class Llama:
    width: int
    feed_forward: int
    layers: int
    # Enough that the weights are several times the size of a last-level cache.
    kept_layers: int


LLAMAS = {"llama-1b": Llama(2048, 8192, 16, 4), "llama-8b": Llama(4096, 14336, 32, 2)}


def convert_smollm2(datatype: str, path: Path) -> None:
    folder = snapshot_download(SMOLLM2, allow_patterns=["*.json", "*.txt", "model.safetensors"])
    converter = Path(os.environ["LLAMA_CPP"], "convert_hf_to_gguf.py")
    command = [sys.executable, str(converter), folder, "--outtype", datatype, "--outfile", str(path)]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        sys.exit(result.stdout)


def random_matrix(random: np.random.Generator, rows: int, columns: int, is_q6: bool) -> NDArray[np.uint8]:
    """Blocks of random levels, with scales that give the weights a mean near 0 and a deviation near 0.02."""
    blocks = random.integers(256, size=(rows, columns // BLOCK, 210 if is_q6 else 144), dtype=np.uint8)
    if is_q6:
        blocks[..., 192:208] = np.array([1, -1] * 8, np.int8).view(np.uint8)
        blocks[..., 208:] = np.array([0.001], np.float16).view(np.uint8)
    else:
        blocks[..., :4] = np.array([2**-8, 7.5 * 2**-8], np.float16).view(np.uint8)
        blocks[..., 4:16] = [0x01] * 8 + [0x11] * 4
    return blocks.reshape(rows, -1)


def write_layers(llama: Llama, path: Path) -> None:
    """In the datatypes of Q4_K_M. The vocabulary is cut as the layers are, so the output keeps its share of a token."""
    vocabulary = VOCABULARY * llama.kept_layers // llama.layers
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(llama.kept_layers)
    writer.add_context_length(131072)
    writer.add_embedding_length(llama.width)
    writer.add_feed_forward_length(llama.feed_forward)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KEY_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(500000)
    writer.add_vocab_size(vocabulary)
    writer.add_tokenizer_model("none")
    writer.add_bool("tensorcore.cut_down", True)
    random = np.random.default_rng(0)

    def add_matrix(name: str, rows: int, columns: int, is_q6: bool = False) -> None:
        matrix = random_matrix(random, rows, columns, is_q6)
        writer.add_tensor(f"{name}.weight", matrix, raw_dtype=Q6_K if is_q6 else Q4_K)

    def add_norm(name: str) -> None:
        writer.add_tensor(f"{name}.weight", np.ones(llama.width, np.float32))

    add_matrix("token_embd", vocabulary, llama.width, is_q6=True)
    add_norm("output_norm")
    key_width = llama.width // HEADS * KEY_HEADS
    for layer in range(llama.kept_layers):
        has_more_bits = layer % 2 == 0
        add_norm(f"blk.{layer}.attn_norm")
        add_matrix(f"blk.{layer}.attn_q", llama.width, llama.width)
        add_matrix(f"blk.{layer}.attn_k", key_width, llama.width)
        add_matrix(f"blk.{layer}.attn_v", key_width, llama.width, has_more_bits)
        add_matrix(f"blk.{layer}.attn_output", llama.width, llama.width)
        add_norm(f"blk.{layer}.ffn_norm")
        add_matrix(f"blk.{layer}.ffn_gate", llama.feed_forward, llama.width)
        add_matrix(f"blk.{layer}.ffn_up", llama.feed_forward, llama.width)
        add_matrix(f"blk.{layer}.ffn_down", llama.width, llama.feed_forward, has_more_bits)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=["smollm2", "smollm2-f32", *LLAMAS])
    parser.add_argument("path", type=Path)
    arguments = parser.parse_args()
    arguments.path.parent.mkdir(parents=True, exist_ok=True)
    # So that an interrupted run leaves no file that the next would take for whole.
    partial = arguments.path.with_suffix(".partial")
    if arguments.name in LLAMAS:
        write_layers(LLAMAS[arguments.name], partial)
    else:
        convert_smollm2("f32" if arguments.name == "smollm2-f32" else "q8_0", partial)
    partial.rename(arguments.path)


if __name__ == "__main__":
    main()
