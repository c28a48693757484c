"""Formats, density and views, exhaustively over small layouts, against PyTorch."""

from functools import partial
from itertools import permutations, product

import pytest
import torch
from binding import DATATYPES, Failure, ffi, new_layout, new_shape, tc, torch_layout, unpack_layout
from differences import Refusal, Rule, pytorch
from layout_calls import FORMATS, TORCH_FORMATS, VIEWS

BASE = torch.empty(1000)
EDGES = (-(2**63), -4, -3, -1, 0, 1, 3, 4, 2**63 - 1)


def layouts(rank, dims=(0, 1, 2, 3), strides=(0, 1, 2, 3, 6)):
    for shape, stride in product(product(dims, repeat=rank), product(strides, repeat=rank)):
        yield BASE.as_strided(shape, stride, 5)


def assert_same_layout(expect, function, *arguments):
    result = ffi.new("tc_layout*")
    try:
        with pytorch():
            expected = torch_layout(expect())
    except Refusal as refusal:
        with pytest.raises(Failure, match="|".join(refusal.statuses)):
            function(*arguments, result)
    else:
        function(*arguments, result)
        assert unpack_layout(result) == expected, arguments[1:]


def assert_same_view(tensor, kind, *arguments):
    in_c = (len(arguments[0]), arguments[0]) if isinstance(arguments[0], tuple) else arguments
    layout = new_layout(*torch_layout(tensor))
    assert_same_layout(lambda: VIEWS[kind](tensor, *arguments), getattr(tc, f"layout_{kind}"), layout, *in_c)


@pytest.mark.parametrize("name", ["contiguous", "channels_last", "channels_last_3d"])
def test_formats(name):
    memory_format, result = TORCH_FORMATS[name], ffi.new("bool*")
    for dims in (dims for rank in (0, 3, 4, 5) for dims in product((0, 1, 2), repeat=rank)):
        tensor = torch.empty(dims)
        expect = partial(torch.empty_like, tensor, memory_format=memory_format)
        assert_same_layout(expect, tc.layout_from_format, new_shape(dims), FORMATS[name])
        rank = len(dims)
        for view in (tensor, tensor.permute(0, -1, *range(1, rank - 1)), tensor.mT) if rank else (tensor,):
            tc.layout_is_contiguous(new_layout(*torch_layout(view)), FORMATS[name], result)
            assert result[0] == view.is_contiguous(memory_format=memory_format), torch_layout(view)


def test_contiguity_density_and_storage_size():
    contiguous, dense, size = ffi.new("bool*"), ffi.new("bool*"), ffi.new("size_t*")
    for tensor in (each for rank in range(4) for each in layouts(rank)):
        dims, strides, offset = torch_layout(tensor)
        layout = new_layout(dims, strides, offset)
        tc.layout_is_contiguous(layout, FORMATS["contiguous"], contiguous)
        tc.layout_is_dense(layout, dense)
        tc.layout_storage_size(layout, DATATYPES[torch.float32], size)
        needed = torch.empty(0).set_(torch.UntypedStorage(0), offset, dims, strides).untyped_storage().nbytes()
        expected = tensor.is_contiguous(), torch.ops.aten.is_non_overlapping_and_dense(tensor), needed
        assert (contiguous[0], dense[0], size[0]) == expected, (dims, strides)


def test_permute_slice_and_select():
    for tensor in (BASE[0], BASE[:0].view(0, 3), BASE.as_strided((3, 4), (2, 7), 5)):
        for axes in (*permutations(range(-3, 3), 2), (), (0,), (0, 1, 2)):
            assert_same_view(tensor, "permute", axes)
        for axis, start in product(range(-3, 3), EDGES):
            assert_same_view(tensor, "select", axis, start)
            for end, step in product(EDGES, (-1, 0, 1, 2, 5)):
                assert_same_view(tensor, "slice", axis, start, end, step)


def test_expand():
    for tensor in (each for rank in range(3) for each in layouts(rank, (0, 1, 2), (0, 3))):
        for dims in (dims for rank in range(4) for dims in product((-1, 0, 1, 2), repeat=rank)):
            hides_a_negative_dim = 0 in dims and -1 in dims[: max(0, len(dims) - tensor.dim())]
            if not Rule.CHECKED_SIZES.applies(hides_a_negative_dim):
                assert_same_view(tensor, "expand", dims)


def test_reshape():
    targets = ((), (-1,), (2, -1), (-1, 2), (1, -1, 1), (2, 1, -1), (-1, 1, 3), (0, -1), (3, 0), (-1, -1))
    for tensor in (*layouts(0), *layouts(1), *layouts(2), *layouts(3, (1, 2), (0, 1, 2, 4))):
        for dims in (*targets, tuple(tensor.shape)):
            assert_same_view(tensor, "reshape", dims)
