"""Lets a preloaded package hold the `sys.stdout` and `sys.stderr` that its job would have given it."""

from __future__ import annotations

import gc
import sys
import types
from collections.abc import Iterator
from functools import partial
from operator import setitem
from typing import Any, Callable

NAMES = ("stdout", "stderr")
Setter = Callable[[Any], None]


class StreamTracker:
    """Each package is imported with streams of its own, so that it shows afterwards where it has put them."""

    def __init__(self) -> None:
        self._originals: dict[str, Any] = {}
        self._streams: dict[tuple[str, str], Any] = {}
        self._package = ""
        self._setters: dict[str, list[tuple[str, Setter]]] = {}

    def begin(self) -> None:
        self._originals = {name: getattr(sys, name) for name in NAMES}

    def switch_to(self, package: str) -> str:
        """Returns the package before. With "" the real streams come back."""
        before, self._package = self._package, package
        for name in NAMES if package != before else ():
            if getattr(sys, name) is self._stream(before, name):
                setattr(sys, name, self._stream(package, name))
        return before

    def find_holders(self) -> str | None:
        """Says what an import has done that cannot be done over, as the end of a sentence."""
        for name in NAMES:
            if getattr(sys, name) is not self._originals[name]:
                return f"replaces sys.{name}"
        while self._streams:
            (package, name), stream = self._streams.popitem()
            if sys.getrefcount(stream) <= 2:
                continue
            for holder in gc.get_referrers(stream):
                setters = list(places_in(holder, stream))
                if not setters and not isinstance(holder, (types.FrameType, types.TracebackType)):
                    return f"keeps sys.{name} where it cannot be exchanged"
                self._setters.setdefault(package, []).extend((name, setter) for setter in setters)
        return None

    def rebind(self, package: str) -> None:
        for name, setter in self._setters.pop(package, ()):
            setter(getattr(sys, name))

    def _stream(self, package: str, name: str) -> Any:
        original = self._originals[name]
        if package and (package, name) not in self._streams:
            self._streams[package, name] = open(  # noqa: SIM115
                original.fileno(), "w", 1, original.encoding, original.errors, closefd=False
            )
        return self._streams[package, name] if package else original


def places_in(holder: Any, stream: object) -> Iterator[Setter]:
    if isinstance(holder, dict):
        yield from [partial(setitem, holder, key) for key in holder if holder[key] is stream]
    elif isinstance(holder, list):
        yield from [partial(setitem, holder, at) for at in range(len(holder)) if holder[at] is stream]
    elif isinstance(holder, types.CellType):
        yield partial(setattr, holder, "cell_contents")
    elif isinstance(holder, tuple):
        for owner in gc.get_referrers(holder):
            if isinstance(owner, types.FunctionType) and owner.__defaults__ is holder:
                yield partial(replace_default, owner, [value is stream for value in holder])
    elif hasattr(holder, "__dict__"):
        yield from places_in(vars(holder), stream)


def replace_default(function: types.FunctionType, chosen: list[bool], stream: object) -> None:
    defaults = zip(chosen, function.__defaults__ or ())
    function.__defaults__ = tuple(stream if is_chosen else value for is_chosen, value in defaults)
