"""What the import stages have shown about modules, and from that, which stage may serve which job."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from .leading_imports import Path, Surroundings, Wanted, find


@dataclass(eq=False)
class Imported:
    """What an import stage has, with those above it."""

    modules: list[Wanted] = field(default_factory=list)  # It was told to import these.
    places: dict[str, int] = field(default_factory=dict)  # All that they brought, in the order of import.
    cost: float = 0


class ImportGraph:
    def __init__(self) -> None:
        self._modules: dict[str, set[str]] = {}  # What each imports.
        self._packages: dict[str, set[str]] = {}  # The same by package, without the standard library.
        self._setters: set[str] = set()  # Packages that set environment variables.
        self._patchers: set[str] = set()  # Packages that may patch the standard library.

    def add(
        self,
        above: Imported,
        modules: list[Wanted],
        *,
        imports: dict[str, list[str]],
        packages: dict[str, list[str]],
        setters: list[str],
        patchers: list[str],
        seconds: float,
    ) -> Imported:
        """Takes what a new stage says of itself."""
        for graph, edges in ((self._modules, imports), (self._packages, packages)):
            for name, others in edges.items():
                graph.setdefault(name, set()).update(others)
        for each in modules:
            self._modules.setdefault(each.name, set())
        self._setters.update(setters)
        self._patchers.update(patchers)
        places = {name: place for place, name in enumerate([*above.places, *imports])}
        return Imported(above.modules + modules, places, above.cost + seconds)

    def unaffected(self, wanted: list[Wanted], surroundings: Surroundings) -> list[Wanted]:
        """Leaves out those that use a package which a plugin or an unshared module may have configured."""
        kept: list[Wanted] = []
        for each in wanted:
            uses = self._uses(each.package)
            if not uses.isdisjoint(surroundings.configured or ()):
                break
            used = (self._uses(one.package) for one in kept)
            if not each.is_late or (uses.isdisjoint(surroundings.loaded) and all(map(uses.isdisjoint, used))):
                kept.append(each)
        return kept

    def fitting(self, stages: list[Imported], wanted: list[Wanted], path: Path) -> list[Imported]:
        """Those that have only what the job imports, in an order that makes no difference."""
        names: set[str] = set()
        loads = []  # An import of what an earlier one has brought does nothing, so its place does not count.
        for each in wanted:
            if each.name not in names:
                loads.append(each)
                names = reachable(self._modules, [each.name], names)

        def is_imported(module: Wanted) -> bool:
            spec = find(module.name, path) if module.name in names else None
            return spec is not None and (spec.origin or "") == module.origin

        return [
            each for each in stages if all(map(is_imported, each.modules)) and self._in_order(each, loads)
        ]

    def next_imports(self, stage: Imported, wanted: list[Wanted], slow: set[str]) -> list[Wanted]:
        """What a further stage should import."""
        missing = [each for each in wanted if each.name not in stage.places]
        # Some scripts lack pytest, and could use no stage that came after it.
        for at, each in sorted(enumerate(missing), key=lambda entry: entry[1].package == "pytest"):
            if each.name in slow:
                return self._with_predecessors(stage, each, missing[:at])
        # Only an import shows whether a package has to come before those that are shared.
        last = max((at for at, each in enumerate(wanted) if each.name in stage.places), default=0)
        others = (each for each in wanted[:last] if each.package not in stage.places)
        return [each for each in others if each.name not in self._modules]

    def _with_predecessors(self, stage: Imported, module: Wanted, quick: list[Wanted]) -> list[Wanted]:
        """Quick modules are left to the job where their order allows."""
        chosen = [module]
        for earlier in reversed(quick):
            if any(self._must_precede(stage, earlier, later) for later in chosen):
                chosen.insert(0, earlier)
        return chosen

    def _in_order(self, stage: Imported, wanted: list[Wanted]) -> bool:
        for earlier, later in itertools.combinations(wanted, 2):
            if later.name not in stage.places:
                continue
            if earlier.name in stage.places:
                comes_first = stage.places[earlier.name] < stage.places[later.name]
                if comes_first or earlier.package in self._uses(later.package):
                    continue
            if self._must_precede(stage, earlier, later):
                return False
        return True

    def _must_precede(self, stage: Imported, earlier: Wanted, later: Wanted) -> bool:
        """An installed package's own modules work in any order, and so do packages with nothing in common."""
        if later.package == "pytest":  # In most sessions it comes before everything.
            return earlier.is_suites
        ours, theirs = self._uses(earlier.package), self._uses(later.package)
        place = stage.places.get(later.name, len(stage.places))
        patches_late = any(stage.places.get(each, place) >= place for each in ours & self._patchers)
        may_affect = bool(ours & theirs or ours & self._setters or patches_late)
        return earlier.is_suites or (may_affect and later.package not in ours)

    def _uses(self, package: str) -> set[str]:
        """Itself too."""
        return reachable(self._packages, [package])


def reachable(graph: Mapping[str, set[str]], start: Iterable[str], known: Iterable[str] = ()) -> set[str]:
    found, fresh = {*start, *known}, set(start)
    while fresh:
        fresh = set().union(*(graph[name] for name in fresh if name in graph)) - found
        found |= fresh
    return found
