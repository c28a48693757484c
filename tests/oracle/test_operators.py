"""Every operator on every datatype and pair of datatypes: the status, the result's datatype, strides and values."""

from itertools import product

import pytest
import reference
import torch
from binding import DATATYPES, DTYPES, NULL, Failure, Tensor, ffi, scalar, tc
from closeness import assert_values
from differences import Refusal, pytorch
from operator_calls import BINARY_OPS, UNARY_OPS
from samples import SCALARS, pool

PAIRS = list(product(DATATYPES, DATATYPES))
# Narrower than any other datatype of its category, so it takes just the results of that category or a lower one.
LOWEST = (torch.bool, torch.int8, torch.float16)


def transposed(dtype):
    return pool(dtype)[: 19 * 21].view(19, 21).t()


def failure_of(call, output):
    try:
        call(output)
    except Failure as failure:
        return failure.status
    return None


def assert_agrees(op, operands, expect, call):
    """`call(output)` does what `expect()` does in PyTorch."""
    context = f"{op} of {[(each.dtype, each.dim()) if torch.is_tensor(each) else each for each in operands]}"
    try:
        result = expect()
    except Refusal as refusal:
        output = Tensor.empty(torch.complex128)
        assert failure_of(call, output) in refusal.statuses, f"{context}: {refusal}"
        assert output.layout() == ((0,), (1,), 0)
        return
    # An output hides the result's datatype. The widest one shows how the values were rounded, and
    # the refusal of the next lower category shows their own.
    for dtype in (result.dtype, torch.complex128):
        output = Tensor.empty(dtype)
        call(output)
        actual = output.read()
        assert (actual.shape, actual.stride()) == (result.shape, result.stride()), context
        assert_values(op, operands, result, actual)
    if result.is_floating_point() or result.is_complex():
        assert torch.equal(actual.nan_to_num(), reference.cast(actual, result.dtype).to(actual.dtype).nan_to_num())
    for dtype in [each for each in LOWEST if not torch.can_cast(result.dtype, each)][-1:]:
        assert failure_of(call, Tensor.empty(dtype)) == "invalid_parameter", context


def check_unary(op, params, x):
    arguments = (UNARY_OPS[op], len(params), [scalar(param) for param in params], Tensor.wrap(x))
    assert_agrees(op, [x], lambda: reference.unary(op, params, x), lambda out: tc.unary(*arguments, out, 0, NULL))


def check_binary(op, a, b):
    function, operand = (tc.binary, Tensor.wrap(b)) if torch.is_tensor(b) else (tc.binary_scalar, scalar(b))
    arguments = (BINARY_OPS[op], Tensor.wrap(a), operand)
    assert_agrees(op, [a, b], lambda: reference.binary(op, a, b), lambda out: function(*arguments, out, 0, NULL))


def check_clamp_of_integers(params, x):
    """With a float bound, the output's datatype is the one that it works in."""
    arguments = (UNARY_OPS["clamp"], 2, [scalar(param) for param in params], Tensor.wrap(x))
    for dtype in (x.dtype, torch.float16, torch.float32, torch.complex128):
        output = Tensor.empty(dtype)
        failure = failure_of(lambda out: tc.unary(*arguments, out, 0, NULL), output)
        try:
            result = reference.unary("clamp", params, x, dtype)
        except Refusal as refusal:
            assert failure in refusal.statuses
        else:
            assert not failure
            assert_values("clamp", [x], result, output.read())


def test_the_reference_has_every_operator():
    assert {*reference.UNARY, "convert"} == set(UNARY_OPS)
    assert set(reference.BINARY) == set(BINARY_OPS)


def test_the_promotion_table_and_element_sizes():
    datatype, size = ffi.new("tc_datatype*"), ffi.new("size_t*")
    for a, b in PAIRS:
        tc.get_element_size(DATATYPES[a], size)
        assert size[0] == a.itemsize
        try:
            with pytorch():
                expected = torch.promote_types(a, b)
        except Refusal:
            with pytest.raises(Failure, match="unsupported_parameter"):
                tc.promote_datatypes(DATATYPES[a], DATATYPES[b], datatype)
        else:
            tc.promote_datatypes(DATATYPES[a], DATATYPES[b], datatype)
            assert DTYPES[datatype[0]] == expected


@pytest.mark.parametrize("op", reference.UNARY)
def test_unary(op):
    choices = {
        0: [()],
        1: [(value,) for value in SCALARS],
        2: [(-1, 2), (5, 1), *((0, value) for value in SCALARS), *((value, 100) for value in SCALARS)],
    }
    for dtype, params in product(DATATYPES, choices[reference.NUM_PARAMS.get(op, 0)]):
        if op == "clamp" and reference.is_integer(dtype):
            check_clamp_of_integers(params, transposed(dtype))
        else:
            check_unary(op, params, transposed(dtype) if params else pool(dtype).view(64, 64).t())
    for dtype in DATATYPES:
        check_unary(op, (1,) * reference.NUM_PARAMS.get(op, 0), pool(dtype)[3])


@pytest.mark.parametrize("op", reference.BINARY)
def test_binary(op):
    for a, b in PAIRS:
        check_binary(op, transposed(a), pool(b, 1)[: 21 * 19].view(21, 19))


@pytest.mark.parametrize("op", reference.BINARY)
def test_binary_without_dims(op):
    for index, (a, b) in enumerate(PAIRS):
        check_binary(op, transposed(a), pool(b, 1)[index])
        check_binary(op, pool(a, 1)[index], transposed(b))
        check_binary(op, pool(a)[index], pool(b, 1)[index])


@pytest.mark.parametrize("op", reference.BINARY)
def test_binary_scalar(op):
    for dtype, value in product(DATATYPES, SCALARS):
        check_binary(op, transposed(dtype), value)


def test_casts():
    for source, target in PAIRS:
        x = pool(source).view(64, 64).t()
        copied, converted = Tensor.empty(target, x.shape), Tensor.empty(target)
        tc.copy(Tensor.wrap(x), copied, 0, NULL)
        tc.unary(UNARY_OPS["convert"], 0, NULL, Tensor.wrap(x), converted, 0, NULL)
        assert converted.layout()[1] == torch.empty_like(x, dtype=target).stride()
        assert_values("convert", [x], x, copied.read())
        assert_values("convert", [x], x, converted.read())


def test_fills():
    for dtype, value in product(DATATYPES, SCALARS):
        tensor = Tensor.empty(dtype, [3])
        try:
            expected = reference.fill_value(value, dtype)
        except Refusal:
            with pytest.raises(Failure, match="invalid_parameter"):
                tc.fill(tensor, scalar(value), 0, NULL)
        else:
            tc.fill(tensor, scalar(value), 0, NULL)
            assert_values("convert", [value], expected, tensor.read())
