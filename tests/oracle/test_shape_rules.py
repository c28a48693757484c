"""The shape rules against PyTorch, on seeded random arguments both valid and invalid."""

import random

import pytest
import torch
import torch.nn.functional as F
from binding import Failure, dims_of, ffi, new_layout, new_shape, sized, tc, torch_layout, unpack_layout

ROUNDS = 3000
REFUSED = "invalid_parameter"


def compare(make_case):
    """`make_case(rng)` gives the arguments, for the report, and a call each to PyTorch and to the library."""
    rng, refusals = random.Random(0), 0
    for _ in range(ROUNDS):
        arguments, theirs, ours = make_case(rng)
        try:
            expected = theirs()
        except (RuntimeError, IndexError, ValueError):
            expected = REFUSED
            refusals += 1
        try:
            found = ours()
        except Failure as failure:
            found = failure.status
        assert found == expected, arguments
    assert ROUNDS // 20 < refusals < ROUNDS * 4 // 5, "both outcomes must be common"


def shape_from(function, *arguments):
    out = new_shape([])
    function(*arguments, out)
    return dims_of(out)


def layout_from(function, *arguments):
    out = new_layout([], [])
    function(*arguments, out)
    return unpack_layout(out)


def some_dims(rng, rank=None):
    return rng.choices([0, 1, 2, 3], [1, 4, 4, 3], k=rng.randint(0, 5) if rank is None else rank)


def some_axes(rng, rank):
    return [rng.randint(-rank - 1, rank) for _ in range(rng.randint(0, 2))]


def some_view(rng):
    dims = some_dims(rng)
    return torch.zeros(256).as_strided(dims, [rng.randint(0, 12) for _ in dims], rng.randint(0, 5))


def mostly(rng, value):
    """The value, or now and then one that is near it."""
    return value if rng.random() < 0.93 else value + rng.choice([-1, 1]) if value else 1


def test_matmul():
    def case(rng):
        a, b = some_dims(rng), some_dims(rng)
        if a and b:
            b[max(len(b) - 2, 0)] = mostly(rng, a[-1])
        return (
            (a, b),
            lambda: (torch.zeros(a) @ torch.zeros(b)).shape,
            lambda: shape_from(tc.shape_matmul, new_shape(a), new_shape(b)),
        )

    compare(case)


def test_reduce():
    def case(rng):
        dims = some_dims(rng)
        axes, keep = some_axes(rng, len(dims)), rng.random() < 0.5
        return (
            (dims, axes, keep),
            lambda: torch.zeros(dims).sum(axes, keep).shape,
            lambda: shape_from(tc.shape_reduce, new_shape(dims), len(axes), axes, keep),
        )

    compare(case)


def test_concatenate():
    def case(rng):
        common = some_dims(rng)
        axis = rng.randint(-len(common) - 1, len(common))
        shapes = [[mostly(rng, dim) for dim in common] for _ in range(rng.randint(0, 4))]
        for dims in shapes:
            if rng.random() < 0.15:
                dims[:] = rng.choice([[0], [0], some_dims(rng)])
            elif -len(dims) <= axis < len(dims):
                dims[axis] = rng.randint(0, 4)
        array = [(len(dims), dims) for dims in shapes]
        return (
            (shapes, axis),
            lambda: torch.cat([torch.zeros(dims) for dims in shapes], axis).shape,
            lambda: shape_from(tc.shape_concatenate, len(array), array, axis),
        )

    compare(case)


def torch_padding(before, after):
    return [amount for pair in reversed(list(zip(before, after, strict=True))) for amount in pair]


def test_pad():
    def case(rng):
        dims, count = some_dims(rng), rng.randint(0, 3)
        before, after = ([rng.randint(-2, 3) for _ in range(count)] for _ in range(2))
        return (
            (dims, before, after),
            lambda: F.pad(torch.zeros(dims), torch_padding(before, after)).shape,
            lambda: shape_from(tc.shape_pad, new_shape(dims), count, before, after),
        )

    compare(case)


class Window:
    """A random window, with an input for it."""

    def __init__(self, rng, channels):
        self.rank = rng.randint(1, 3)
        self.kernel, self.strides, self.dilations = self.each(rng, 1, 4), self.each(rng, 1, 3), self.each(rng, 1, 2)
        self.padding = [mostly(rng, rng.randint(0, dim // 2)) for dim in self.kernel]
        if rng.random() < 0.05:
            rng.choice([self.strides, self.dilations, self.padding])[0] = -1
        batch = rng.choices([[], [2], [0], [1, 1]], [6, 10, 2, 1])[0]
        self.input = [*batch, channels, *(mostly(rng, dim) for dim in self.each(rng, 1, 9))]

    def each(self, rng, low, high):
        return [rng.randint(low, high) for _ in range(self.rank)]

    def options(self, struct, **fields):
        options = sized(struct)
        shared = {"strides": self.strides, "dilations": self.dilations, "padding_before": self.padding}
        for name, value in (shared | {"padding_after": self.padding} | fields).items():
            setattr(options, name, value)
        return options


def test_convolution():
    def case(rng):
        groups, per_group = rng.randint(1, 3), rng.randint(1, 2)
        window = Window(rng, mostly(rng, groups * per_group))
        weight = [mostly(rng, groups * rng.randint(1, 2)), per_group, *window.kernel]
        # PyTorch pads both ends alike, so the input itself gets what the far end has more.
        extra = window.each(rng, 0, 2) if all(window.input) and min(window.padding) >= 0 else [0] * window.rank
        after = [padding + more for padding, more in zip(window.padding, extra, strict=True)]
        options = window.options("tc_convolution_options", groups=groups, padding_after=after)

        def theirs():
            padded = F.pad(torch.zeros(window.input), torch_padding([0] * window.rank, extra))
            convolve = getattr(F, f"conv{window.rank}d")
            return convolve(
                padded, torch.zeros(weight), None, window.strides, window.padding, window.dilations, groups
            ).shape

        return (
            (vars(window), weight, groups, after),
            theirs,
            lambda: shape_from(tc.shape_convolution, new_shape(window.input), new_shape(weight), options),
        )

    compare(case)


def test_transposed_convolution():
    def case(rng):
        groups = rng.randint(1, 3)
        weight = [mostly(rng, groups * rng.randint(1, 2)), rng.randint(1, 2)]
        window = Window(rng, mostly(rng, weight[0]))
        weight += window.kernel
        extra = [mostly(rng, rng.randrange(max(stride, 1))) for stride in window.strides]
        if window.input[0] == 0:
            extra = [0] * window.rank  # PyTorch skips this check for an empty batch.
        options = window.options("tc_convolution_options", groups=groups, output_padding=extra)

        def unless_vanished(dims):
            """PyTorch's backends disagree on an output dim of 0, which the library allows."""
            return dims if all(dims[-window.rank :]) else REFUSED

        def theirs():
            convolve = getattr(F, f"conv_transpose{window.rank}d")
            rest = (window.strides, window.padding, extra, groups, window.dilations)
            return unless_vanished(convolve(torch.zeros(window.input), torch.zeros(weight), None, *rest).shape)

        def ours():
            shapes = new_shape(window.input), new_shape(weight)
            return unless_vanished(shape_from(tc.shape_transposed_convolution, *shapes, options))

        return (vars(window), weight, groups, extra), theirs, ours

    compare(case)


def test_pooling():
    def case(rng):
        window, ceil_mode = Window(rng, mostly(rng, 1)), rng.random() < 0.5
        if rng.random() < 0.2:
            window.strides = []
        options = window.options("tc_pooling_options", ceil_mode=ceil_mode)

        def theirs():
            pool = getattr(F, f"max_pool{window.rank}d")
            rest = (window.strides, window.padding, window.dilations, ceil_mode)
            return pool(torch.zeros(window.input), window.kernel, *rest).shape

        return (
            (vars(window), ceil_mode),
            theirs,
            lambda: shape_from(tc.shape_pooling, new_shape(window.input), window.rank, window.kernel, options),
        )

    compare(case)


@pytest.mark.parametrize("name", ["squeeze", "unsqueeze"])
def test_dims_of_one(name):
    def case(rng):
        view = some_view(rng)
        if name == "squeeze":
            axes = some_axes(rng, view.dim())
            arguments, torch_arguments = (len(axes), axes), [axes] if axes else []
        else:
            arguments = torch_arguments = [rng.randint(-view.dim() - 2, view.dim() + 1)]

        def ours():
            layout = layout_from(getattr(tc, f"layout_{name}"), new_layout(*torch_layout(view)), *arguments)
            assert shape_from(getattr(tc, f"shape_{name}"), new_shape(view.shape), *arguments) == layout[0]
            return layout

        return (torch_layout(view), arguments), lambda: torch_layout(getattr(view, name)(*torch_arguments)), ours

    compare(case)


def test_strides_from_a_dim_order():
    def case(rng):
        dims = some_dims(rng)
        order = [mostly(rng, axis) for axis in rng.sample(range(len(dims)), mostly(rng, len(dims)) % (len(dims) + 1))]
        return (
            (dims, order),
            lambda: torch_layout(torch.empty_permuted(dims, order)),
            lambda: layout_from(tc.layout_from_dim_order, new_shape(dims), len(order), order),
        )

    compare(case)


def test_dim_order_from_strides():
    rng = random.Random(0)
    for _ in range(ROUNDS):
        view = some_view(rng)
        if rng.random() < 0.5:
            view = torch.empty_permuted(view.shape, rng.sample(range(view.dim()), view.dim()))
        if view.numel() == 0:
            continue  # PyTorch puts a dim of 0 inside a dim of 1; the library counts it as 1.
        order = ffi.new("uint8_t[]", view.dim())
        tc.layout_dim_order(new_layout(*torch_layout(view)), view.dim(), order)
        assert tuple(order) == view.dim_order(), torch_layout(view)
