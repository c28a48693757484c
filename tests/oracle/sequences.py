"""Random calls that suit the tensors that are alive, with a share of them wrong."""

from collections.abc import Callable, Iterator
from itertools import count
from random import Random
from typing import Any

import layout_calls as layouts
import operator_calls as operators
import torch
from binding import DATATYPES, Number, lib
from reference import NUM_PARAMS
from samples import SCALARS
from twins import Dims, Layout, Twins

# A function of `layout_calls` or `operator_calls`, and its arguments after the twins.
type Call = tuple[Callable[..., None], *tuple[Any, ...]]

MAX_LIVE = 7
MAX_ELEMENTS = 2000
BAD_DIMS = ((-1,), (-2, -2), (-1, 0), (2**62, 4), (2**62, 0, 4), (0, 2**62, 4), (1,) * 17)
COMMON_DTYPES = (torch.float32, torch.float32, torch.float16, torch.bfloat16, torch.int32)


class Caller:
    def __init__(self, twins: Twins, seed: int) -> None:
        self.twins, self.random = twins, Random(seed)
        self.names = (f"t{number}" for number in count())
        # Tensors that are alike get further into a call than tensors that are not.
        self.usual_dtype = self.random.choice(COMMON_DTYPES if self.chance(0.5) else list(DATATYPES))
        self.usual_dims = self.new_dims()

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def flag(self, flag: int, probability: float) -> int:
        return flag if self.chance(probability) else 0

    def dtype(self) -> torch.dtype:
        return self.usual_dtype if self.chance(0.7) else self.random.choice(list(DATATYPES))

    def new_dims(self) -> Dims:
        rank = self.random.choice((0, 1, 1, 2, 2, 2, 3, 3, 4, 4, 5))
        sizes = (1, 2, 3, 5, 8, 17, 35) if rank < 3 else (1, 1, 2, 2, 3, 4)
        return tuple(0 if self.chance(0.04) else self.random.choice(sizes) for _ in range(rank))

    def dims(self, may_be_bad: bool = True) -> Dims:
        if may_be_bad and self.chance(0.15):
            return self.random.choice(BAD_DIMS)
        if self.chance(0.3):
            return self.new_dims()
        if self.chance(0.7):
            return self.usual_dims
        return tuple(1 if self.chance(0.4) else dim for dim in self.usual_dims[self.random.randrange(2) :])

    def memory_format(self, rank: int) -> str:
        if self.chance(0.2):
            return self.random.choice(list(layouts.FORMATS))
        special = {4: "channels_last", 5: "channels_last_3d"}.get(rank, "default")
        return self.random.choice(("default", "default", "contiguous", special, special))

    def layout(self) -> Layout:
        if self.chance(0.15):
            return self.random.choice((((5,), (2**62,), 0), ((2, 2), (2, -1), 1), ((2,), (1,), -1), ((-1,), (1,), 0)))
        dims = self.dims(may_be_bad=False)
        strides, stride = [0] * len(dims), 1
        for axis in self.random.sample(range(len(dims)), len(dims)):
            strides[axis] = self.random.choice((0, 1, 2, stride + 1, stride * 2)) if self.chance(0.2) else stride
            stride = max(stride, strides[axis] * dims[axis])
        return dims, tuple(strides), self.random.choice((0, 0, 0, 1, 2, 7))

    def live(self, suits: Callable[[torch.Tensor], bool] = lambda _: True) -> str:
        names = list(self.twins.live)
        return self.random.choice([name for name in names if suits(self.twins[name].twin)] or names)

    def tensor(self, suits: Callable[[torch.Tensor], bool] = lambda _: True) -> str:
        if self.twins.deleted and self.chance(0.02):
            return self.random.choice(list(self.twins.deleted))
        return self.live(suits if self.chance(0.9) else lambda _: True)

    def partner(self, name: str, exactly: bool = False) -> str:
        """A tensor whose shape broadcasts to this one's."""
        dims = self.twins[name].twin.shape

        def suits(twin: torch.Tensor) -> bool:
            pairs = zip(reversed(twin.shape), reversed(dims), strict=False)
            return bool(
                twin.shape == dims if exactly else twin.dim() <= len(dims) and all(a in (1, b) for a, b in pairs)
            )

        return self.tensor(suits)

    def output(self, name: str) -> str:
        dtype = self.twins[name].twin.dtype
        return name if self.chance(0.25) else self.tensor(lambda twin: torch.can_cast(dtype, twin.dtype))

    def scalar(self) -> Number:
        return self.random.choice(SCALARS if self.chance(0.5) else (1, 2, 3, 0.5))

    def strict(self) -> int:
        return self.flag(lib.TC_FLAG_STRICT_OUTPUT, 0.05)

    def unary_op(self) -> tuple[str, tuple[Number, ...]]:
        op = self.random.choice(list(operators.UNARY_OPS))
        return op, tuple(self.scalar() for _ in range(NUM_PARAMS.get(op, 0) + self.chance(0.02)))

    def binary_op(self) -> str:
        return self.random.choice(list(operators.BINARY_OPS))

    def create(self) -> Call:
        if self.chance(0.12):
            flags = self.flag(lib.TC_FLAG_READ_ONLY, 0.3)
            return layouts.wrap, next(self.names), self.dtype(), self.dims(may_be_bad=False), flags
        dims, flags = (
            self.dims(),
            self.flag(lib.TC_FLAG_FIXED_STORAGE, 0.05) | self.flag(lib.TC_FLAG_STATIC_SHAPE, 0.05),
        )
        return layouts.create, next(self.names), self.dtype(), dims, self.memory_format(len(dims)), flags

    def view(self) -> Call:
        base, kind = self.tensor(), self.random.choice(list(layouts.VIEWS))
        dims, pick = list(self.twins[base].twin.shape), self.random.randint
        axis = pick(-len(dims), max(len(dims) - 1, 0))
        size = dims[axis] if dims else 1
        match kind:
            case "permute":
                arguments = [axis - len(dims) * pick(0, 1) for axis in self.random.sample(range(len(dims)), len(dims))]
            case "slice":
                arguments = [
                    axis,
                    pick(-size - 1, size // 2),
                    self.random.choice((pick(-2, size), 2**63 - 1)),
                    pick(1, 3),
                ]
            case "select":
                arguments = [axis, pick(-size, max(size - 1, 0))]
            case "expand":
                arguments = [pick(1, 2)] * pick(0, 1) + [
                    pick(0, 3) if dim == 1 else (dim, -1)[pick(0, 1)] for dim in dims
                ]
            case _:
                start = pick(0, len(dims))
                end = pick(start, len(dims))
                arguments = [*dims[:start], *self.random.choice(([-1], [-1], [1, -1], [-1, 1], [2, -1])), *dims[end:]]
        if arguments and self.chance(0.35):
            arguments[self.random.randrange(len(arguments))] = pick(-3, 6)
        return layouts.view, next(self.names), base, kind, tuple(arguments)

    def relayout(self) -> Call:
        name, dims, host = self.tensor(), self.dims(), self.live()
        twin = self.twins[name].twin
        same_rank = tuple(self.random.randint(1, 3) for _ in twin.shape)
        axis = self.random.randint(-twin.dim(), twin.dim() - 1 if twin.dim() and self.chance(0.9) else twin.dim())
        calls: tuple[Callable[[], Call], ...] = (
            lambda: (layouts.resize, name, dims, self.memory_format(len(dims))),
            lambda: (layouts.resize, name, tuple(twin.shape), self.memory_format(twin.dim())),
            lambda: (layouts.resize, name, same_rank, "preserve"),
            lambda: (layouts.resize_output, name, dims if self.chance(0.6) else (0,), self.strict()),
            lambda: (layouts.resize_strided, name, *self.layout()[:2]),
            lambda: (layouts.resize_axis, name, axis, self.random.randint(-1, 9)),
            lambda: (layouts.set_strided, name, self.layout()),
            lambda: (layouts.set_storage, name, host, self.layout()),
            lambda: (layouts.create_on_storage, next(self.names), host, self.dtype(), self.layout(), 0),
            lambda: (layouts.reserve, host, self.random.randrange(1500)),
        )
        return self.random.choice(calls)()

    def operator(self) -> Call:
        a = self.tensor()
        output, memory_format = self.output(a), self.memory_format(self.twins[a].twin.dim())
        calls: tuple[Callable[[], Call], ...] = (
            lambda: (operators.fill, a, self.scalar()),
            lambda: (operators.full_like, a, self.scalar(), memory_format, output, self.strict()),
            lambda: (operators.full_like, a, self.scalar(), "preserve", output, self.strict()),
            lambda: (operators.copy, self.partner(a), a),
            lambda: (operators.unary, *self.unary_op(), a, output, self.strict()),
            lambda: (operators.binary, self.binary_op(), a, self.partner(a), output, self.strict()),
            lambda: (operators.binary, self.binary_op(), self.partner(a), a, output, self.strict()),
            lambda: (operators.binary_scalar, self.binary_op(), a, self.scalar(), output, self.strict()),
        )
        return self.random.choices(calls, (2, 1, 1, 3, 5, 3, 2, 3))[0]()

    def foreach(self) -> Call:
        length = self.random.choices(range(4), (1, 8, 20, 8))[0]
        a = self.random.sample(list(self.twins.live), min(length, len(self.twins.live)))
        b = [name if self.chance(0.3) else self.partner(name, exactly=True) for name in a]
        outputs = a if self.chance(0.5) else [self.output(name) for name in a[self.chance(0.03) :]]
        flags = self.flag(lib.TC_FLAG_MIXED_DATATYPES, 0.8) | self.strict()
        scalars = [self.scalar() for _ in range(self.random.choice((1, len(a), len(a), 2)))]
        calls: tuple[Call, ...] = (
            (operators.foreach_unary, *self.unary_op(), a, outputs, flags),
            (operators.foreach_binary, self.binary_op(), a, b, outputs, flags),
            (operators.foreach_binary_scalar, self.binary_op(), a, scalars, outputs, flags),
        )
        return self.random.choice(calls)

    def __iter__(self) -> Iterator[Call]:
        """Each call is made before the next is drawn."""
        while True:
            large = [name for name, pair in self.twins.live.items() if pair.twin.numel() > MAX_ELEMENTS]
            if large or len(self.twins.live) > MAX_LIVE:
                yield layouts.delete, large[0] if large else self.tensor()
            elif len(self.twins.live) < 3:
                yield self.create()
            else:
                kinds = (self.create, self.view, self.relayout, self.operator, self.foreach)
                yield self.random.choices(kinds, (2, 3, 6, 10, 3))[0]()
