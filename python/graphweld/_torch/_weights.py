"""Tells at each call whether a weight still holds the numbers that were compiled in.

A tensor's version counter misses writes through `.data`, a batch norm's updates and all writes to
inference tensors. So we mark the weight's storage as copy-on-write, with no second owner. PyTorch
takes that mark off, without copying, whenever it hands out a pointer that could be written through.
"""

import ctypes
import hashlib
import itertools
import threading
import weakref
from pathlib import Path

import torch

# Something that takes the mark off between all calls would have us hash the weight each time.
_MOST_ALARMS_IN_A_ROW = 4

_serials = itertools.count()
_lock = threading.RLock()
_watches: dict[int, "_Watch"] = {}  # By the `id` of the storage.


class Contents:
    """Stands for what a storage holds. It dies when that changes, or when the storage does."""

    def __init__(self, digest: bytes) -> None:
        self.digest = digest
        self.serial = next(_serials)


class _Watch:
    def __init__(self) -> None:
        self.contents: Contents | None = None
        self.alarms = 0
        self.is_hopeless = False

    def renew(self, weight: torch.Tensor, storage: torch.UntypedStorage) -> None:
        before, self.contents = self.contents, None
        if self.is_hopeless or _has_unseen_writers(storage):
            return
        self.alarms += 1
        if self.alarms > _MOST_ALARMS_IN_A_ROW or not _mark(weight, storage):
            self.is_hopeless = True
            return
        start = weight.const_data_ptr() - weight.storage_offset() * weight.element_size()
        digest = hashlib.sha256((ctypes.c_char * storage.nbytes()).from_address(start)).digest()
        self.contents = before if before and before.digest == digest else Contents(digest)


def contents_of(weight: torch.Tensor) -> Contents | None:
    """The same object as long as the numbers are the same, or None if we couldn't tell."""
    storage = weight.untyped_storage()
    with _lock:
        watch = _watches.get(id(storage))
        if watch is None:
            watch = _watches[id(storage)] = _Watch()
            weakref.finalize(storage, _watches.pop, id(storage))
        if watch.contents and torch._C._is_cow_tensor(weight):
            watch.alarms = 0
        elif weight.numel() > 0:
            watch.renew(weight, storage)
        return watch.contents


def _has_unseen_writers(storage: torch.UntypedStorage) -> bool:
    """Another process may write shared memory, and NumPy may write what it was once given.

    `Tensor.numpy` fixes the storage's size for good, and its array is one more user while it lives.
    """
    own_users = 2  # The weight, and the Python object of its storage.
    has_other_users = torch._C._storage_Use_Count(storage._cdata) > own_users
    return bool(storage.is_shared() or (has_other_users and not storage.resizable()))


def _mark(weight: torch.Tensor, storage: torch.UntypedStorage) -> bool:
    """PyTorch can only mark memory that it allocated. Checkpoints are often mapped instead."""
    if _try_to_mark(weight):
        return True
    if not _is_private_mapping_of_file(weight.const_data_ptr()):
        return False
    storage._swap_data_ptr_(storage.clone())
    return _try_to_mark(weight)


def _try_to_mark(weight: torch.Tensor) -> bool:
    try:
        torch._lazy_clone(weight.detach())
    except RuntimeError:
        return False
    return True


def _is_private_mapping_of_file(address: int) -> bool:
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        span, permissions, _, _, inode, *_ = line.split()
        start, end = (int(bound, 16) for bound in span.split(b"-"))
        if start <= address < end:
            return permissions.endswith(b"p") and inode != b"0"
    return False
