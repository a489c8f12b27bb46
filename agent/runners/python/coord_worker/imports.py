"""Times the packages that a job imports itself, so that coord can suggest a `preload`."""

from __future__ import annotations

import os
import sys
from time import perf_counter
from typing import Any

SLOW = 0.05
STANDARD_LIBRARY = os.path.dirname(os.__file__)


class ImportTimer:
    def __init__(self, base: str) -> None:
        self._base = base + os.sep
        self.slow: dict[str, float] = {}  # The outermost ones only.

        machinery: Any = sys.modules["importlib._bootstrap"]
        load = machinery._find_and_load

        def find_and_load(name: str, *args: Any) -> Any:
            known, start = len(self.slow), perf_counter()
            module = load(name, *args)
            elapsed = perf_counter() - start
            if elapsed >= SLOW and not name.startswith(("pytest", "_")) and self._is_third_party(module):
                self.slow = {**dict(list(self.slow.items())[:known]), name: elapsed}
            return module

        # Tracebacks and a warning's `stacklevel` pass over frames of this file name.
        find_and_load.__code__ = find_and_load.__code__.replace(co_filename=load.__code__.co_filename)
        machinery._find_and_load = find_and_load

    def _is_third_party(self, module: object) -> bool:
        path = getattr(module, "__file__", None)
        if not isinstance(path, str):
            return False
        outside = path.removeprefix(self._base)
        return "-packages/" in outside or (outside == path and not path.startswith(STANDARD_LIBRARY))
