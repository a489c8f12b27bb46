"""What the suites of test_hardware.py do with their first GPU, through the vendor's runtime alone."""

import os
from ctypes import (
    CDLL,
    Structure,
    byref,
    c_char_p,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
    create_string_buffer,
)

WILD_WRITE_PTX = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry wild() { .reg .b64 %p; .reg .b32 %v;
  mov.u64 %p, 8; mov.u32 %v, 1; st.global.u32 [%p], %v; ret; }
"""
WILD_WRITE_HIP = b'extern "C" __global__ void wild() { *(volatile int*)8 = 1; }'
ONE_THREAD = (1, 1, 1, 1, 1, 1, 0, None, None, None)


def load_rocm(*names):
    folders = ("", os.environ.get("ROCM_PATH", "/opt/rocm") + "/lib/")
    for name in names:
        for path in (f"{folder}lib{name}.so{end}" for folder in folders for end in ("", ".7", ".6", ".5")):
            try:
                return CDLL(path)
            except OSError:
                continue
    raise OSError(f"cannot load lib{names[0]}")


class Runtime:
    def call(self, name, *arguments, library=None):
        if status := getattr(library or self.library, name)(*arguments):
            raise RuntimeError(f"{name}: {self.describe(status)}")

    def make(self, name, *arguments, library=None):
        """For a call whose first argument takes a new handle."""
        handle = c_void_p()
        self.call(name, byref(handle), *arguments, library=library)
        return handle


class Cuda(Runtime):
    def __init__(self):
        self.library = CDLL("libcuda.so.1")
        self.call("cuInit", 0)
        self.call("cuCtxSetCurrent", self.make("cuDevicePrimaryCtxRetain", 0))

    def describe(self, status):
        text = c_char_p()
        self.library.cuGetErrorString(status, byref(text))
        return (text.value or b"unknown error").decode()

    def allocate(self, size):
        self.make("cuMemAlloc_v2", c_size_t(size))

    def write_wildly(self):
        kernel = self.make("cuModuleGetFunction", self.make("cuModuleLoadData", WILD_WRITE_PTX), b"wild")
        self.call("cuLaunchKernel", kernel, *ONE_THREAD)
        self.call("cuCtxSynchronize")


class Hip(Runtime):
    def __init__(self):
        self.library = load_rocm("amdhip64")
        self.library.hipGetErrorString.restype = c_char_p
        self.call("hipInit", 0)

    def describe(self, status):
        return "HIP error: " + self.library.hipGetErrorString(status).decode()

    def allocate(self, size):
        self.make("hipMalloc", c_size_t(size))

    def write_wildly(self):
        compiler, size = load_rocm("hiprtc", "amdhip64"), c_size_t()
        program = self.make(
            "hiprtcCreateProgram", WILD_WRITE_HIP, b"wild.hip", 0, None, None, library=compiler
        )
        self.call("hiprtcCompileProgram", program, 0, None, library=compiler)
        self.call("hiprtcGetCodeSize", program, byref(size), library=compiler)
        code = create_string_buffer(size.value)
        self.call("hiprtcGetCode", program, code, library=compiler)
        kernel = self.make("hipModuleGetFunction", self.make("hipModuleLoadData", code), b"wild")
        self.call("hipModuleLaunchKernel", kernel, *ONE_THREAD)
        self.call("hipDeviceSynchronize")


class LevelZero(Runtime):
    class Options(Structure):
        _fields_ = (("type", c_uint32), ("next", c_void_p), ("zeros", c_uint64))

    def __init__(self):
        self.library = CDLL("libze_loader.so.1")
        driver, self.device, self.context = c_void_p(), c_void_p(), c_void_p()
        self.call("zeInit", 1)
        self.call("zeDriverGet", byref(c_uint32(1)), byref(driver))
        self.call("zeDeviceGet", driver, byref(c_uint32(1)), byref(self.device))
        self.call("zeContextCreate", driver, byref(self.Options(0xD)), byref(self.context))

    def describe(self, status):
        return "out of memory" if status in (0x70000003, 0x78000009) else hex(status)

    def allocate(self, size):
        options, alignment = byref(self.Options(0x15)), c_size_t(64)
        self.call(
            "zeMemAllocDevice",
            self.context,
            options,
            c_size_t(size),
            alignment,
            self.device,
            byref(c_void_p()),
        )


def start():
    return {"nvidia": Cuda, "amd": Hip, "intel": LevelZero}[os.environ["GPU_VENDOR"]]()
