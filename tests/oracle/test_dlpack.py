"""Real PyTorch and NumPy tensors go in and come out through DLPack, on the same bytes."""

import ctypes
import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest
import torch
from binding import DATATYPES, NULL, ROOT, Failure, Tensor, ffi, scalar, tc

NUMPY_DTYPES = {dtype: torch.empty(0, dtype=dtype).numpy().dtype for dtype in DATATYPES if dtype != torch.bfloat16}
PEERS = [(torch, dtype) for dtype in DATATYPES] + [(np, dtype) for dtype in NUMPY_DTYPES]
VIEWS = {
    "whole": lambda array: array,
    "transposed": lambda array: array.swapaxes(0, 2),
    "sliced": lambda array: array[1:, ::2, 1:4],
    "no_dims": lambda array: array[1, 2, 3, ...],
}
# By whether the struct is versioned.
NAMES = {True: b"dltensor_versioned", False: b"dltensor"}
USED_NAMES = {True: b"used_dltensor_versioned", False: b"used_dltensor"}
STRUCTS = {True: "struct DLManagedTensorVersioned*", False: "struct DLManagedTensor*"}
DELETER_WORDS = {True: 2, False: 7}

Deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def python_function(name, *signature):
    return ctypes.PYFUNCTYPE(*signature)((name, ctypes.pythonapi))


new_capsule = python_function("PyCapsule_New", ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
open_capsule = python_function("PyCapsule_GetPointer", ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
rename_capsule = python_function("PyCapsule_SetName", ctypes.c_int, ctypes.py_object, ctypes.c_char_p)


class Deletions:
    """Counts the calls of a managed tensor's deleter, and passes them on."""

    def __init__(self, address, versioned):
        slot = ctypes.c_void_p.from_address(address + 8 * DELETER_WORDS[versioned])
        self.count, self.original, self.counting = 0, Deleter(slot.value), Deleter(self.delete)
        slot.value = ctypes.cast(self.counting, ctypes.c_void_p).value
        EVERY_COUNTER.append(self)

    def delete(self, managed):
        self.count += 1
        self.original(managed)


EVERY_COUNTER = []  # A deleter may run after its test has failed.


def take(array, versioned=True):
    capsule = array.__dlpack__(max_version=(1, 0) if versioned else None)
    address = open_capsule(capsule, NAMES[versioned])
    deletions, out = Deletions(address, versioned), ffi.new("tc_tensor_t*")
    (tc.from_dlpack if versioned else tc.from_dlpack_unversioned)(ffi.cast(STRUCTS[versioned], address), 0, out)
    rename_capsule(capsule, USED_NAMES[versioned])
    return Tensor(out[0]), deletions


class Offer:
    """An export, for one call of a peer's `from_dlpack`."""

    def __init__(self, tensor, versioned=True):
        out = ffi.new(STRUCTS[versioned] + "*")
        (tc.to_dlpack if versioned else tc.to_dlpack_unversioned)(tensor, 0, out)
        address = int(ffi.cast("uintptr_t", out[0]))
        self.deletions, self.capsule = Deletions(address, versioned), new_capsule(address, NAMES[versioned], None)

    def __dlpack__(self, **_):
        return self.capsule

    def __dlpack_device__(self):
        return 1, 0


def sample(peer, dtype):
    tensor = torch.arange(2, 62).reshape(3, 4, 5).to(dtype)
    return tensor if peer is torch else tensor.numpy().copy()


def describe(item):
    """The first element's address, the shape, and the strides in elements."""
    if isinstance(item, Tensor):
        return int(ffi.cast("uintptr_t", item.info().data)), *item.layout()[:2]
    if isinstance(item, torch.Tensor):
        return item.data_ptr(), tuple(item.shape), item.stride()
    return item.ctypes.data, item.shape, tuple(stride // item.itemsize for stride in item.strides)


def everywhere(test):
    test = pytest.mark.parametrize(("peer", "dtype"), PEERS, ids=lambda each: getattr(each, "__name__", str(each)))(
        test
    )
    test = pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)(test)
    return pytest.mark.parametrize("versioned", [True, False], ids=["versioned", "unversioned"])(test)


@everywhere
def test_a_peers_tensor_comes_in(peer, dtype, view, versioned):
    base, expected = sample(peer, dtype), sample(peer, dtype)
    array = view(base)
    tensor, deletions = take(array, versioned)
    assert describe(tensor) == describe(array)
    assert tensor.info().datatype == DATATYPES[dtype]
    assert tensor.read().tolist() == array.tolist()

    tc.fill(tensor, scalar(0), 0, NULL)
    view(expected)[...] = 0
    assert base.tolist() == expected.tolist()
    array[...] = 1
    assert tensor.read().tolist() == array.tolist()

    assert deletions.count == 0
    tensor.delete()
    assert deletions.count == 1


@everywhere
def test_our_tensor_goes_out(peer, dtype, view, versioned):
    source = view(sample(torch, dtype))
    tensor = Tensor.copy_of(source)
    offer = Offer(tensor, versioned)
    array = peer.from_dlpack(offer)
    assert describe(array) == describe(tensor)
    assert array.dtype == (dtype if peer is torch else NUMPY_DTYPES[dtype])
    assert array.tolist() == source.tolist()

    tc.fill(tensor, scalar(0), 0, NULL)
    assert array.tolist() == torch.zeros_like(source).tolist()
    if versioned or peer is torch:  # NumPy takes an unversioned tensor as read-only.
        array[...] = 1
        assert tensor.read().tolist() == torch.ones_like(source).tolist()

    values = array.tolist()
    tensor.delete()
    assert (offer.deletions.count, array.tolist()) == (0, values)
    del array
    assert offer.deletions.count == 1


def test_numpys_bytes_reach_pytorch_and_live_as_long_as_they_are_used():
    array = np.arange(6.0)
    alive, address = weakref.ref(array), array.ctypes.data
    tensor, _ = take(array)
    result = torch.from_dlpack(Offer(tensor))
    tensor.delete()
    del array
    gc.collect()
    assert alive() is not None
    assert (result.data_ptr(), result.tolist()) == (address, [0, 1, 2, 3, 4, 5])
    del result
    assert alive() is None


@pytest.mark.parametrize("peer", [torch, np])
def test_an_empty_tensor_goes_in_and_out(peer):
    tensor, deletions = take(peer.zeros((2, 0, 3)))
    assert tuple(peer.from_dlpack(Offer(tensor)).shape) == (2, 0, 3)
    tensor.delete()
    assert deletions.count == 1


def test_a_read_only_array_stays_so():
    tensor, _ = take(np.broadcast_to(np.arange(3), (2, 3)))
    with pytest.raises(Failure, match=r"invalid_state.*read-only"):
        tc.fill(tensor, scalar(0), 0, NULL)
    back = np.from_dlpack(Offer(tensor))
    assert (back.flags.writeable, back.tolist()) == (False, [[0, 1, 2]] * 2)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.arange(4.0)[::-1], r"unsupported_parameter.*negative stride"),
        (np.zeros(17, np.uint8)[1:].view(np.float32), r"invalid_parameter.*not aligned"),
        (torch.zeros(3, dtype=torch.float8_e4m3fn), r"unsupported_parameter.*code 10, 8 bits"),
        (np.zeros((1,) * 17), r"unsupported_parameter.*17"),
    ],
)
def test_a_refused_tensor_is_still_its_producers(array, message):
    capsule = array.__dlpack__(max_version=(1, 0))
    address = open_capsule(capsule, NAMES[True])
    deletions = Deletions(address, True)
    with pytest.raises(Failure, match=message):
        tc.from_dlpack(ffi.cast(STRUCTS[True], address), 0, ffi.new("tc_tensor_t*"))
    assert deletions.count == 0
    del capsule
    assert deletions.count == 1


def check_syntax(standard, headers, source):
    language = "c++" if "++" in standard else "c"
    options = [f"-std={standard}", "-Wall", "-Wextra", "-Werror", "-pedantic", "-fsyntax-only"]
    paths = [f"-I{ROOT}/include", "-idirafter", f"{sys.prefix}/include"]
    text = "".join(f"#include <{header}>\n" for header in headers) + source
    subprocess.run(["cc", *options, *paths, "-x", language, "-"], input=text, text=True, check=True)


@pytest.mark.parametrize("standard", ["c99", "c++11"])
@pytest.mark.parametrize(
    "headers",
    [["tensorcore.h"], ["dlpack/dlpack.h", "tensorcore.h"], ["tensorcore.h", "dlpack/dlpack.h"]],
    ids="+".join,
)
def test_the_header_agrees_with_dlpacks(standard, headers):
    tag = "struct" if len(headers) == 1 else ""
    source = f"""
        tc_status again({tag} DLManagedTensorVersioned* in, {tag} DLManagedTensor** out, tc_tensor_t* tensor) {{
          tc_from_dlpack(in, 0, tensor);
          return tc_to_dlpack_unversioned(*tensor, 0, out);
        }}"""
    check_syntax(standard, headers, source)
