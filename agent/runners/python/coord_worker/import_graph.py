"""What the import stages have shown about modules, and from that, which stage may serve which job."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from .leading_imports import Surroundings, Wanted


@dataclass(eq=False)
class Imported:
    """What an import stage has, with those above it."""

    names: list[str] = field(default_factory=list)  # It was told to import these.
    places: dict[str, int] = field(default_factory=dict)  # All that they brought, in the order of import.
    cost: float = 0


class ImportGraph:
    def __init__(self) -> None:
        self._modules: dict[str, set[str]] = {}  # What each imports.
        self._packages: dict[str, set[str]] = {}  # The same by package, without the standard library.
        self._setters: set[str] = set()  # Packages that set environment variables.

    def add(
        self,
        above: Imported,
        names: list[str],
        *,
        imports: dict[str, list[str]],
        packages: dict[str, list[str]],
        setters: list[str],
        seconds: float,
    ) -> Imported:
        """Takes what a new stage says of itself."""
        for graph, edges in ((self._modules, imports), (self._packages, packages)):
            for name, others in edges.items():
                graph.setdefault(name, set()).update(others)
        self._setters.update(setters)
        places = {name: place for place, name in enumerate([*above.places, *imports])}
        return Imported(above.names + names, places, above.cost + seconds)

    def unaffected(self, wanted: list[Wanted], surroundings: Surroundings) -> list[Wanted]:
        """Leaves out those that use a package which a plugin or an unshared module may have configured."""
        kept: list[Wanted] = []
        for each in wanted:
            uses = self._uses(each.package)
            if not uses.isdisjoint(surroundings.configured):
                break
            used = (self._uses(one.package) for one in kept)
            if not each.is_late or (uses.isdisjoint(surroundings.loaded) and all(map(uses.isdisjoint, used))):
                kept.append(each)
        return kept

    def fitting(self, stages: list[Imported], wanted: list[Wanted]) -> list[Imported]:
        """Those that have only what the job imports, in an order that makes no difference."""
        names = {each.name for each in wanted}
        if any(not names.issuperset(stage.names) for stage in stages):
            names = reachable(self._modules, names)
        return [stage for stage in stages if names.issuperset(stage.names) and self._in_order(stage, wanted)]

    def next_imports(self, stage: Imported, wanted: list[Wanted], slow: set[str]) -> list[str]:
        """What a further stage should import. Quick modules are left to the job where their order allows."""
        missing = [each for each in wanted if each.name not in stage.places]
        for at, each in enumerate(missing):
            if each.name in slow:
                chosen = [each]
                for earlier in reversed(missing[:at]):
                    if any(self._must_precede(earlier, later) for later in chosen):
                        chosen.insert(0, earlier)
                return [one.name for one in chosen]
        # Only an import shows whether a package has to come before those that are shared.
        last = max((at for at, each in enumerate(wanted) if each.name in stage.places), default=0)
        return [
            each.name
            for each in wanted[:last]
            if each.name == each.package and each.name not in self._packages
        ]

    def _in_order(self, stage: Imported, wanted: list[Wanted]) -> bool:
        for at, later in enumerate(wanted):
            for earlier in wanted[:at] if later.name in stage.places else ():
                if earlier.name not in stage.places:
                    if self._must_precede(earlier, later):
                        return False
                elif stage.places[earlier.name] > stage.places[later.name]:
                    brings = earlier.package in self._uses(later.package)
                    if not brings and self._must_precede(earlier, later):
                        return False
        return True

    def _must_precede(self, earlier: Wanted, later: Wanted) -> bool:
        """An installed package's own modules work in any order, and so do packages with nothing in common."""
        if earlier.is_suites:
            return True
        ours, theirs = self._uses(earlier.package), self._uses(later.package)
        return later.package not in ours and not (ours.isdisjoint(theirs) and self._setters.isdisjoint(ours))

    def _uses(self, package: str) -> set[str]:
        """Itself too."""
        return reachable(self._packages, [package])


def reachable(graph: Mapping[str, set[str]], start: Iterable[str]) -> set[str]:
    found, fresh = set(start), set(start)
    while fresh:
        fresh = set().union(*(graph[name] for name in fresh if name in graph)) - found
        found |= fresh
    return found
