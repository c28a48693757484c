"""Tensors that exist twice, in the library and in PyTorch, and the comparison after each call."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from binding import DATATYPES, NULL, Failure, Storage, Tensor, check, ffi, lib, sized, torch_layout, unpack_layout
from differences import INVALID, STATE, UNSUPPORTED, Refusal, Rule
from samples import pool

type Dims = tuple[int, ...]
type Layout = tuple[Dims, Dims, int]

# Reused, since most of the time goes into comparing.
_STORAGE_INFO, _TENSOR_INFO = sized("tc_storage_info"), sized("tc_tensor_info")


def bytes_of(storage: torch.UntypedStorage) -> memoryview:
    size = storage.nbytes()
    return memoryview(ffi.buffer(ffi.cast("char*", storage.data_ptr()), size) if size else bytearray())


def unresizable(size: int) -> torch.UntypedStorage:
    return torch.from_numpy(np.zeros(size, np.uint8)).untyped_storage()


@dataclass(eq=False)
class Store:
    ours: Storage
    twin: torch.UntypedStorage
    dtype: torch.dtype
    flags: int
    # The bytes past these are new, and have no defined value yet.
    num_defined: int = 0
    num_tensors: int = 0


@dataclass(eq=False)
class Pair:
    ours: Tensor
    twin: torch.Tensor
    store: Store
    flags: int
    # The latest run of bytes that its dense layouts have filled, and the storage that they are of.
    covered: range = range(0)
    covered_store: Store | None = None

    def note_covered(self) -> None:
        if self.covered_store is not self.store:
            self.covered, self.covered_store = range(0), self.store
        if self.twin.numel() and torch.ops.aten.is_non_overlapping_and_dense(self.twin):
            start, old = self.twin.storage_offset() * self.twin.itemsize, self.covered
            stop = start + self.twin.nbytes
            touches = start <= old.stop and old.start <= stop
            self.covered = range(min(start, old.start), max(stop, old.stop)) if touches else range(start, stop)


class UnknownName(Exception):
    """A sequence was shortened by a call that a later one needs."""


@dataclass
class Twins:
    live: dict[str, Pair] = field(default_factory=dict)
    deleted: dict[str, Pair] = field(default_factory=dict)
    warnings_expected: int = 0
    warnings_logged: int = 0
    num_refused: int = 0
    _snapshot: list[bytes] = field(default_factory=list)
    _failure: Failure | None = None
    _filled: set[Store] = field(default_factory=set)
    _bytes_drawn: int = 0

    def __getitem__(self, name: str) -> Pair:
        if name not in self.live and name not in self.deleted:
            raise UnknownName(name)
        return self.live.get(name) or self.deleted[name]

    def store_of(self, name: str) -> Store:
        if name not in self.live:
            raise UnknownName(name)
        return self.live[name].store

    def delete(self, name: str) -> None:
        self.deleted[name] = self.live.pop(name)
        self.deleted[name].ours.delete()
        self._snapshot = self._compare()

    def attempt(self, names: Sequence[str], status: int, model: Callable[[], object], outs_kept: bool = True) -> None:
        """The library's call on these tensors gave `status`; `model` now makes it in PyTorch."""
        failure = self._failure = Failure(status) if status else None
        layouts = [(pair, torch_layout(pair.twin)) for pair in map(self.__getitem__, names)]
        try:
            if any(name in self.deleted for name in names):
                raise Refusal("a deleted tensor, and perhaps another fault", INVALID, UNSUPPORTED, STATE)
            model()
        except Refusal as refusal:
            assert failure, f"the call succeeded, but PyTorch says: {refusal}"
            assert failure.status in refusal.statuses, f"{failure}, but PyTorch says: {refusal}"
            assert outs_kept, f"{failure}, but it wrote to an _out argument"
            self.num_refused += 1
            for pair, layout in layouts:
                self._restore(pair, layout)
            assert self._compare() == self._snapshot, f"{failure}, but it changed something"
        else:
            self.confirm_success()
            self._snapshot = self._compare()

    def confirm_success(self) -> None:
        """For a model that has found nothing to refuse, and goes on to look at the library's results."""
        assert not self._failure, f"PyTorch succeeds, but the library says {self._failure}"

    @staticmethod
    def _restore(pair: Pair, layout: Layout) -> None:
        store = pair.store
        grew = store.twin.nbytes() != store.num_defined
        Rule.FAILURE_CHANGES_NOTHING.applies(grew or torch_layout(pair.twin) != layout)
        if grew:
            store.twin.resize_(store.num_defined)
        pair.twin = torch.empty(0, dtype=pair.twin.dtype).set_(store.twin).as_strided_(*layout)

    def define_new_bytes(self, store: Store) -> None:
        """Gives the twin's new bytes values; `_compare` passes them on to the library."""
        new, values = bytes_of(store.twin)[store.num_defined :], bytes_of(pool(store.dtype).untyped_storage())
        for start in range(0, len(new), 1024):
            piece = new[start : start + 1024]
            self._bytes_drawn += 16 * 37
            source = self._bytes_drawn % 2048 + store.num_defined % 16
            piece[:] = values[source : source + len(piece)]
        self._filled.add(store)

    def _compare(self) -> list[bytes]:
        """Holds everything that is alive against PyTorch, and returns all that the library says of it."""
        assert self.warnings_logged == self.warnings_expected, f"{self.warnings_logged} warnings were logged"
        snapshot, addresses = [], {}
        for store in dict.fromkeys(pair.store for pair in self.live.values()):
            info, store.num_tensors = _STORAGE_INFO, 0
            check(lib.tc_get_storage_info(store.ours, info))
            assert (info.size, info.flags) == (store.twin.nbytes(), store.flags), f"a storage has {info.size} bytes"
            ours = ffi.buffer(info.data, info.size) if info.size else bytearray()
            if info.size > store.num_defined:
                if store not in self._filled:
                    self.define_new_bytes(store)
                ours[store.num_defined :] = bytes_of(store.twin)[store.num_defined :]
                store.num_defined = info.size
            snapshot.append(bytes(ours))
            assert snapshot[-1] == bytes_of(store.twin).tobytes(), "a storage's bytes differ from PyTorch's"
            addresses[store] = ffi.cast("char*", info.data)
        self._filled.clear()
        for name, pair in self.live.items():
            info, twin, store = _TENSOR_INFO, pair.twin, pair.store
            store.num_tensors += 1
            pair.note_covered()
            check(lib.tc_get_tensor_info(pair.ours, info))
            layout, expected = unpack_layout(info.layout), torch_layout(twin)
            assert layout == expected, f"{name} has the layout {layout}, not {expected}"
            data = addresses[store] + layout[2] * twin.itemsize if twin.numel() else NULL
            assert (info.data, info.num_elements, info.datatype) == (data, twin.numel(), DATATYPES[twin.dtype]), name
            assert (info.storage_size, info.flags) == (store.num_defined, pair.flags | store.flags), name
            snapshot.append(ffi.buffer(info)[:])
        return snapshot
