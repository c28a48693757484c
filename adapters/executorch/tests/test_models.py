"""Small exported models, through `compare` and through ExecuTorch's Python bindings. ../test runs this."""

import os
import re
import subprocess
import sys
from pathlib import Path

import executorch
import numpy as np
import pytest

MODELS = Path(os.environ["MODELS"])
COMPARE = Path(__file__).parents[1] / "compare"
BERT, LLAMA = MODELS / "tiny-bert/model.pte", MODELS / "tiny-llama/model.pte"
PROMPT = MODELS / "tiny-llama/0-0.npy"


def compare(*words, status=0, **variables):
    command = [COMPARE, "--runs", "1", *map(str, words)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=False)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def inputs(name):
    return sorted((MODELS / name).glob("*.npy"))


def difference(report):
    return re.search("The largest difference is .*", report)[0]


def assert_served(report, *operators):
    for name in operators:
        rows = re.findall(rf"^llama::{name}\.out +(\d+) +(\d+) +(\d+) ", report, re.MULTILINE)
        assert len(rows) == 2, report
        assert all(int(served) > 0 and rest == ["0", "0"] for served, *rest in rows), report


@pytest.mark.parametrize(("name", "threads"), [("tiny-bert", 1), ("assorted", 2)])
def test_results_are_the_stock_ones(name, threads):
    tolerances = ("--tolerance", 1e-4, "--operator-tolerance", 1e-4)
    compare(MODELS / name / "model.pte", *inputs(name), "--threads", threads, *tolerances)


def test_a_tolerance_can_fail():
    assert "an output is past the tolerance" in compare(BERT, "--tolerance", 0, status=1)
    assert ".out is past the tolerance" in compare(BERT, "--operator-tolerance", 0, status=1)


@pytest.mark.parametrize("threads", [1, 2])
def test_language_model(threads):
    # A last bit can move a quantized activation by a whole step.
    tolerances = ("--tolerance", 0.05, "--operator-tolerance", 1e-4)
    report = compare(LLAMA, PROMPT, "--tokens", 8, "--threads", threads, *tolerances)
    assert "A prompt of 600 tokens, in 3 call(s)" in report
    assert "There is no stock" not in report
    assert_served(report, "custom_sdpa", "custom_quantized_sdpa", "update_cache")


def test_language_model_without_pytorch(tmp_path):
    (tmp_path / "python3").write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "$@"\n')
    (tmp_path / "python3").chmod(0o755)
    path = f"{tmp_path}:{os.environ['PATH']}"
    report = compare(LLAMA, "--prompt", 20, "--executorch", next(iter(executorch.__path__)), PATH=path)
    assert "There is no stock llama::custom_sdpa.out" in report
    assert_served(report, "custom_sdpa")


def test_a_full_cache_is_an_error():
    assert "cannot run the method" in compare(LLAMA, "--prompt", 640, "--tokens", 1, status=1)


def test_inputs_as_users_save_them(tmp_path):
    files = inputs("assorted")[:2]
    image, rows = map(np.load, files)
    model = MODELS / "assorted/model.pte"
    clean = difference(compare(model, *files))
    with (tmp_path / "image.npy").open("wb") as file:
        np.lib.format.write_array(file, np.asfortranarray(image.astype(">f8")), version=(2, 0))
    np.save(tmp_path / "rows.npy", rows.astype(np.int32))
    assert difference(compare(model, tmp_path / "image.npy", tmp_path / "rows.npy")) == clean
    np.savez_compressed(tmp_path / "both.npz", x=image, rows=rows)
    assert difference(compare(model, tmp_path / "both.npz")) == clean

    np.save(tmp_path / "rows.npy", rows + 0.5)
    assert re.search(r"rows.npy: it is float64 and holds \d+\.5, and the model takes Long", refusal(model, tmp_path))
    (tmp_path / "rows.npy").write_bytes(files[1].read_bytes()[:-8])
    assert "NumPy cannot read" in refusal(model, tmp_path)


def refusal(model, folder):
    return compare(model, folder / "image.npy", folder / "rows.npy", status=1)


def test_help_builds_nothing():
    assert "--prompt" in compare("--help", TENSORCORE_PREFIX="/nonexistent")


def test_install_serves_the_python_bindings():
    """Nothing else registers the attention that this model needs."""
    program = f"""
import ctypes, torch
from executorch.runtime import Runtime
runtime = Runtime.get()
assert "llama::custom_sdpa.out" not in runtime.operator_registry.operator_names
ctypes.CDLL({os.environ["PROGRAMS"] + "/libplugin.so"!r}).install()
method = runtime.load_program({str(LLAMA)!r}).load_method("forward")
logits, = method.execute([torch.tensor([[1, 2, 3]]), torch.tensor([0])])
assert logits.shape == (1, 256) and logits.isfinite().all()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
