"""What the models' scripts share: the download, the tokenizer, and running a C++ program."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

PROGRAMS = Path(__file__).resolve().parents[2] / "build/examples"


def text(argument: str) -> str:
    """Raises ValueError for bytes that are not UTF-8."""
    return argument.encode().decode()


def add_model_option(parser: argparse.ArgumentParser, model: str) -> None:
    parser.add_argument("--model", type=Path, metavar="FOLDER", help=f"a copy of {model}; by default it is downloaded")


def download(model: str) -> Path:
    try:
        return Path(snapshot_download(model, allow_patterns=["config.json", "model.safetensors", "tokenizer.json"]))
    except Exception as error:
        sys.exit(f"cannot download {model}; --model takes a folder instead. {error}")


def load_tokenizer(folder: Path) -> Tokenizer:
    path = folder / "tokenizer.json"
    try:
        return Tokenizer.from_file(str(path))
    except Exception as error:  # the library raises nothing narrower
        sys.exit(f"{path}: it is missing, truncated or damaged: {error}")


def run(program: str, arguments: list[str | Path], given: str) -> Iterator[str]:
    """The program's lines of output, as they come. If it fails, it has said why, and the script ends."""
    # Through a file, since a pipe would fill while the program waits for its output to be read.
    with tempfile.TemporaryFile() as file:
        file.write(given.encode())
        file.seek(0)
        command = [PROGRAMS / program, *arguments]
        with subprocess.Popen(command, stdin=file, stdout=subprocess.PIPE, encoding="utf-8") as process:
            yield from process.stdout or ()
    if process.returncode != 0:
        sys.exit(1 if process.returncode > 0 else f"{program} died of signal {-process.returncode}")
