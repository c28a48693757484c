"""Builds llama.cpp with tensorcore and without, and compares their speeds and their logits on a model."""

import argparse
import math
import os
import re
import subprocess
import sys
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

ADAPTER = Path(__file__).resolve().parents[1]
ROOT = ADAPTER.parents[1]
MODELS = ["smollm2", "smollm2-f32", "llama-1b", "llama-8b"]
# These two are measure.cpp's.
NO_SUCH_SETTING = 3
LOGIT_ROWS = 64


@dataclass(frozen=True)
class Setting:
    flash: str = "on"
    key: str = "f16"
    value: str = "f16"
    ubatch: str = "512"
    is_ours: bool = False

    def __str__(self) -> str:
        options = [("-fa", self.flash, "on"), ("-ctk", self.key, "f16"), ("-ctv", self.value, "f16")]
        options.append(("-ub", self.ubatch, "512"))
        return " ".join(f"{flag} {value}" for flag, value, usual in options if value != usual) or "default"


# The stock settings that are the fastest somewhere.
RIVALS = [Setting(), Setting("off"), Setting("off", "q8_0", "bf16"), Setting("off", "q8_0", "bf16", "64")]
SURVEY = [
    Setting(flash, key, value, ubatch)
    for flash, ubatches in [("on", ["512"]), ("off", ["32", "64", "512"])]
    for key, value in [("f16", "f16"), ("bf16", "bf16"), ("q8_0", "f16"), ("q8_0", "bf16"), ("q8_0", "q8_0")]
    for ubatch in ubatches
]


def output_of(*command: str | Path) -> str:
    """If the command fails, it has said why, and the script ends."""
    result = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if result.returncode != 0:
        sys.exit(1)
    return result.stdout.strip()


def find_model(name: str) -> Path:
    if name not in MODELS:
        return Path(name)
    path = ROOT / f"build/ggml/models/{name}.gguf"
    if not path.exists():
        print(f"Making {path}", file=sys.stderr)
        output_of(ADAPTER / "python", ADAPTER / "comparison/models.py", name, path)
    return path


@dataclass
class Runner:
    model: Path
    program: Path
    # The adapter is all in libggml-cpu, so one program and one libllama serve both sides.
    our_libraries: str
    served: int = 0
    fell_back: int = 0

    def run(self, setting: Setting, *arguments: object, is_needed: bool = True) -> bytes | None:
        """None if llama.cpp does not have the setting for this model, and it is not needed."""
        environment = dict(os.environ, TENSORCORE_GGML="report")
        folder = self.our_libraries if setting.is_ours else str(self.program.parent)
        environment["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [folder, os.environ.get("LD_LIBRARY_PATH")]))
        command = [self.program, self.model, setting.flash, setting.key, setting.value, setting.ubatch, *arguments]
        result = subprocess.run(list(map(str, command)), env=environment, capture_output=True)
        log = result.stderr.decode(errors="replace")
        if result.returncode == NO_SUCH_SETTING and not is_needed:
            return None
        if result.returncode != 0:
            sys.exit(f"{log}The run with the setting '{setting}' ended with the status {result.returncode}.")
        report = re.search(r"(\d+) calls served, (\d+) fell back", log)
        if (report is not None) != setting.is_ours:
            sys.exit(f"The program did not load the libraries in {folder}.")
        if report:
            self.served += int(report[1])
            self.fell_back += int(report[2])
        return result.stdout


def print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for *numbers, last in rows:
        print(*(cell.rjust(width) for cell, width in zip(numbers, widths, strict=False)), last, sep="  ")


def compare_speeds(runner: Runner, arguments: argparse.Namespace) -> None:
    same = Setting(key=arguments.cache, value=arguments.cache)
    ours = Setting(key=arguments.cache, value=arguments.cache, is_ours=True)
    rivals = {"none": [], "usual": RIVALS, "all": SURVEY}[arguments.rivals]
    settings = list(dict.fromkeys([ours, same, *rivals]))
    # Tokens a second, by the kind of work, the threads and the depth.
    rates: dict[tuple[str, int, int], dict[Setting, float]] = {}
    runs = [(depth, setting) for depth in arguments.depths for _ in range(arguments.rounds) for setting in settings]
    for number, (depth, setting) in enumerate(runs, 1):
        side = "tensorcore" if setting.is_ours else "stock"
        print(f"[{number}/{len(runs)}] depth {depth}, {side}, {setting}:", end=" ", file=sys.stderr, flush=True)
        speed = ("speed", depth, arguments.prompt, arguments.seconds, *arguments.threads)
        output = runner.run(setting, *speed, is_needed=setting in (ours, same))
        if output is None:
            print("not available", file=sys.stderr)
            continue
        lines = [[float(rate) for rate in line.split()] for line in output.splitlines()]
        print("; ".join(f"{prompt:.1f} and {generation:.1f}" for prompt, generation in lines), file=sys.stderr)
        for threads, line in zip(arguments.threads, lines, strict=True):
            for work, rate in zip(["prompt", "generation"], line, strict=True):
                cell = rates.setdefault((work, threads, depth), {})
                cell[setting] = max(rate, cell.get(setting, 0))

    rows = [["", "threads", "depth", "tensorcore", "stock", "gain", "best stock", "gain", "its setting"]]
    for (work, threads, depth), cell in sorted(rates.items(), key=lambda item: (item[0][0] != "prompt", item[0])):
        our_rate = cell.pop(ours)
        best = max(cell, key=cell.__getitem__)
        beside = [text for rate in (cell[same], cell[best]) for text in (f"{rate:.1f}", f"{our_rate / rate:.2f}")]
        rows.append([work, str(threads), str(depth), f"{our_rate:.1f}", *beside, str(best)])
    print(f"\nTokens a second of {runner.model.name}. The columns tensorcore and stock have the setting '{same}'.\n")
    print_table(rows)


def compare_logits(runner: Runner, arguments: argparse.Namespace) -> float:
    """Returns the largest difference between our logits and stock's."""

    def logits(setting: Setting) -> Sequence[float]:
        print(f"Logits of {'tensorcore' if setting.is_ours else 'stock'}, {setting}", file=sys.stderr)
        output = runner.run(setting, "logits", ROOT / "LICENSE-APACHE", arguments.tokens, max(arguments.threads))
        return array("f", output or b"")

    def choices(values: Sequence[float]) -> list[int]:
        width = len(values) // LOGIT_ROWS
        rows = (values[start : start + width] for start in range(0, len(values), width))
        return [row.index(max(row)) for row in rows]

    stock = logits(Setting(key=arguments.cache, value=arguments.cache))
    rows = [["largest", "root mean square", "same next token", "between stock and"]]
    largest = []
    for setting in [Setting(key=arguments.cache, value=arguments.cache, is_ours=True), Setting("off")]:
        other = logits(setting)
        spread = math.dist(stock, other) / math.sqrt(len(stock))
        # max would pass over a NaN.
        largest.append(spread if math.isnan(spread) else max(abs(a - b) for a, b in zip(stock, other, strict=True)))
        same = sum(a == b for a, b in zip(choices(stock), choices(other), strict=True))
        name = "tensorcore" if setting.is_ours else f"stock with {setting}"
        rows.append([f"{largest[-1]:.2g}", f"{spread:.2g}", f"{same} of {LOGIT_ROWS}", name])
    print(f"\nDifferences in the logits of the last of {arguments.tokens} tokens, which reach {max(stock):.3g}.\n")
    print_table(rows)
    return largest[0]


def parse_arguments() -> argparse.Namespace:
    def numbers(text: str) -> list[int]:
        return list(dict.fromkeys(int(part) for part in text.split(",") if part))

    parser = argparse.ArgumentParser("adapters/ggml/compare", description=__doc__)
    add = parser.add_argument
    add("model", nargs="?", default="smollm2", help=f"a GGUF file, or one of {', '.join(MODELS)}")
    add("--depths", type=numbers, default="0,2048,8192,16384", help="the tokens already in the cache (%(default)s)")
    add("--threads", type=numbers, default="1,2", help="the numbers of threads (%(default)s)")
    add("--cache", choices=["f16", "bf16", "q8_0", "f32"], default="f16", help="the cache's datatype (%(default)s)")
    add("--rivals", choices=["none", "usual", "all"], default="usual", help="other stock settings to try (%(default)s)")
    add("--prompt", type=int, default=128, help="the tokens of the timed prompt (%(default)s)")
    add("--seconds", type=float, default=0.25, help="how long to repeat each run, keeping the best (%(default)s)")
    add("--rounds", type=int, default=1, help="how often to go round the settings, keeping the best (%(default)s)")
    add("--tokens", type=int, default=1024, help="the length of the text for the logits, or 0 for none (%(default)s)")
    add("--tolerance", type=float, help="fail if a logit differs by more, or if any call falls back")
    arguments = parser.parse_args()
    if not arguments.threads or min(*arguments.threads, arguments.prompt, arguments.rounds) < 1:
        parser.error("--threads, --prompt and --rounds must be at least 1")
    if not all(0 <= depth <= 1 << 24 for depth in arguments.depths):
        parser.error(f"a depth must be from 0 to {1 << 24}")
    if arguments.tokens != 0 and not LOGIT_ROWS <= arguments.tokens <= 2000:
        parser.error(f"--tokens must be 0, or from {LOGIT_ROWS} to 2000")
    if arguments.model not in MODELS:
        if not Path(arguments.model).is_file():
            parser.error(f"{arguments.model} is not a file, nor one of {', '.join(MODELS)}")
        with open(arguments.model, "rb") as file:
            if file.read(4) != b"GGUF":
                parser.error(f"{arguments.model} is not a GGUF file")
    return arguments


def main() -> None:
    arguments = parse_arguments()
    model = find_model(arguments.model)
    stock = output_of(ADAPTER / "build", "stock", "measure")
    runner = Runner(model, Path(stock, "measure"), output_of(ADAPTER / "build", "ours", "ggml"))
    if arguments.depths:
        compare_speeds(runner, arguments)
    difference = compare_logits(runner, arguments) if arguments.tokens else 0
    print(f"\ntensorcore served {runner.served} calls, and {runner.fell_back} fell back to the stock kernel.")
    if arguments.tolerance is not None and not (difference <= arguments.tolerance and runner.fell_back == 0):
        sys.exit(f"The logits must differ by at most {arguments.tolerance}, and no call may fall back.")


if __name__ == "__main__":
    main()
