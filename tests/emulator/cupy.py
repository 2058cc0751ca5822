"""The part of CuPy that the back end uses, over NumPy. It is as strict about mixing the two memories.

Launches and uploads wait in their stream until something reads their results, so a missing wait shows.
"""

import ctypes
import random
import threading
import weakref
from types import SimpleNamespace

import numpy as np

from emulator import ptx

#: What each piece of machine code was assembled from.
sources = {}
_MEMORY = 2**33
_running = threading.RLock()
_order = random.Random(0)  # half the launches run their blocks, warps and lanes backwards
_streams, _pinned = weakref.WeakValueDictionary(), weakref.WeakValueDictionary()


class Stream:
    _current = threading.local()

    def __init__(self, non_blocking=False):
        self.queue, self._capturing, self.ptr = [], False, id(self)
        _streams[self.ptr] = self

    def use(self):
        Stream._current.stream = self
        return self

    def __enter__(self):
        vars(Stream._current).setdefault("entered", []).append(self)
        return self.use()

    def __exit__(self, *_):  # as in CuPy, this forgets a stream that `use` had set
        Stream._current.entered.pop()
        [_NULL, *Stream._current.entered][-1].use()

    def synchronize(self):
        assert not self._capturing, "a stream that is being captured was made to wait"
        with _running:
            while self.queue:
                self.queue.pop(0)()

    @property
    def done(self):
        return not self.queue

    def begin_capture(self):
        assert self is not _NULL and not self.queue
        self._capturing = True

    def end_capture(self):
        recorded, self.queue, self._capturing = self.queue, [], False
        return SimpleNamespace(launch=lambda: get_current_stream().queue.extend(recorded))


_NULL = Stream()


def asnumpy(array):
    return array.get()


def get_current_stream():
    return getattr(Stream._current, "stream", _NULL)


def _unwrap(value):
    if isinstance(value, tuple | list):
        return type(value)(map(_unwrap, value))
    if isinstance(value, np.ndarray):
        raise TypeError("Unsupported type <class 'numpy.ndarray'>")
    return value.memory if isinstance(value, ndarray) else value


def _wrap(value):
    if isinstance(value, tuple):
        return tuple(map(_wrap, value))
    return ndarray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def _operation(function):
    def call(*arguments, **options):
        get_current_stream().synchronize()
        return _wrap(function(*_unwrap(arguments), **options))

    return call


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, memory):
        self.memory = memory

    def __getattr__(self, name):
        if name in {"shape", "strides", "ndim", "size", "itemsize", "dtype", "flags", "real"}:
            return _wrap(getattr(self.memory, name))
        if name in {"view", "transpose"} or (name == "reshape" and self.flags.c_contiguous):
            return lambda *arguments: ndarray(getattr(self.memory, name)(*arguments))
        if name in {"all", "any", "argmax", "astype", "copy", "reshape", "sum", "tolist"}:
            return _operation(getattr(self.memory, name))
        raise AttributeError(name)

    def __array__(self, *_, **__):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`")

    def __array_ufunc__(self, function, method, *arguments, out=()):
        return _operation(function)(*arguments, *out)

    def __array_function__(self, function, types, arguments, options):
        return _operation(function)(*arguments, **options)

    def __getitem__(self, index):
        if any(isinstance(each, ndarray) for each in (index if isinstance(index, tuple) else [index])):
            get_current_stream().synchronize()
        return _wrap(self.memory[_unwrap(index)])

    __setitem__ = _operation(np.ndarray.__setitem__)
    __bool__, __int__ = _operation(bool), _operation(int)

    def __len__(self):
        return len(self.memory)

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, stream=None):
        return self.memory

    @property
    def data(self):
        return SimpleNamespace(ptr=self.memory.ctypes.data)

    def fill(self, value):
        get_current_stream().queue.append(lambda: self.memory.fill(value))

    def get(self, out=None):
        get_current_stream().synchronize()
        if out is None:
            return self.memory.copy()
        assert (out.shape, out.dtype, out.flags.c_contiguous) == (self.shape, self.dtype, True)
        out[...] = self.memory
        return out

    def set(self, array):
        assert (array.shape, array.dtype, self.flags.c_contiguous) == (self.shape, self.dtype, True)
        get_current_stream().synchronize()
        self.memory[...] = array


def empty(shape, dtype):
    memory = np.empty(shape, dtype)
    memory.reshape(-1).view(np.uint8).fill(0xCD)
    return ndarray(memory)


def asarray(array, blocking=False):
    if isinstance(array, ndarray):
        return array
    copy, staged = empty(array.shape, array.dtype), array.copy()
    get_current_stream().queue.append(lambda: np.copyto(copy.memory, staged))
    if blocking:
        get_current_stream().synchronize()
    return copy


def from_dlpack(array):
    return ndarray(array.__dlpack__(stream=get_current_stream()))


def get_default_memory_pool():
    return SimpleNamespace(free_bytes=lambda: 0)


arange, ascontiguousarray, concatenate, nonzero, ones, searchsorted, stack, zeros = map(
    _operation,
    (
        np.arange,
        np.ascontiguousarray,
        np.concatenate,
        np.nonzero,
        np.ones,
        np.searchsorted,
        np.stack,
        np.zeros,
    ),
)


class Module:
    def load(self, cubin):
        self._ptx = sources[cubin]
        self._run, self._sizes = ptx.build(self._ptx)

    def get_function(self, name):
        assert f".entry {name}(" in self._ptx
        return self._launch

    def _launch(self, grid, block, arguments):
        assert 0 < grid[0] < 2**31 and 0 < (*grid, 1)[1] <= 65_535 and f".maxntid {block[0]}," in self._ptx
        arrays = [each.memory for each in arguments if isinstance(each, ndarray)]
        scalars = [np.uint64(each.data.ptr) if isinstance(each, ndarray) else each for each in arguments]
        assert [each.itemsize for each in scalars] == self._sizes
        values = [int.from_bytes(each.tobytes(), "little") for each in scalars]
        spans = [bound for array in arrays if array.size for bound in np.lib.array_utils.byte_bounds(array)]

        def run(alive=arrays):
            shape = (ctypes.c_uint32 * 3)(*(*grid, 1)[:2], *block)
            listed = ((ctypes.c_uint64 * len(numbers))(*numbers) for numbers in (values, spans))
            fault = self._run(shape, *listed, len(spans) // 2, _order.random() < 0.5)
            assert fault is None, f"{self._ptx.partition('.entry ')[2].partition('(')[0]}: {fault.decode()}"

        get_current_stream().queue.append(run)


def Device(number=0):
    return SimpleNamespace(id=number, compute_capability="90", mem_info=(_MEMORY, _MEMORY), use=lambda: None)


def _alloc_pinned_memory(size):
    memory = np.full(size, 0xCD, np.uint8)
    _pinned[memory.ctypes.data] = memory
    return memory


def _is_pinned(address):
    return any(start <= address < start + len(memory) for start, memory in list(_pinned.items()))


def _memcpy_async(target, source, size, kind, stream):
    assert kind == 4 and _is_pinned(target) != _is_pinned(source)
    _streams[stream].queue.append(lambda: ctypes.memmove(target, source, size))


cuda = SimpleNamespace(
    Device=Device,
    Module=Module,
    Stream=Stream,
    alloc_pinned_memory=_alloc_pinned_memory,
    get_current_stream=get_current_stream,
    runtime=SimpleNamespace(
        getDeviceCount=lambda: 1,
        CUDARuntimeError=RuntimeError,
        memcpyAsync=_memcpy_async,
        memcpyDefault=4,
        memoryTypeHost=1,
        pointerGetAttributes=lambda address: SimpleNamespace(type=int(_is_pinned(address))),
    ),
)
