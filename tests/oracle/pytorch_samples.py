"""Runs PyTorch's own samples and error samples (`op_db`) for the operators, and prints the counts and each difference.

A result agrees if `torch.testing.assert_close` takes it for PyTorch's. One that does not is explained only if it is
what the named rules of docs/porting.md make of the call.
"""

import argparse
import sys
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import torch
from applications import Application
from binding import DATATYPES, Failure
from differences import USES, Refusal, Rule
from expectations import expect
from operator_differential import judge
from torch.testing._internal.common_methods_invocations import op_db
from translations import TRANSLATIONS, Inexpressible

# What PyTorch refuses and we take, by the start of its message, where the model has no cause to apply a rule.
_TAKEN = {
    "unsupported operation": Rule.INPUTS_READ_FIRST,
    "the written-to tensor refer to": Rule.INPUTS_READ_FIRST,
    "Expected out tensor to have dtype": Rule.OUTPUT_CAST,
    "'weight' must be 2-D": Rule.OPERANDS_BROADCAST,
    "source tensor shape must match": Rule.OPERANDS_BROADCAST,
}


@dataclass
class Report:
    counts: Counter[str] = field(default_factory=Counter)
    # By PyTorch's name and the reason.
    inexpressible: Counter[tuple[str, str]] = field(default_factory=Counter)
    explained: Counter[tuple[str, str]] = field(default_factory=Counter)
    unexplained: list[str] = field(default_factory=list)

    def add_difference(self, name: str, rules: Iterable[Rule], what: str) -> None:
        if reason := ", ".join(sorted(rules)):
            self.explained[name, reason] += 1
        else:
            self.unexplained.append(f"{name}: {what}")


def _rules_behind(application: Application, outcome: list[torch.Tensor] | Failure) -> set[Rule]:
    """Empty unless the model applies some rule, and then arrives at this outcome."""
    before = USES.copy()
    try:
        expected = expect(application)
        assert not isinstance(outcome, Failure)
        judge(application, expected, outcome)
        Rule.LAST_BITS.applies(expected[0].exact)
    except Refusal:
        if not isinstance(outcome, Failure):
            return set()
    except AssertionError:
        return set()
    return set(USES - before)


def _try_sample(report: Report, info: Any, sample: Any) -> None:
    translation = TRANSLATIONS[info.name](sample.input, *sample.args, **sample.kwargs)
    if any(each.dtype not in DATATYPES for each in translation.application.given):
        raise Inexpressible("there is no complex32")
    outcome: list[torch.Tensor] | Failure
    try:
        theirs = info.op(sample.input, *sample.args, **sample.kwargs)
    except RuntimeError:
        raise Inexpressible("PyTorch refuses its own sample") from None
    try:
        outcome = translation.application.results()
        ours = translation.finish(*outcome)
        torch.testing.assert_close(ours, tuple(theirs) if isinstance(theirs, tuple) else theirs, equal_nan=True)
    except (AssertionError, Failure) as difference:
        outcome = difference if isinstance(difference, Failure) else outcome
        what = f"{' '.join(str(difference).split())}\n    {translation.application}"
        report.add_difference(info.name, _rules_behind(translation.application, outcome), what)
    else:
        report.counts["samples that agree"] += 1


def _try_error(report: Report, info: Any, error: Any) -> None:
    sample, options = error.sample_input, dict(error.sample_input.kwargs)
    out = options.get("out") if info.name == "arange" else options.pop("out", None)
    application = TRANSLATIONS[info.name](sample.input, *sample.args, **options).application
    try:
        application.dtype = application.dtype if out is None else out.dtype
        outcome = application.results()
        rules = _rules_behind(application, outcome)
        if out is not None:
            application.on_arrays([out])
            assert torch.equal(out, outcome[0]), f"{application}: an output that overlaps gets other values"
    except Failure:
        report.counts["error samples that are refused"] += 1
    else:
        rules = {rule for start, rule in _TAKEN.items() if error.error_regex.startswith(start)} or rules
        if application.type == "binary" and application.params:
            rules = {Rule.SCALAR_OPERANDS}
        report.add_difference(f"{info.name}, errors", rules, f"no refusal for '{error.error_regex}'\n    {application}")


def _trials(dtypes: Iterable[torch.dtype], is_long: bool) -> Iterator[tuple[Any, Any, Any]]:
    for info in op_db:
        if info.name not in TRANSLATIONS:
            continue
        for dtype in (each for each in dtypes if each in info.supported_dtypes("cpu")):
            samples = info.reference_inputs if is_long else info.sample_inputs
            yield from ((_try_sample, info, sample) for sample in samples("cpu", dtype))
        if info.error_inputs_func:
            yield from ((_try_error, info, error) for error in info.error_inputs("cpu"))


def run(dtypes: Iterable[torch.dtype] = tuple(DATATYPES), is_long: bool = False) -> Report:
    report = Report()
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        for attempt, info, sample in _trials(dtypes, is_long):
            report.counts["samples" if attempt is _try_sample else "error samples"] += 1
            try:
                attempt(report, info, sample)
            except Inexpressible as reason:
                report.inexpressible[info.name + ", errors" * (attempt is _try_error), str(reason)] += 1
    return report


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", action="store_true", help="also the reference inputs, with their extreme values")
    torch.set_num_threads(1)
    report = run(is_long=parser.parse_args().long)
    for title, counts in (("With no counterpart", report.inexpressible), ("Explained differences", report.explained)):
        print(f"{title}: {counts.total()}")
        for (name, reason), count in sorted(counts.items()):
            print(f"{count:7}  {name}: {reason}")
    print(f"Unexplained differences: {len(report.unexplained)}", *report.unexplained, sep="\n")
    print(*(f"{count} {name}" for name, count in report.counts.items()), sep=", ")
    sys.exit(bool(report.unexplained))


if __name__ == "__main__":
    main()
