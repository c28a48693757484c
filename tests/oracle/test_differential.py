"""The quick form of the differential test, and the checks that it can fail."""

import re

import differential
import layout_calls
import operator_calls
import pytest
import reference
import torch
from binding import ROOT, lib
from differences import OF_OPERATOR_TYPES, USES, Rule

PORTING = (ROOT / "docs/porting.md").read_text()


def test_random_sequences_agree_with_pytorch():
    USES.clear()
    made, refused = differential.run(range(300))
    assert 0.25 < refused.total() / made.total() < 0.4
    assert all(refused[name] < 0.8 * count for name, count in made.items())
    # The first three need values so rare that only the long form is sure to meet them. The last is Adam's.
    elsewhere = {Rule.INNER_OVERFLOW, Rule.ACTIVATION_LIMITS, Rule.BOOL_BYTES, Rule.HALF_SQUARES}
    assert set(Rule) - set(USES) <= {*elsewhere, *OF_OPERATOR_TYPES}


def test_the_docs_list_exactly_the_rules():
    section = PORTING.split("## Where we differ from PyTorch")[1]
    assert re.findall(r"^\| `([a-z0-9-]+)` \|", section, flags=re.M) == list(Rule)


def test_the_docs_name_only_what_the_header_has():
    header = set(re.findall(r"\w+", (ROOT / "include/tensorcore.h").read_text()))
    assert set(re.findall(r"\b(?:tc|TC)_\w+", PORTING)) <= header


def test_a_wrong_value_is_found_and_its_program_is_short_and_fails_too(monkeypatch):
    monkeypatch.setitem(reference.BINARY, "multiply", torch.add)
    with pytest.raises(differential.Difference, match="multiply") as difference:
        differential.run(range(100))
    program = str(difference.value).split("\n", 1)[1]
    assert program.count("_calls.") <= 10
    with pytest.raises(AssertionError, match="multiply"):
        exec(program)


@pytest.mark.parametrize("damage", ["layout", "bytes"])
def test_a_failure_that_changes_something_is_found(monkeypatch, damage):
    def fail_late(_source, output, *_):
        if damage == "layout":
            lib.tc_resize(output, 1, [1], 0)
        else:
            lib.tc_fill(output, lib.tc_scalar_int(77), 0, differential.NULL)
        return lib.tc_status_invalid_parameter

    monkeypatch.setattr(lib, "tc_copy", fail_late)
    tensors = [(layout_calls.create, name, torch.int32, (size,), "default", 0) for name, size in (("a", 2), ("b", 3))]
    with pytest.raises(AssertionError, match=damage):
        differential.replay([*tensors, (operator_calls.copy, "a", "b")])
