"""A `tc_operator` with its operands, and the four calls that take one."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import torch
from binding import DATATYPES, DTYPES, NULL, CData, Number, Tensor, dims_of, enum_values, ffi, lib, scalar, sized, tc

type Operands = Sequence[torch.Tensor | None]

TYPES = enum_values("operator_type")
OPS = {
    "unary": enum_values("unary_op"),
    "binary": enum_values("binary_op"),
    "reduce": enum_values("reduce_op"),
    "pad": enum_values("pad_op"),
}


@dataclass
class Application:
    type: str
    inputs: Operands
    op: str = ""
    axes: Sequence[int] = ()
    params: Sequence[Number] = ()
    flags: int = 0
    # The first output's datatype, if it is not the inferred one.
    dtype: torch.dtype | None = None
    _lent: list[CData] = field(default_factory=list, init=False, repr=False)

    @property
    def name(self) -> str:
        return self.op if self.op and self.type != "pad" else f"{self.op} {self.type}".strip()

    @property
    def num_outputs(self) -> int:
        return {"layer_norm": 3, "top_k": 2}.get(self.type, 1)

    @property
    def given(self) -> list[torch.Tensor]:
        return [each for each in self.inputs if each is not None]

    def __str__(self) -> str:
        fields = f"axes {list(self.axes)}, params {list(self.params)}, flags {self.flags}, into {self.dtype}"
        return f"{self.name} of {'; '.join(map(describe, self.inputs))}: {fields}"

    def _new(self, kind: str, items: Sequence[object]) -> CData:
        self._lent.append(ffi.new(f"{kind}[]", list(items)))
        return self._lent[-1]

    def _operator(self) -> CData:
        op = sized("tc_operator")
        op.type, op.op, op.flags = TYPES[self.type], OPS[self.type][self.op] if self.op else 0, self.flags
        if self.axes:
            op.num_axes, op.axes = len(self.axes), self._new("int64_t", self.axes)
        if self.params:
            op.num_params, op.params = len(self.params), self._new("tc_scalar", list(map(scalar, self.params)))
        return op

    def _strides(self, x: torch.Tensor) -> CData:
        return NULL if x.is_contiguous() else self._new("int64_t", x.stride())

    def _array(self, x: torch.Tensor | None) -> tuple[object, ...]:
        if x is None:
            return ()
        return *_extent(x), DATATYPES[x.dtype], 0, x.dim(), self._new("int64_t", x.shape), self._strides(x)

    def _arrays(self, operands: Operands) -> tuple[int, CData]:
        return len(operands), self._new("tc_array", [self._array(each) for each in operands])

    def infer(self) -> list[tuple[torch.dtype, tuple[int, ...]]]:
        count = self.num_outputs
        datatypes, shapes = ffi.new("tc_datatype[]", count), ffi.new("tc_shape[]", count)
        tc.infer_operator(self._operator(), *self._arrays(self.inputs), count, datatypes, shapes)
        return [(DTYPES[datatypes[i]], dims_of(shapes[i])) for i in range(count)]

    def on_arrays(self, outputs: Operands, pool: CData = NULL) -> None:
        tc.run_operator(self._operator(), *self._arrays(self.inputs), *self._arrays(outputs), 0, pool)

    def on_tensors(self, outputs: Sequence[torch.Tensor | Tensor | None]) -> None:
        tensors = [Tensor.wrap(each) if isinstance(each, torch.Tensor) else each for each in (*self.inputs, *outputs)]
        handles, count = [each.handle if each else NULL for each in tensors], len(self.inputs)
        tc.apply_operator(self._operator(), count, handles[:count], len(outputs), handles[count:], 0, NULL)

    def in_graph(self, outputs: Operands) -> None:
        out, number, shape = ffi.new("tc_subgraph_t*"), ffi.new("uint32_t*"), ffi.new("tc_shape*")
        tc.create_subgraph(0, out)
        subgraph = ffi.gc(out[0], lib.tc_delete_subgraph)
        bound: dict[int, torch.Tensor] = {}

        def define(x: torch.Tensor | None, flags: int) -> int:
            if x is None:
                return int(lib.TC_NO_VALUE)
            tc.define_value(subgraph, DATATYPES[x.dtype], flags, number)
            bound[number[0]] = x
            return int(number[0])

        input_ids = [define(each, lib.TC_FLAG_EXTERNAL_INPUT) for each in self.inputs]
        output_ids = [define(each, lib.TC_FLAG_EXTERNAL_OUTPUT) for each in outputs]
        tc.define_operator(subgraph, self._operator(), len(input_ids), input_ids, len(output_ids), output_ids, 0)
        out = ffi.new("tc_runtime_t*")
        tc.create_runtime(subgraph, NULL, out)
        runtime = ffi.gc(out[0], lib.tc_delete_runtime)
        for value in bound.keys() & input_ids:
            tc.reshape_external_value(runtime, value, bound[value].dim(), list(bound[value].shape))
        tc.reshape_runtime(runtime)
        for value in bound.keys() & output_ids:
            tc.get_value_shape(runtime, value, shape)
            assert dims_of(shape) == bound[value].shape, f"the graph gives the shape {dims_of(shape)}"
        tc.setup_runtime(runtime, len(bound), [(value, *_extent(x), self._strides(x)) for value, x in bound.items()])
        tc.invoke_runtime(runtime, NULL)

    def results(self) -> list[torch.Tensor]:
        """The array call's results, in new contiguous tensors."""
        outputs = [torch.empty(dims, dtype=dtype) for dtype, dims in self.infer()]
        outputs[0] = torch.empty_like(outputs[0], dtype=self.dtype)
        self.on_arrays(outputs)
        return outputs


def _extent(x: torch.Tensor) -> tuple[CData, int]:
    """The first element, and exactly the room that the layout needs."""
    if not x.numel():
        return NULL, 0
    last = sum((dim - 1) * stride for dim, stride in zip(x.shape, x.stride(), strict=True))
    return ffi.cast("void*", x.data_ptr()), (last + 1) * x.itemsize


def describe(x: torch.Tensor | None) -> str:
    if x is None:
        return "none"
    strides = "" if x.is_contiguous() else str(x.stride())
    values = f" = {x.tolist()}" if 0 < x.numel() <= 12 else ""
    return f"{str(x.dtype).removeprefix('torch.')}{list(x.shape)}{strides}{values}"
