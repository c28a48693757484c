"""Runs a .pte on the stock kernels and on tensorcore's, and prints the time and the difference by operator.

The inputs are the tensors of one call, or of several calls in turn. Without them, floats are random and integers are
0 or 1, at the largest shapes. With --prompt or --tokens the model is a language model, and the one input is the tokens
of its prompt. Without a model, MiniLM is exported, which needs PyTorch.

A difference is a share of the result's largest magnitude. An operator's is between its two kernels on the same
arguments.
"""

import argparse
import ctypes
import importlib.util
import math
import mmap
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

ADAPTER = Path(__file__).resolve().parents[1]


class GivenArray(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("datatype", ctypes.c_char_p),
        ("rank", ctypes.c_size_t),
        ("dims", ctypes.POINTER(ctypes.c_int64)),
        ("numbers", ctypes.POINTER(ctypes.c_longdouble)),
    )


class Options(ctypes.Structure):
    _fields_ = (
        ("model", ctypes.c_char_p),
        ("method", ctypes.c_char_p),
        ("data_files", ctypes.POINTER(ctypes.c_char_p)),
        ("num_data_files", ctypes.c_size_t),
        ("arrays", ctypes.POINTER(GivenArray)),
        ("num_arrays", ctypes.c_size_t),
        ("threads", ctypes.c_size_t),
        ("runs", ctypes.c_size_t),  # or 0, to choose
        ("prompt", ctypes.c_size_t),  # or 0, to choose
        ("tokens", ctypes.c_size_t),
        ("generates", ctypes.c_bool),
        ("checks_operators", ctypes.c_bool),
        ("tolerance", ctypes.c_double),
        ("operator_tolerance", ctypes.c_double),
    )


def between(least: float, greatest: float, kind: Callable[[str], float] = int) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not least <= kind(text) <= greatest:
            raise argparse.ArgumentTypeError(f"{text} is not from {least} to {greatest}")
        return kind(text)

    return number


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("compare", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add = parser.add_argument
    share: dict[str, Any] = {"type": between(0, math.inf, float), "default": math.inf, "metavar": "X"}
    add("files", nargs="*", type=Path, metavar="FILE", help="the .pte, its .ptd files, and inputs as .npy or .npz")
    add("--method", default="forward", metavar="NAME", help="the method to run; forward by default")
    add("--threads", type=between(1, 255), default=1, metavar="N", help="the size of ExecuTorch's pool; 1 by default")
    add("--runs", type=between(1, 10**6), default=0, metavar="N", help="by default from 3 to 200, for about 5 seconds")
    add("--prompt", type=between(1, 2**24), metavar="N", help="repeat or cut the prompt to N tokens, or make them up")
    add("--tokens", type=between(0, 2**24), metavar="N", help="generate N tokens after the prompt; 32 by default")
    add("--tolerance", help="fail if an output differs by more than X", **share)
    add("--operator-tolerance", help="fail if an operator differs by more than X", **share)
    add("--skip-operators", action="store_true", help="save the run that finds each operator's difference")
    add("--load", action="append", default=[], metavar="FILE", help="a library that registers kernels or a backend")
    add("--executorch", type=Path, metavar="FOLDER", help="ExecuTorch's Python package; by default that of python3")
    arguments = parser.parse_intermixed_args()

    arguments.inputs = [path for path in arguments.files if path.suffix in (".npy", ".npz")]
    arguments.data_files = [path for path in arguments.files if path.suffix == ".ptd"]
    arguments.models = [path for path in arguments.files if path not in arguments.inputs + arguments.data_files]
    for path in arguments.files:
        if not path.is_file() or path.stat().st_size == 0:
            parser.error(f"{path} is {'empty' if path.is_file() else 'not a file'}")
    if len(arguments.models) > 1:
        parser.error(f"there is a second model, {arguments.models[1]}")
    if arguments.files and not arguments.models:
        parser.error("there is no model among the files")
    if arguments.skip_operators and arguments.operator_tolerance != math.inf:
        parser.error("--operator-tolerance needs the run that --skip-operators saves")
    return arguments


def script(name: str, *words: str, **variables: str) -> Path:
    """Runs one of the adapter's scripts, each of which prints a path."""
    done = subprocess.run([ADAPTER / name, *words], env=os.environ | variables, stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        sys.exit(f"compare: {ADAPTER / name} has failed")
    return Path(os.fsdecode(done.stdout.rstrip(b"\n")))


def find_package(name: str) -> Path | None:
    """Without importing it."""
    spec = importlib.util.find_spec(name)
    return next(map(Path, spec.submodule_search_locations or ()), None) if spec else None


def find_executorch(given: Path | None) -> Path:
    package = given or find_package("executorch") or script("environment", "--runtime") / "executorch"
    if not any(package.glob("lib/libexecutorch.*")):
        sys.exit(f"compare: {package} has no lib/libexecutorch.*; name site-packages/executorch, of 1.5 or later")
    # NumPy and PyTorch may lie beside it.
    sys.path.append(str(package.resolve().parent))
    return package.resolve()


def read_arrays(path: Path) -> Iterator[GivenArray]:
    try:
        import numpy as np
    except ImportError:
        sys.exit(f"compare: reading {path} needs NumPy in python3")

    try:
        loaded = np.load(path)
        named = {str(path): loaded} if isinstance(loaded, np.ndarray) else {f"{path}[{k}]": loaded[k] for k in loaded}
    except Exception as error:  # NumPy lets through whatever its parsers raise.
        sys.exit(f"compare: NumPy cannot read {path}: {error}")
    for name, array in named.items():
        # This is how ml_dtypes saves bf16.
        array = np.asarray(array).view(np.uint16) if np.asarray(array).dtype == "V2" else np.asarray(array)
        if array.dtype.kind not in "biufc":
            sys.exit(f"compare: {name} holds {array.dtype}, and not numbers")
        numbers = np.ascontiguousarray(array, np.clongdouble if array.dtype.kind == "c" else np.longdouble)
        pointer = (ctypes.c_longdouble * (numbers.nbytes // ctypes.sizeof(ctypes.c_longdouble))).from_buffer(numbers)
        dims = c_array(ctypes.c_int64, list(array.shape))
        yield GivenArray(os.fsencode(name), array.dtype.name.encode(), array.ndim, dims, pointer)


def c_array(element: Any, items: list[Any]) -> Any:
    return (element * len(items))(*items)


def mentions_language_model_kernels(model: Path) -> bool:
    with model.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return data.find(b"llama::") >= 0


def load_libraries(comparison: Path, executorch: Path, model: Path, others: list[str]) -> ctypes.CDLL:
    # The wheel has its language-model kernels only in a library that needs PyTorch. Without it, ours run on both sides.
    torch = find_package("torch") if mentions_language_model_kernels(model) else None
    if torch:
        # First, since it may bring a newer C++ library than the system's.
        ctypes.CDLL(str((torch / "lib/libtorch_cpu.so").resolve()))
    library = ctypes.CDLL(str(comparison), ctypes.RTLD_GLOBAL)
    for name in others:
        ctypes.CDLL(name, ctypes.RTLD_GLOBAL)
    # ExecuTorch aborts when a kernel is registered twice.
    if torch and not library.tensorcore_has_stock_attention():
        try:
            ctypes.CDLL(str(executorch / "extension/llm/custom_ops/libcustom_ops_aot_lib.so"))
        except OSError as error:
            print(f"compare: cannot load ExecuTorch's language-model kernels: {error}", file=sys.stderr)
    return library


def main() -> int:
    arguments = parse()
    # Python would hold an interrupt back until the comparison has ended.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    executorch = find_executorch(arguments.executorch)
    if not arguments.models:
        folder = script("export", "minilm")
        arguments.models, arguments.inputs = [folder / "model.pte"], sorted(folder.glob("*.npy"))
    arrays = [array for path in arguments.inputs for array in read_arrays(path)]

    programs = script("build", "comparison", EXECUTORCH_PACKAGE=str(executorch))
    try:
        library = load_libraries(programs / "libcomparison.so", executorch, arguments.models[0], arguments.load)
    except OSError as error:
        sys.exit(f"compare: {error}")

    options = Options(
        model=bytes(arguments.models[0]),
        method=os.fsencode(arguments.method),
        data_files=c_array(ctypes.c_char_p, [bytes(path) for path in arguments.data_files]),
        num_data_files=len(arguments.data_files),
        arrays=c_array(GivenArray, arrays),
        num_arrays=len(arrays),
        threads=arguments.threads,
        runs=arguments.runs,
        prompt=arguments.prompt or 0,
        tokens=32 if arguments.tokens is None else arguments.tokens,
        generates=arguments.prompt is not None or arguments.tokens is not None,
        checks_operators=not arguments.skip_operators,
        tolerance=arguments.tolerance,
        operator_tolerance=arguments.operator_tolerance,
    )
    return int(library.tensorcore_compare(ctypes.byref(options)))


if __name__ == "__main__":
    sys.exit(main())
