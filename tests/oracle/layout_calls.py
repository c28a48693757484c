"""The calls that make tensors and change their layouts, each made in the library and then in PyTorch."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import torch
from binding import DATATYPES, CData, Tensor, enum_values, ffi, lib, new_layout, sized, torch_layout
from differences import INVALID, STATE, UNSUPPORTED, Refusal, Rule, pytorch
from twins import Dims, Layout, Pair, Store, Twins, unresizable

FORMATS = enum_values("memory_format")
TORCH_FORMATS = {
    "default": torch.contiguous_format,
    "contiguous": torch.contiguous_format,
    "channels_last": torch.channels_last,
    "channels_last_3d": torch.channels_last_3d,
    "preserve": torch.preserve_format,
}
VIEWS: dict[str, Callable[..., torch.Tensor]] = {
    "permute": torch.Tensor.permute,
    "slice": torch.ops.aten.slice.Tensor,
    "select": torch.Tensor.select,
    "expand": torch.Tensor.expand,
    "reshape": torch.Tensor.view,
}
UNWRITTEN = ffi.cast("void*", 0x5EED)


def check_dims(dims: Dims) -> None:
    if Rule.SIXTEEN_DIMS.applies(len(dims) > lib.TC_MAX_DIMS):
        raise Refusal("too many dims", UNSUPPORTED)
    if Rule.CHECKED_SIZES.applies(min(dims, default=0) < 0 or prod(filter(None, dims)) >= 2**63):
        raise Refusal("a negative dim, or too many elements", INVALID)


def check_layout(layout: Layout, dtype: torch.dtype) -> None:
    dims, strides, offset = layout
    check_dims(dims)
    if min(strides, default=0) < 0:
        raise Refusal("a negative stride", UNSUPPORTED)
    end = offset + 1 + sum((dim - 1) * stride for dim, stride in zip(dims, strides, strict=True))
    if Rule.CHECKED_SIZES.applies(offset < 0 or (0 not in dims and end * dtype.itemsize >= 2**63)):
        raise Refusal("a negative offset, or too many bytes", INVALID)


def in_format(dims: Dims, memory_format: str) -> Dims:
    check_dims(dims)
    with pytorch():
        if memory_format == "preserve":
            raise Refusal("there is nothing to preserve", INVALID)
        return tuple(torch.empty(dims, device="meta", memory_format=TORCH_FORMATS[memory_format]).stride())


def in_order_of(model: torch.Tensor, dims: Dims) -> Dims:
    """The strides that pack `dims` in the model's dim order."""
    # PyTorch reads the order from the strides only of a tensor that is not contiguous, so it gets one with gaps.
    sizes, strides = [max(dim, 1) for dim in model.shape], [4 * stride for stride in model.stride()]
    order = torch.empty_strided([*sizes, 2], [*strides, 2], device="meta").dim_order()[:-1]
    return tuple(torch.empty_permuted(dims, order, dtype=torch.bool).stride())


def may_overlap_itself(dims: Dims, strides: Dims) -> bool:
    reach = 0
    for stride, dim in sorted(zip(strides, dims, strict=True)):
        if dim > 1 and stride <= reach:
            return 0 not in dims
        reach += (dim - 1) * stride
    return False


def check_may_become(pair: Pair, dims: Dims, flags: int = 0) -> None:
    if dims != pair.twin.shape:
        if Rule.FLAGS.applies(flags & lib.TC_FLAG_STRICT_OUTPUT and pair.twin.numel()):
            raise Refusal("a strict output", INVALID)
        if Rule.FLAGS.applies(pair.flags & lib.TC_FLAG_STATIC_SHAPE):
            raise Refusal("a static shape", STATE)


def restride(pair: Pair, dims: Dims, strides: Dims) -> None:
    """At the same offset, growing the storage."""
    with pytorch():
        pair.twin.set_(pair.store.twin, pair.twin.storage_offset(), dims, strides)


def _make(twins: Twins, name: str, sources: Sequence[str], make: Callable[[CData], int], model: Any) -> None:
    """`make(tensor_out)` is the library's call; `model()` gives the twin, its store and its flags."""
    out = ffi.new("tc_tensor_t*", UNWRITTEN)

    def register() -> None:
        twin, store, flags = model()
        twins.confirm_success()
        ours = Tensor(out[0])
        store = store or Store(ours.storage(), twin.untyped_storage(), twin.dtype, flags & lib.TC_FLAG_FIXED_STORAGE)
        twins.live[name] = Pair(ours, twin, store, flags & lib.TC_FLAG_STATIC_SHAPE)

    twins.attempt(sources, make(out), register, out[0] == UNWRITTEN)


def _on(storage: torch.UntypedStorage, dtype: torch.dtype, layout: Layout) -> torch.Tensor:
    check_layout(layout, dtype)
    with pytorch():
        return torch.empty(0, dtype=dtype).set_(storage).as_strided_(*layout)


def create(twins: Twins, name: str, dtype: torch.dtype, dims: Dims, memory_format: str, flags: int) -> None:
    options = sized("tc_tensor_options")
    options.memory_format, options.flags = FORMATS[memory_format], flags

    def model() -> Any:
        in_format(dims, memory_format)
        twin = torch.empty(dims, dtype=dtype, memory_format=TORCH_FORMATS[memory_format])
        if flags & lib.TC_FLAG_FIXED_STORAGE:
            twin = _on(unresizable(twin.untyped_storage().nbytes()), dtype, torch_layout(twin))
        return twin, None, flags

    _make(twins, name, [], lambda out: lib.tc_create_tensor(DATATYPES[dtype], len(dims), dims, options, out), model)


def wrap(twins: Twins, name: str, dtype: torch.dtype, dims: Dims, flags: int) -> None:
    lender = torch.empty(dims, dtype=dtype)
    ours = Tensor.wrap(lender, flags)
    twin = _on(unresizable(lender.nbytes), dtype, torch_layout(lender))
    twins.live[name] = Pair(ours, twin, Store(ours.storage(), twin.untyped_storage(), dtype, flags), 0)
    twins[name].store.flags |= lib.TC_FLAG_FIXED_STORAGE
    twins.attempt([], lib.tc_status_success, lambda: None)


def delete(twins: Twins, name: str) -> None:
    if name in twins.live:
        twins.delete(name)
    else:
        twins.attempt([name], lib.tc_delete_tensor(twins[name].ours), lambda: None)


def create_on_storage(twins: Twins, name: str, host: str, dtype: torch.dtype, layout: Layout, flags: int) -> None:
    store = twins.store_of(host)
    arguments = (store.ours, DATATYPES[dtype], new_layout(*layout), flags)
    _make(
        twins,
        name,
        [],
        lambda out: lib.tc_create_tensor_on_storage(*arguments, out),
        lambda: (_on(store.twin, dtype, layout), store, flags),
    )


def view(twins: Twins, name: str, base: str, kind: str, arguments: Dims) -> None:
    pair, takes_list = twins[base], kind in ("permute", "expand", "reshape")
    layout = new_layout(*torch_layout(pair.twin))
    before = ffi.buffer(layout)[:]

    def make(out: CData) -> int:
        in_c = (len(arguments), arguments) if takes_list else arguments
        status: int = getattr(lib, f"tc_layout_{kind}")(layout, *in_c, layout)
        assert not status or ffi.buffer(layout)[:] == before, "a refused view wrote to layout_out"
        return status or lib.tc_create_view(pair.ours, layout, 0, out)

    def model() -> Any:
        if kind == "expand":
            num_new = max(0, len(arguments) - pair.twin.dim())
            check_dims(tuple(1 if dim == -1 and axis >= num_new else dim for axis, dim in enumerate(arguments)))
        elif kind == "reshape":
            check_dims(tuple(1 if dim == -1 else dim for dim in arguments))
        with pytorch():
            return VIEWS[kind](pair.twin, *([arguments] if takes_list else arguments)), pair.store, 0

    _make(twins, name, [base], make, model)


def resize(twins: Twins, name: str, dims: Dims, memory_format: str) -> None:
    pair = twins[name]

    def model() -> None:
        if Rule.RESIZE_PRESERVE.applies(memory_format == "preserve"):
            check_dims(dims)
            if len(dims) != pair.twin.dim():
                raise Refusal("preserve with another rank", INVALID)
            check_may_become(pair, dims)
            return restride(pair, dims, in_order_of(pair.twin, dims))
        strides = in_format(dims, memory_format)
        check_may_become(pair, dims)
        if Rule.RESIZE_FORMAT.applies(memory_format != "default" and dims == pair.twin.shape):
            return restride(pair, dims, strides)
        with pytorch():
            pair.twin.resize_(dims, memory_format=None if memory_format == "default" else TORCH_FORMATS[memory_format])

    twins.attempt([name], lib.tc_resize(pair.ours, len(dims), dims, FORMATS[memory_format]), model)


def resize_strided(twins: Twins, name: str, dims: Dims, strides: Dims) -> None:
    pair = twins[name]

    def model() -> None:
        check_layout((dims, strides, pair.twin.storage_offset()), pair.twin.dtype)
        check_may_become(pair, dims)
        restride(pair, dims, strides)

    twins.attempt([name], lib.tc_resize_strided(pair.ours, len(dims), dims, strides), model)


def resize_output(twins: Twins, name: str, dims: Dims, flags: int) -> None:
    pair = twins[name]

    def model() -> None:
        check_dims(dims)
        check_may_become(pair, dims, flags)
        warns = pair.twin.numel() > 0 and dims != pair.twin.shape
        with pytorch():
            pair.twin.resize_(dims)
        twins.warnings_expected += warns

    twins.attempt([name], lib.tc_resize_output(pair.ours, len(dims), dims, flags), model)


def resize_axis(twins: Twins, name: str, axis: int, dim: int) -> None:
    """PyTorch has no such call, so the model is the header's description in PyTorch's terms."""
    pair = twins[name]

    def model() -> None:
        old = pair.twin
        with pytorch():
            old_dim, sizes = old.size(axis), list(old.shape)
        sizes[axis] = dim
        dims = tuple(sizes)
        check_dims(dims)
        check_may_become(pair, dims)
        if dim <= old_dim or not may_overlap_itself(dims, old.stride()):
            return restride(pair, dims, old.stride())
        if pair.store.flags & lib.TC_FLAG_FIXED_STORAGE:
            raise Refusal("a fixed storage cannot be left", STATE)
        twins.confirm_success()
        moved = pair.ours.read()
        assert moved.shape == dims
        assert not may_overlap_itself(dims, moved.stride())
        kept = moved.narrow(axis, 0, old_dim)
        assert bits(kept).equal(bits(old)), "elements were lost in the move"
        pair.twin, pair.store = moved, Store(pair.ours.storage(), moved.untyped_storage(), old.dtype, 0)
        twins.define_new_bytes(pair.store)
        bits(kept).copy_(bits(old))

    twins.attempt([name], lib.tc_resize_axis(pair.ours, axis, dim), model)


def bits(tensor: torch.Tensor) -> torch.Tensor:
    """A view with one more dim, for the bytes of each element."""
    size = tensor.itemsize
    strides = [stride * size for stride in tensor.stride()]
    flat = torch.empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
    return flat.as_strided((*tensor.shape, size), (*strides, 1), tensor.storage_offset() * size)


def set_strided(twins: Twins, name: str, layout: Layout) -> None:
    pair = twins[name]

    def model() -> None:
        twin = _on(pair.store.twin, pair.twin.dtype, layout)
        check_may_become(pair, layout[0])
        pair.twin = twin

    twins.attempt([name], lib.tc_set_strided(pair.ours, new_layout(*layout)), model)


def set_storage(twins: Twins, name: str, host: str, layout: Layout) -> None:
    pair, store, (dims, strides, offset) = twins[name], twins.store_of(host), layout

    def model() -> None:
        check_layout(layout, pair.twin.dtype)
        check_may_become(pair, dims)
        if Rule.SET_STORAGE_GROWS.applies((dims, strides) == torch_layout(pair.twin)[:2]):
            pair.twin.resize_((0,) * (len(dims) + 1))
        with pytorch():
            pair.twin.set_(store.twin, offset, dims, strides)
        pair.store = store

    twins.attempt([name], lib.tc_set_storage(pair.ours, store.ours, new_layout(*layout)), model)


def reserve(twins: Twins, host: str, size: int) -> None:
    store = twins.store_of(host)

    def model() -> None:
        with pytorch():
            torch.empty(0, dtype=torch.uint8).set_(store.twin).resize_(size)

    twins.attempt([], lib.tc_reserve_storage(store.ours, size), model)
