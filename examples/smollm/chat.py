"""Answers a prompt, by a language model that runs on tensorcore."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import host
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The conversation as the model was trained to see it.
SYSTEM = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
START, END = "<|im_start|>", "<|im_end|>"


def tokenize(tokenizer: Tokenizer, prompt: str) -> list[int]:
    conversation = f"{START}system\n{SYSTEM}{END}\n{START}user\n{prompt}{END}\n{START}assistant\n"
    return list(tokenizer.encode(conversation).ids)


def generate(folder: Path, prompt: Sequence[int], count: int, stop: int = -1) -> Iterator[tuple[int, float]]:
    """Each new token and its logit, as they come."""
    for line in host.run("generate", [folder, str(count), str(stop)], " ".join(map(str, prompt))):
        token, logit = line.split()
        yield int(token), float(logit)


def measure(folder: Path, prompt: Sequence[int], count: int) -> Iterator[str]:
    return host.run("measure", [folder, str(count)], " ".join(map(str, prompt)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="examples/smollm/run", description=__doc__)
    parser.add_argument("prompt", type=host.text)
    host.add_model_option(parser, MODEL)
    parser.add_argument("--tokens", type=int, default=256, metavar="COUNT", help="the most to add; 256 by default")
    parser.add_argument("--measure", action="store_true", help="add all those tokens, and print figures, not text")
    arguments = parser.parse_args()
    if not 0 < arguments.tokens < 2**31:
        parser.error(f"--tokens cannot be {arguments.tokens}")

    folder = arguments.model or host.download(MODEL)
    tokenizer = host.load_tokenizer(folder)
    stop = tokenizer.token_to_id(END)
    if stop is None:
        sys.exit(f"{folder / 'tokenizer.json'}: it has no token {END}, so it is not SmolLM2's")
    prompt = tokenize(tokenizer, arguments.prompt)
    if arguments.measure:
        sys.stdout.writelines(measure(folder, prompt, arguments.tokens))
        return
    # A character may take several tokens.
    stream = DecodeStream(skip_special_tokens=True)
    for token, _ in generate(folder, prompt, arguments.tokens, stop):
        print(stream.step(tokenizer, token) or "", end="", flush=True)
    print()


if __name__ == "__main__":
    main()
