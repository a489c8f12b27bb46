"""Times the packages that a job imports itself, so that coord can suggest a `preload`."""

from __future__ import annotations

import os
import sys
from time import perf_counter
from typing import Any

SLOW = 0.02
STANDARD_LIBRARY = os.path.dirname(os.__file__)


class ImportTimer:
    def __init__(self, base: str, root: str) -> None:
        self._base, self._root = base + os.sep, root
        self.slow: dict[str, float] = {}  # No second counts twice.

        machinery: Any = sys.modules["importlib._bootstrap"]
        load = machinery._find_and_load

        def find_and_load(name: str, *args: Any) -> Any:
            known, start = len(self.slow), perf_counter()
            module = load(name, *args)
            elapsed = perf_counter() - start
            if elapsed >= SLOW and not name.startswith(("pytest", "_")):
                self._note(name, getattr(module, "__file__", None), elapsed, inner=list(self.slow)[known:])
            return module

        # Tracebacks and a warning's `stacklevel` pass over frames of this file name.
        find_and_load.__code__ = find_and_load.__code__.replace(co_filename=load.__code__.co_filename)
        machinery._find_and_load = find_and_load

    def _note(self, name: str, path: object, elapsed: float, inner: list[str]) -> None:
        if path == os.path.join(self._root, name, "__init__.py"):
            # The package under test. It may be unfit to preload, so what it imports stays listed.
            self.slow[name] = max(elapsed - sum(self.slow[each] for each in inner), 0)
        elif isinstance(path, str) and self._is_third_party(path):
            self.slow = {each: time for each, time in self.slow.items() if each not in inner} | {
                name: elapsed
            }

    def _is_third_party(self, path: str) -> bool:
        outside = path.removeprefix(self._base)
        return "-packages/" in outside or (outside == path and not path.startswith(STANDARD_LIBRARY))
