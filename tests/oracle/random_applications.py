"""Seeded random operators with their operands: any datatype, layout, axis and rank, and sometimes a fault."""

from collections.abc import Callable, Sequence
from math import prod
from random import Random

import torch
from applications import OPS, TYPES, Application
from binding import DATATYPES, Number, lib
from reference import NUM_PARAMS
from samples import POOL_SIZE, SCALARS, pool

type Dims = list[int]

FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float32, torch.float64)
QUANTIZED = (torch.int8, torch.int8, torch.uint8, torch.int16, torch.uint16, torch.int32, torch.uint32)
# test_attention.py draws attention's operands, which must suit one another.
DRAWN_TYPES = [kind for kind in TYPES if kind != "attention"]
# Each type, or each op of it where their kernels have little in common.
KINDS = [(kind, op) for kind in DRAWN_TYPES for op in (OPS[kind] if kind in ("reduce", "pad") else [""])]
_NEEDS_FLOATS = ("mean", "variance", "softmax", "log_softmax", "layer_norm", "rms_norm", "quantize")
# Around the widths of vectors, blocks and tiles.
_LONG_DIMS = (7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 129, 255, 257, 513, 1023, 1025, 2049, 4097, 9000)


class Drawer:
    """The same seed gives the same application. Consecutive seeds go over every kind, and then every datatype."""

    def __init__(self, seed: int) -> None:
        self.random, self.generator = Random(seed), torch.Generator().manual_seed(seed)
        turn, place = divmod(seed, len(KINDS))
        self.type, self.op = KINDS[place]
        self.dtype = list(DATATYPES)[turn % len(DATATYPES)]
        is_first_round = turn < len(DATATYPES)
        if not is_first_round and self.chance(0.85 if (self.op or self.type) in _NEEDS_FLOATS else 0.3):
            self.dtype = self.random.choice(FLOATS)
        if not is_first_round and self.type == "dequantize" and self.chance(0.85):
            self.dtype = self.random.choice(QUANTIZED)
        self.has_edges = self.chance(0.35)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def flag(self, flag: int) -> int:
        return flag * self.chance(0.5)

    def dims(self) -> Dims:
        rank = self.random.choices(range(6), (2, 6, 10, 7, 3, 1))[0]
        dims = self.random.choices((0, 1, 2, 3, 4, 5, 6), (1, 5, 6, 6, 4, 3, 2), k=rank)
        # The largest are enough for a pool.
        bound = self.random.choices((0, 1500, 20_000, 300_000), (35, 45, 17, 3))[0]
        for axis in self.random.sample(range(rank), rank):
            others = prod(filter(None, dims[:axis] + dims[axis + 1 :]))
            fitting = [dim for dim in (*_LONG_DIMS, 40_001, 70_000) if dim * others <= bound]
            dims[axis] = self.random.choice(fitting) if fitting and dims[axis] else dims[axis]
        return dims

    def broadcastable(self, dims: Sequence[int]) -> Dims:
        if self.chance(0.4):
            return list(dims)
        kept = dims[self.random.randint(0, len(dims)) if self.chance(0.4) else 0 :]
        return [dim + self.chance(0.02) if self.chance(0.6) else 1 for dim in kept]

    def axis(self, dims: Sequence[int]) -> int:
        rank = max(len(dims), 1)
        if self.chance(0.03):
            return self.random.choice((rank, -rank - 1, 2**63 - 1, -(2**63)))
        return -1 if self.chance(0.3) else self.random.randrange(-rank, rank)

    def axes(self, dims: Sequence[int], least: int) -> list[int]:
        rank = max(len(dims), 1)
        count = 1 if self.chance(0.45) else self.random.randint(least, rank)
        axes = list(range(rank - count, rank)) if self.chance(0.4) else self.random.sample(range(rank), count)
        return [axis - rank * self.chance(0.5) for axis in axes] + [self.axis(dims)] * self.chance(0.05)

    def blank(self, dtype: torch.dtype, dims: Sequence[int]) -> torch.Tensor:
        """Contiguous, or permuted, stepped and padded, on a storage full of one byte."""
        order, strides, stride = list(reversed(range(len(dims)))), [0] * len(dims), 1
        is_plain = self.chance(0.55)
        if not is_plain and self.chance(0.6):
            self.random.shuffle(order)
        for axis in order:
            strides[axis] = stride * (1 + (not is_plain and self.chance(0.2)))
            stride = strides[axis] * max(dims[axis] + (not is_plain and self.chance(0.25)), 1)
        offset = self.random.choice((0, 0, 1, 3))
        storage = torch.full([(offset + stride + 2) * dtype.itemsize], 0x5A, dtype=torch.uint8)
        return storage.view(dtype).as_strided(dims, strides, offset)

    def laid_out(self, values: torch.Tensor) -> torch.Tensor:
        source = values
        if values.dim() and values.numel() and self.chance(0.08):
            source = values.narrow(self.random.randrange(values.dim()), 0, 1)
        return self.blank(values.dtype, source.shape).copy_(source).expand(values.shape)

    def values(self, dtype: torch.dtype, dims: Sequence[int]) -> torch.Tensor:
        drawn = pool(dtype)[self.integers(0, POOL_SIZE, [prod(dims)])]
        if dtype.is_floating_point or dtype.is_complex:
            ordinary = torch.randn(drawn.shape, dtype=dtype, generator=self.generator)
            ordinary = ordinary / 64 + 1 if self.op == "product" else 3 * ordinary + self.random.choice((0, 0, 0, 100))
            # Few enough that most rows of a long operand have none.
            share = self.random.choice((1, 4 / max(len(drawn), 1))) if self.has_edges else 0
            drawn = torch.where(torch.rand(drawn.shape, generator=self.generator) < share, drawn, ordinary)
        if self.op in ("any", "all"):
            is_rare = torch.rand(drawn.shape, generator=self.generator) < 1 / max([*dims, 2])
            drawn = (is_rare == (self.op == "any")).to(dtype) if self.chance(0.8) else drawn
        return self.laid_out(drawn.view(dims))

    def integers(self, low: int, high: int, dims: Sequence[int]) -> torch.Tensor:
        return torch.randint(low, max(high, low + 1), dims, generator=self.generator)

    def indices(self, dim: int, dims: Sequence[int], flags: int) -> torch.Tensor:
        values = self.integers(-dim if flags & lib.TC_FLAG_NEGATIVE_INDICES else 0, dim, dims)
        dtype = self.random.choices((torch.int64, torch.int32, torch.int16, torch.float32), (60, 38, 1, 1))[0]
        if values.numel() and self.chance(0.08):
            wild = (2**63 - 1, -(2**63), 2**32) if dtype == torch.int64 else ()
            values.view(-1)[self.random.randrange(values.numel())] = self.random.choice((dim, -1, -dim - 1, *wild))
        return self.laid_out(values.to(dtype))

    def other_dtype(self, probability: float = 0.25) -> torch.dtype:
        return self.random.choice(list(DATATYPES)) if self.chance(probability) else self.dtype

    def scalar(self) -> Number:
        return self.random.choice(SCALARS if self.chance(0.3) else (0, 1, 2, 3))

    def _elementwise(self, x: torch.Tensor) -> Application:
        dims = list(x.shape)
        others = [self.values(self.other_dtype(), self.broadcastable(dims)) for _ in range(self.type != "unary")]
        inputs = self.random.sample([x, *others], 1 + len(others))
        if self.type == "where":
            mask = self.values(torch.bool if self.chance(0.97) else torch.float32, self.broadcastable(dims))
            return Application("where", [mask, *inputs])
        if self.type == "add_scaled":
            return Application("add_scaled", inputs, params=[self.random.choice((1, 2, -3, 0, 0.3, -2.5))])
        op = self.random.choice(list(OPS[self.type]))
        if self.type == "binary" and self.chance(0.3):
            return Application("binary", [x], op, params=[self.scalar()])
        return Application(self.type, inputs, op, params=[self.scalar() for _ in range(NUM_PARAMS.get(op, 0))])

    def _like(self, x: torch.Tensor) -> Application:
        if self.type == "full_like":
            return Application("full_like", [x], params=[self.scalar()])
        numbers = (0, 1, -1, 3, 2049, 2**40 + 1, *((0.1, -2.5, 1e10) if self.chance(0.4) else ()))
        return Application("range_like", [x], axes=[self.axis(x.shape)], params=self.random.choices(numbers, k=2))

    def _reduce(self, x: torch.Tensor) -> Application:
        params = [self.random.choice((0, 1, 1, 2, 0.5, -1))] if self.op == "variance" else []
        return Application("reduce", [x], self.op, self.axes(x.shape, 0), params, self.flag(lib.TC_FLAG_KEEP_DIMS))

    def _scan(self, x: torch.Tensor) -> Application:
        return Application(self.type, [x], axes=[self.axis(x.shape)])

    def _norm(self, x: torch.Tensor) -> Application:
        axes = self.axes(x.shape, 1)
        usual = [dim if axis in axes or axis - x.dim() in axes else 1 for axis, dim in enumerate(x.shape)]

        def factor() -> torch.Tensor | None:
            dtype = self.random.choice(FLOATS) if self.chance(0.2) else x.dtype
            self.has_edges = False
            dims = usual if self.chance(0.6) else self.broadcastable(x.shape)
            return self.values(dtype, dims) if self.chance(0.8) else None

        factors = [factor() for _ in range(1 + (self.type == "layer_norm"))]
        inputs = [x, *factors[: self.random.choice((0, 1, 2, 2, 2))]]
        return Application(self.type, inputs, axes=axes, params=[self.random.choice((1e-5, 1e-12, 0.5))])

    def _top_k(self, x: torch.Tensor) -> Application:
        axis = self.axis(x.shape)
        dim = _dim(x, axis)
        ks = (self.random.randint(0, dim), min(dim, 1), min(dim, 5), min(dim, 50), dim)
        k = self.random.choice((dim + 1, -1) if self.chance(0.06) else ks)
        return Application("top_k", [x], "", [axis], [k] * self.chance(0.7), self.flag(lib.TC_FLAG_SMALLEST))

    def _select(self, x: torch.Tensor) -> Application:
        axis, dims, puts = self.axis(x.shape), list(x.shape) or [1], self.type in ("index_put", "scatter")
        flags = self.flag(lib.TC_FLAG_NEGATIVE_INDICES) | self.flag(lib.TC_FLAG_ACCUMULATE) * puts
        first = axis % len(dims)
        if self.type in ("gather", "scatter"):
            shape = [dim if self.chance(0.7) else self.random.randint(0, dim + self.chance(0.1)) for dim in x.shape]
            if shape and self.chance(0.5):
                shape[first] = self.random.randint(1, 9)
            indices = [self.indices(dims[first], shape, flags)]
            of_values = [max(dim + self.random.choices((0, 2, -1), (70, 28, 2))[0], 0) for dim in shape]
            of_values = of_values if self.chance(0.9) else []
        else:
            count = self.random.randint(1, len(dims) - first) if self.chance(0.97) else len(dims) - first + 1
            shape = self.random.choices((0, 1, 2, 3, 5), (1, 4, 5, 5, 5), k=self.random.choice((0, 1, 1, 1, 2, 3)))
            if prod(filter(None, dims)) < 2000 and self.chance(0.3):
                shape = [self.random.choice(_LONG_DIMS[:16])]
            shapes = [shape, *(self.broadcastable(shape) for _ in range(count - 1))]
            indices = [self.indices(_dim(x, first + i), each, flags) for i, each in enumerate(shapes)]
            of_values = self.broadcastable(dims[:first] + shape + dims[first + count :])
        values = [self.values(self.other_dtype(0.1), of_values)] if puts else []
        return Application(self.type, [x, *values, *indices], axes=[axis], flags=flags)

    def _concatenate(self, x: torch.Tensor) -> Application:
        axis, inputs = self.axis(x.shape), [x]
        for _ in range(self.random.choice((0, 1, 1, 2, 3, 20 if x.numel() < 500 else 1))):
            dims = list(x.shape)
            if dims:
                place = self.random.randrange(len(dims)) if self.chance(0.03) else axis % len(dims)
                dims[place] = self.random.randint(0, dims[place] + 2)
            inputs.append(self.values(self.other_dtype(0.1), [0] if self.chance(0.08) else dims))
        return Application("concatenate", self.random.sample(inputs, len(inputs)), axes=[axis])

    def _pad(self, x: torch.Tensor) -> Application:
        axes = self.axes(x.shape, 1)
        params: list[Number] = []
        for axis in axes:
            dim = _dim(x, axis)
            low, high = (-dim - 1, dim + 1) if self.chance(0.2) else (0, 3 if self.op != "reflect" else dim - 1)
            params += [self.random.randint(max(low, -40), min(max(high, 0), 40)) for _ in range(2)]
        return Application(
            "pad", [x], self.op, axes, params + [self.scalar()] * (self.op == "constant" and self.chance(0.6))
        )

    def _quantization(self, x: torch.Tensor) -> Application:
        quantizes = self.type == "quantize"
        whole = self.random.choice(QUANTIZED) if quantizes else x.dtype
        dims = self.broadcastable(x.shape) if self.chance(0.6) else []
        scale = self.integers(1, 100, dims) / self.random.choice((64, 1000))
        inputs = [x, self.laid_out(scale.to(self.random.choice(FLOATS) if self.chance(0.3) else torch.float32))]
        if self.chance(0.7):
            dtype = self.random.choice((whole if whole in QUANTIZED else torch.int8, torch.int32, torch.int64))
            inputs.append(self.laid_out(self.integers(0, 100, self.broadcastable(dims)).to(dtype)))
        if not quantizes:
            return Application("dequantize", inputs, dtype=self.random.choice(FLOATS))
        bounds = self.random.choice(((), (), (), (0, 15), (0, 255), (-127, 127), (5, 4) if self.chance(0.2) else ()))
        return Application("quantize", inputs, "", (), bounds, self.flag(lib.TC_FLAG_RECIPROCAL_SCALE), whole)

    def application(self) -> Application:
        builders: dict[str, Callable[[torch.Tensor], Application]] = {
            **dict.fromkeys(("unary", "binary", "add_scaled", "where"), self._elementwise),
            **dict.fromkeys(("full_like", "range_like"), self._like),
            **dict.fromkeys(("cumulative_sum", "softmax", "log_softmax"), self._scan),
            **dict.fromkeys(("layer_norm", "rms_norm"), self._norm),
            **dict.fromkeys(("index", "index_put", "gather", "scatter"), self._select),
            **dict.fromkeys(("quantize", "dequantize"), self._quantization),
            "reduce": self._reduce,
            "top_k": self._top_k,
            "concatenate": self._concatenate,
            "pad": self._pad,
        }
        application = builders[self.type](self.values(self.dtype, self.dims()))
        if self.chance(0.15):
            application.dtype = self.random.choice(list(DATATYPES))
        return application


def _dim(x: torch.Tensor, axis: int) -> int:
    return int(x.shape[axis]) if -x.dim() <= axis < x.dim() else 1
