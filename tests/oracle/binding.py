"""The C interface as Python sees it, read from include/tensorcore.h.

`lib.tc_resize(...)` returns the status; `tc.resize(...)` raises `Failure` unless it is a success.
Both take a `Tensor` or a `Storage` wherever C takes its handle, and a list for an array.
TENSORCORE_LIBRARY names the library; the default is the release build.
"""

import os
import re
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import cffi
import torch

type CData = Any
type Number = bool | int | float | complex

ROOT = Path(__file__).resolve().parents[2]
LIBRARY = Path(os.environ.get("TENSORCORE_LIBRARY", ROOT / "target/release/libtensorcore.so"))


def _declarations() -> str:
    """The header as cffi takes it: preprocessed, with only the library's own macros left."""
    header = re.sub(r"^#include .*$", "", (ROOT / "include/tensorcore.h").read_text(), flags=re.M)
    source = subprocess.check_output(["cc", "-std=c99", "-E", "-P", "-dD", "-"], input=header, text=True)
    return re.sub(r"^#(?!define TC_\w+ \d+u?$).*$", "", source, flags=re.M)


ffi = cffi.FFI()
ffi.cdef(_declarations())
_library = ffi.dlopen(str(LIBRARY))
NULL = ffi.NULL


def text(string: CData) -> str:
    return str(ffi.string(string).decode())


class Failure(Exception):
    """A failed call. `status` is the name without its prefix, such as "invalid_parameter"."""

    def __init__(self, status: int) -> None:
        self.status = text(lib.tc_status_name(status))
        self.message = text(lib.tc_get_last_error())
        super().__init__(f"{self.status}: {self.message}")


def check(status: int) -> int:
    if status not in (lib.tc_status_success, lib.tc_status_reallocation_required):
        raise Failure(status)
    return status


class _Unchecked:
    def __getattr__(self, name: str) -> Any:
        item = getattr(_library, name)

        def call(*arguments: Any) -> Any:
            return item(*[each.handle if isinstance(each, Handle) else each for each in arguments])

        setattr(self, name, call if callable(item) else item)
        return getattr(self, name)


class _Checked:
    def __getattr__(self, name: str) -> Callable[..., int]:
        function = getattr(lib, f"tc_{name}")
        return lambda *arguments: check(function(*arguments))


lib = _Unchecked()
tc = _Checked()


def enum_values(name: str) -> dict[str, int]:
    """The values of the enum `tc_<name>`, by their names without the prefix."""
    values = ffi.typeof(f"enum tc_{name}").elements
    return {label.removeprefix(f"tc_{name}_"): value for value, label in sorted(values.items())}


_FLOATS = {"fp16": "float16", "bf16": "bfloat16", "fp32": "float32", "fp64": "float64"}
DATATYPES: dict[torch.dtype, int] = {
    getattr(torch, _FLOATS.get(name, name)): value
    for name, value in enum_values("datatype").items()
    if not name.startswith("qd")
}
DTYPES = {datatype: dtype for dtype, datatype in DATATYPES.items()}


def scalar(value: Number) -> CData:
    match value:
        case bool():
            return lib.tc_scalar_bool(value)
        case int():
            return lib.tc_scalar_int(value) if value < 2**63 else lib.tc_scalar_uint(value)
        case float():
            return lib.tc_scalar_float(value)
        case _:
            return lib.tc_scalar_complex(value.real, value.imag)


def new_shape(dims: Sequence[int]) -> CData:
    return ffi.new("tc_shape*", (len(dims), list(dims)))


def new_layout(dims: Sequence[int], strides: Sequence[int], offset: int = 0) -> CData:
    return ffi.new("tc_layout*", ((len(dims), list(dims)), list(strides), offset))


def dims_of(shape: CData) -> tuple[int, ...]:
    return tuple(ffi.unpack(shape.dims, shape.num_dims))


def unpack_layout(layout: CData) -> tuple[tuple[int, ...], tuple[int, ...], int]:
    """Dims, strides and offset, as `torch_layout` gives them."""
    return dims_of(layout.shape), tuple(ffi.unpack(layout.strides, layout.shape.num_dims)), layout.offset


def torch_layout(tensor: torch.Tensor) -> tuple[tuple[int, ...], tuple[int, ...], int]:
    return tuple(tensor.shape), tensor.stride(), tensor.storage_offset()


def sized(struct: str) -> CData:
    """A zeroed struct with its `struct_size` set."""
    return ffi.new(f"{struct}*", {"struct_size": ffi.sizeof(struct)})


class Handle:
    """Owns a handle, and keeps `lender` alive as long."""

    def __init__(self, handle: CData, delete: Callable[[CData], int], lender: object) -> None:
        self.handle = ffi.gc(handle, delete)
        self.lender = lender

    def delete(self) -> None:
        """Deletes the handle now, which leaves a stale one here."""
        ffi.release(self.handle)


class Storage(Handle):
    def __init__(self, handle: CData, lender: object = None) -> None:
        super().__init__(handle, _library.tc_delete_storage, lender)

    def info(self) -> CData:
        info = sized("tc_storage_info")
        tc.get_storage_info(self, info)
        return info

    def bytes(self) -> memoryview:
        """The storage's own bytes, writable, until it grows or dies."""
        info = self.info()
        return memoryview(ffi.buffer(info.data, info.size) if info.size else bytearray())


class Tensor(Handle):
    def __init__(self, handle: CData, lender: object = None) -> None:
        super().__init__(handle, _library.tc_delete_tensor, lender)

    @classmethod
    def empty(cls, dtype: torch.dtype, dims: Sequence[int] = (0,)) -> Self:
        """A contiguous tensor on the library's own memory; by default an output for a call to resize."""
        out = ffi.new("tc_tensor_t*")
        tc.create_tensor(DATATYPES[dtype], len(dims), list(dims), NULL, out)
        return cls(out[0])

    @classmethod
    def wrap(cls, tensor: torch.Tensor, flags: int = 0) -> Self:
        """The same layout on PyTorch's whole storage, without a copy. It cannot grow."""
        lender, out = tensor.untyped_storage(), ffi.new("tc_storage_t*")
        tc.wrap_storage(ffi.cast("void*", lender.data_ptr()), lender.nbytes(), NULL, flags, out)
        return cls._like(tensor, Storage(out[0], lender))

    @classmethod
    def copy_of(cls, tensor: torch.Tensor) -> Self:
        """The same layout on a copy of PyTorch's whole storage, which can grow."""
        source, out = tensor.untyped_storage(), ffi.new("tc_storage_t*")
        tc.create_storage(source.nbytes(), NULL, 0, out)
        storage = Storage(out[0])
        ffi.memmove(storage.bytes(), ffi.cast("void*", source.data_ptr()), source.nbytes())
        return cls._like(tensor, storage)

    @classmethod
    def _like(cls, tensor: torch.Tensor, storage: Storage) -> Self:
        out = ffi.new("tc_tensor_t*")
        tc.create_tensor_on_storage(storage, DATATYPES[tensor.dtype], new_layout(*torch_layout(tensor)), 0, out)
        return cls(out[0], storage.lender)

    def info(self) -> CData:
        info = sized("tc_tensor_info")
        tc.get_tensor_info(self, info)
        return info

    def layout(self) -> tuple[tuple[int, ...], tuple[int, ...], int]:
        info = self.info()
        return unpack_layout(info.layout)

    def storage(self) -> Storage:
        out = ffi.new("tc_storage_t*")
        tc.get_tensor_storage(self, out)
        return Storage(out[0], self.lender)

    def read(self) -> torch.Tensor:
        """The same datatype and layout on a copy of the whole storage."""
        info, storage = self.info(), self.storage()
        copy = torch.UntypedStorage(info.storage_size)
        ffi.memmove(ffi.cast("void*", copy.data_ptr()), storage.bytes(), info.storage_size)
        dims, strides, offset = unpack_layout(info.layout)
        return torch.empty(0, dtype=DTYPES[info.datatype]).set_(copy, offset, dims, strides)


class TensorList(Handle):
    """Stands for a `tc_tensor_list` argument; `handle` is the struct, for an array of lists."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        handles = ffi.new("tc_tensor_t[]", [tensor.handle for tensor in tensors])
        self.handle = ffi.new("tc_tensor_list*", (len(tensors), handles))[0]
        self.lender = (handles, list(tensors))
