"""Runs seeded random sequences of calls in the library and in PyTorch, comparing everything after each.

A difference ends the run, and prints a short program that reproduces it.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

import torch
from binding import NULL, CData, ffi, lib, tc
from differences import USES
from sequences import Call, Caller
from twins import Twins, UnknownName

SEQUENCE_LENGTH = 100


class Difference(AssertionError):
    pass


@contextmanager
def fresh_twins() -> Iterator[Twins]:
    twins = Twins()

    def count_warning(_context: CData, level: int, _message: CData) -> None:
        twins.warnings_logged += level == lib.tc_log_level_warning

    callback = ffi.callback("tc_log_fn", count_warning)
    tc.set_log_callback(callback, NULL)
    try:
        with torch.inference_mode():
            yield twins
    finally:
        tc.set_log_callback(NULL, NULL)


def replay(calls: Iterable[Call]) -> None:
    with fresh_twins() as twins:
        for function, *arguments in calls:
            function(twins, *arguments)


def _failure_of(calls: Sequence[Call]) -> Exception | None:
    try:
        replay(calls)
    except UnknownName:
        return None
    except Exception as failure:
        return failure
    return None


def shrink(calls: list[Call]) -> list[Call]:
    """Drops calls for as long as the rest still fail."""
    while True:
        length = len(calls)
        for index in reversed(range(length - 1)):
            if _failure_of(shorter := calls[:index] + calls[index + 1 :]):
                calls = shorter
        if len(calls) == length:
            return calls


def _program(calls: Sequence[Call]) -> str:
    lines = [f"    ({function.__module__}.{function.__name__}, {repr(rest)[1:-1]})," for function, *rest in calls]
    imports = ["from math import inf, nan", "import differential, layout_calls, operator_calls, torch"]
    return "\n".join([*imports, "differential.replay([", *lines, "])"])


def run(seeds: Iterable[int]) -> tuple[Counter[str], Counter[str]]:
    """How many calls of each function were made, and how many of them were refused."""
    made, refused = Counter[str](), Counter[str]()
    for seed in seeds:
        calls = []
        try:
            with fresh_twins() as twins:
                for function, *arguments in islice(Caller(twins, seed), SEQUENCE_LENGTH):
                    calls.append((function, *arguments))
                    before = twins.num_refused
                    function(twins, *arguments)
                    made[function.__name__] += 1
                    refused[function.__name__] += twins.num_refused - before
        except Exception as failure:
            calls = shrink(calls)
            raise Difference(f"seed {seed}: {_failure_of(calls) or failure!r}\n{_program(calls)}") from failure
    return made, refused


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0, help=f"the first; each makes {SEQUENCE_LENGTH} calls")
    options = parser.parse_args()
    torch.set_num_threads(1)
    try:
        made, refused = run(range(options.seed, options.seed + -(-options.calls // SEQUENCE_LENGTH)))
    except Difference as difference:
        sys.exit(str(difference))
    for name, count in sorted(made.items()):
        print(f"{name:24}{count:9} calls{refused[name]:9} refused")
    for rule, count in sorted(USES.items()):
        print(f"{rule:24}{count:9} uses")
    print(f"{made.total()} calls, {refused.total()} of them refused, and no unexplained difference")


if __name__ == "__main__":
    main()
