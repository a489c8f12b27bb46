"""Gives each fork random numbers of its own, as a fresh process has. Python does that for `random` alone.

Otherwise every retry and repetition of a randomised test would draw the same numbers. A seed that an import
has set stays: people choose short ones, and the libraries draw long ones.
"""

from __future__ import annotations

import contextlib
import random
import sys
from typing import Any


def was_seeded(before: tuple[Any, ...]) -> bool:
    """Whether `random` has been seeded since it had that state. Drawing a few numbers does not count."""
    drawn = random.Random()
    drawn.setstate(before)
    drawn.random()
    return random.getstate()[1][:-1] not in (before[1][:-1], drawn.getstate()[1][:-1])


def renew_numpy(module: Any) -> None:
    sequence = module.mtrand._rand._bit_generator._seed_seq  # None after a call of `seed`.
    if sequence and sequence.entropy >> 64:
        module.set_state(module.RandomState().get_state())


def renew_torch(module: Any) -> None:
    generator = module.default_generator  # The CPU's. A process that has used a GPU is never forked.
    if generator.initial_seed() >> 32:
        generator.seed()


def renew_unchosen_seeds(hidden: dict[str, Any]) -> None:
    for name, renew in (("numpy.random", renew_numpy), ("torch", renew_torch)):
        if module := sys.modules.get(name, hidden.get(name)):
            with contextlib.suppress(AttributeError, TypeError):  # Another version, or a stand-in.
                renew(module)
