"""Whether what an import has left in this process can be shared with the jobs that are forked from it."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import os
import re
import signal
import sys
import threading
import warnings
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Callable

from .temporary_files import SavedFile, can_be_saved, temporary_paths

GPU_FILE = re.compile(r".*/(kfd|nvidiactl|nvidia-uvm|(nvidia|renderD|neuron|accel)\d+)")
# A management library may be forked, though it keeps such files open.
MANAGED_FILES = {
    "libnvidia-ml.": re.compile(r".*/(nvidiactl|nvidia-uvm|nvidia-cap\d+|nvidia\d+)"),
    "libamd_smi.": re.compile(r".*/renderD\d+"),
    "librocm_smi64.": re.compile(r".*/renderD\d+"),
}
HARMLESS_FILES = ("/dev/null", "/dev/urandom")
PF_EXITING = 4  # The kernel's flag of a thread that may be joined already, but is still listed.


def open_files() -> dict[str, str]:
    """What each descriptor of this process refers to."""
    files = {}
    with contextlib.suppress(OSError):
        for fd in os.listdir("/proc/self/fd"):
            with contextlib.suppress(OSError):
                files[fd] = os.readlink(f"/proc/self/fd/{fd}")
    return files


def opened_since(before: dict[str, str]) -> list[str]:
    return [path for fd, path in open_files().items() if fd not in before and path not in HARMLESS_FILES]


def fork_hazard() -> str | None:
    """What would be broken in a forked child, as the end of a sentence."""
    if cuda_has_started():
        return "opens a GPU (CUDA has started)"
    for path in unmanaged(filter(GPU_FILE.fullmatch, open_files().values())):
        return f"opens a GPU ({path})"
    for thread in threading.enumerate():
        if thread is not threading.current_thread():
            return f"leaves a thread running ({thread.name})"
    if has_children():
        return "leaves a process running"
    if signal.getsignal(signal.SIGCHLD) not in (signal.SIG_DFL, None):
        return "takes over SIGCHLD"
    return "starts a native library's threads" if has_lasting_threads() else None


def cuda_has_started() -> bool:
    """Until `cuInit`, the driver refuses to count, and asking it changes nothing."""
    try:
        count_devices = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD).cuDeviceGetCount
    except (OSError, AttributeError):
        return False
    return bool(count_devices(ctypes.byref(ctypes.c_int())) == 0)


def unmanaged(paths: Iterable[str]) -> list[str]:
    """Leaves out the files that a loaded management library accounts for."""
    remaining = list(paths)
    with contextlib.suppress(OSError):
        mapped = Path("/proc/self/maps").read_text(errors="replace") if remaining else ""
        if "/libze_intel_gpu." in mapped:  # Level Zero loads it as it starts, and opens render nodes too.
            return remaining
        for library, files in MANAGED_FILES.items():
            if f"/{library}" in mapped:
                remaining = [path for path in remaining if not files.fullmatch(path)]
    return remaining


def has_lasting_threads() -> bool:
    """A forked child would wait for ever on a pool such as GNU OpenMP's or XLA's."""
    if native_threads() <= 1:
        return False
    # Pools that do survive a fork, such as OpenBLAS's, stop their threads for it.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if (pid := os.fork()) == 0:
            os._exit(0)
    os.waitpid(pid, 0)
    return native_threads() > 1


def native_threads() -> int:
    count = 0
    for stat in Path("/proc/self/task").glob("*/stat"):
        with contextlib.suppress(OSError, IndexError):
            name, _, fields = stat.read_bytes().rpartition(b")")
            exiting = int(fields.split()[6]) & PF_EXITING
            count += not exiting and b"(jemalloc" not in name  # It restarts its own.
    return count


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def end_children() -> None:
    for listing in Path("/proc/self/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for pid in map(int, listing.read_text().split()):
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)


def supervisors_children() -> set[str]:
    """A daemon becomes one of them. The supervisor is the parent of this session's leader."""
    try:
        supervisor = int(Path(f"/proc/{os.getsid(0)}/stat").read_bytes().rpartition(b")")[2].split()[1])
        return set(Path(f"/proc/{supervisor}/task/{supervisor}/children").read_text().split())
    except OSError:
        return set()


def shared_memory() -> set[bytes]:
    """Through such a mapping, as of a `multiprocessing.Event`, one job would change the next."""
    with contextlib.suppress(OSError):
        return set(re.findall(rb" rw.s .*", Path("/proc/self/maps").read_bytes()))
    return set()


def count_exit_handlers() -> int:
    return atexit._ncallbacks() + len(weakref.finalize._registry)  # type: ignore[attr-defined]


class ImportEffects:
    """What has changed since this was made."""

    def __init__(self, temporary: set[str]) -> None:
        """`temporary` is an earlier look at `temporary_paths`."""
        self._files = open_files()
        self._temporary = temporary
        self._processes = supervisors_children()
        self._shared_memory = shared_memory()
        self._exit_handlers = count_exit_handlers()
        self._exit_handler = False
        self._folders: list[str] = []

    @contextlib.contextmanager
    def watching(self, root: str) -> Iterator[None]:
        """An exit handler tends to remove what its import has made, for all later jobs too."""
        original, original_mkdir = atexit.register, os.mkdir

        def mkdir(path: Any, *args: Any, **kwargs: Any) -> None:
            original_mkdir(path, *args, **kwargs)
            self._folders.append(os.path.abspath(os.fsdecode(path)))

        def register(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            caller = sys._getframe(1).f_code.co_filename
            self._exit_handler |= caller.startswith(root + os.sep) and "-packages/" not in caller[len(root) :]
            return original(function, *args, **kwargs)

        atexit.register, os.mkdir = register, mkdir  # type: ignore[assignment]
        try:
            yield
        finally:
            atexit.register, os.mkdir = original, original_mkdir

    def hazard(self) -> str | None:
        """As `fork_hazard`, and also what one job would spoil for the next."""
        hazards = [fork_hazard(), "registers an exit handler" if self._exit_handler else None]
        hazards += ["leaves a daemon running" for _ in supervisors_children() - self._processes]
        hazards += [f"keeps {path} open" for path in unmanaged(opened_since(self._files))]
        hazards += [f"writes {path}" for path in self._new_temporary() if not can_be_saved(path)]
        hazards += ["maps shared memory" for _ in shared_memory() - self._shared_memory]
        if count_exit_handlers() > self._exit_handlers:
            others = set(filter(os.path.isdir, self._folders)).difference(self._new_temporary())
            hazards += [f"makes {path}, which an exit handler may remove" for path in others]
        return next(filter(None, hazards), None)

    def end_processes(self) -> None:
        end_children()
        for pid in supervisors_children() - self._processes:
            with contextlib.suppress(OSError):
                os.kill(int(pid), signal.SIGKILL)

    def remove_files(self) -> None:
        for path in reversed(self._new_temporary()):
            with contextlib.suppress(OSError):
                os.rmdir(path) if os.path.isdir(path) else os.remove(path)

    def saved_files(self) -> list[SavedFile]:
        """Those under TMPDIR, which the agent empties between jobs."""
        return [SavedFile.of(path) for path in self._new_temporary() if can_be_saved(path)]

    def _new_temporary(self) -> list[str]:
        return [path for path in temporary_paths() if path not in self._temporary]
