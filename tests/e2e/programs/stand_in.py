"""What a suite does with a stand-in GPU: the fake CUDA of tests/fakes, with its memory and its time."""

import ctypes
import functools

GIB = 1 << 30


@functools.cache
def cuda():
    library, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    assert library.cuInit(0) == 0
    assert library.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert library.cuCtxSetCurrent(context) == 0
    return library


def free_gib():
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    assert cuda().cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total)) == 0
    return free.value / GIB


def allocate(gib):
    """Until the process ends, as with a caching allocator."""
    if cuda().cuMemAlloc_v2(ctypes.byref(ctypes.c_void_p()), ctypes.c_size_t(int(gib * GIB))):
        raise RuntimeError("CUDA error: out of memory")


def compute(seconds):
    """Takes longer while other processes compute on the same GPU."""
    kernel, time = ctypes.c_void_p(), ctypes.c_uint64(int(seconds * 1e6))
    parameters = (ctypes.c_void_p * 1)(ctypes.addressof(time))
    assert cuda().cuModuleGetFunction(ctypes.byref(kernel), None, b"compute") == 0
    assert cuda().cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, None, parameters, None) == 0
