"""Prints the cosine similarity of each pair of sentences, by a model that runs on tensorcore."""

import argparse
import json
import math
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import host

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
MAX_TOKENS = 256  # where the model's publishers cut a sentence
BATCH_SIZE = 8


def tokenize(folder: Path, sentences: Sequence[str]) -> list[list[int]]:
    tokenizer = host.load_tokenizer(folder)
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    encodings = tokenizer.encode_batch(list(sentences))
    for number, encoding in enumerate(encodings, 1):
        if encoding.overflowing:
            print(f"minilm: sentence {number} is cut to {MAX_TOKENS} tokens", file=sys.stderr)
    return [encoding.ids for encoding in encodings]


def ask(folder: Path, requests: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
    """The host's replies, which all come from one runtime. main.cpp describes both."""
    lines = "".join(json.dumps(request) + "\n" for request in requests)
    return [json.loads(line) for line in host.run("similarity", [folder], lines)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="examples/minilm/run", description=__doc__)
    parser.add_argument("sentences", nargs="+", type=host.text, metavar="sentence")
    host.add_model_option(parser, MODEL)
    parser.add_argument("--plan", type=Path, metavar="FILE", help="write the memory plan here, as SVG")
    arguments = parser.parse_args()

    folder = arguments.model or host.download(MODEL)
    tokens = tokenize(folder, arguments.sentences)
    batches = [tokens[start : start + BATCH_SIZE] for start in range(0, len(tokens), BATCH_SIZE)]
    replies = ask(folder, [{"tokens": batch, "plan": bool(arguments.plan)} for batch in batches])
    values = [value for reply in replies for value in reply["embeddings"]]
    width = len(values) // len(tokens)
    embeddings = [values[start : start + width] for start in range(0, len(values), width)]

    for text, a in zip(arguments.sentences, embeddings, strict=True):
        similarities = (math.fsum(x * y for x, y in zip(a, b, strict=True)) for b in embeddings)
        print(*(f"{similarity:6.3f}" for similarity in similarities), "", " ".join(text.split()))
    if arguments.plan:
        try:
            arguments.plan.write_text(replies[-1]["plan"], encoding="utf-8")
        except OSError as error:
            sys.exit(f"minilm: {error}")


if __name__ == "__main__":
    main()
