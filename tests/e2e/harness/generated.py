"""A small pytest suite from a seed. Its files share no state, since coord gives each a process of its own."""

import random
import textwrap
from dataclasses import dataclass, field

# Each suite has only some features, so that many are green and one wrong case changes their colour.
FEATURES = {
    "fixtures": 0.6,
    "parametrised-fixtures": 0.3,
    "set-up-error": 0.12,
    "teardown-error": 0.12,
    "wide-teardown-error": 0.18,
    "failures": 0.25,
    "skips": 0.4,
    "xfails": 0.35,
    "incremental": 0.15,
    "needs": 0.2,
    "hidden-needs": 0.2,
    "spoils": 0.22,
    "guard": 0.2,
    "reorder": 0.15,
    "deselect": 0.15,
    "summary": 0.2,
    "unittest": 0.35,
    "subtests": 0.15,
    "package": 0.3,
    "broken-file": 0.06,
    "skipped-file": 0.06,
    "keywords": 0.15,
    "ids": 0.15,
}
# With a wide teardown error, pytest's own verdict would depend on the test that it lands on: an xfail mark
# swallows it, pytest 7 reports only one teardown error of a test, and a spoilt test would not pass alone.
WITHOUT_WIDE_TEARDOWN_ERROR = {"xfails", "teardown-error", "spoils"}
SENSITIVE_TO_ORDER = {"needs", "hidden-needs", "spoils", "incremental", "wide-teardown-error"}
SCOPES = ["function", "class", "module", "package", "session"]
WORDS = ["red", "green", "blue"]  # One ends each test's name, for -k and for hooks.

WIDE_TEARDOWN_TEXT = "a wide fixture could not be torn down"
GUARD_TEXT = "the guard found too many skips"

PASSES, FAILS = "assert 1 + 1 == 2", "assert 1 + 1 == 3"
SKIPS = [
    ("@pytest.mark.skip(reason='never')", FAILS),
    ("@pytest.mark.skipif(True, reason='not here')", FAILS),
    ("@pytest.mark.skipif(False, reason='elsewhere')", PASSES),
    ("", "pytest.skip('not now')"),
]
XFAILS = [
    ("@pytest.mark.xfail", FAILS),
    ("@pytest.mark.xfail", PASSES),
    ("@pytest.mark.xfail(strict=True)", FAILS),
    ("@pytest.mark.xfail(run=False)", FAILS),
    ("", "pytest.xfail('known')"),
]
FAILING_XFAILS = [("@pytest.mark.xfail(strict=True)", PASSES), ("@pytest.mark.xfail(raises=OSError)", FAILS)]

# Where a test leaves something: the file's definitions, the tests' arguments, how to leave it, how to see it.
PLACES = [
    ("LEFT = False", [], "global LEFT\nLEFT = True", "LEFT"),
    ("LEFT = []", [], "LEFT.append(1)", "LEFT"),
    ("LEFT = {}", [], "LEFT['key'] = 1", "'key' in LEFT"),
    ("class Box:\n    left = False", [], "Box.left = True", "Box.left"),
    ("@pytest.fixture(scope='module')\ndef box():\n    return []", ["box"], "box.append(1)", "box"),
]
HIDDEN_PLACE = ("import tools", [], "tools.prepare(__name__)", "tools.is_prepared(__name__)")
TOOLS = """\
import os

def prepare(name):
    os.environ["PREPARED_" + name] = "1"

def is_prepared(name):
    return "PREPARED_" + name in os.environ
"""

INCREMENTAL = """\
BROKEN_CLASSES = set()

def pytest_runtest_makereport(item, call):
    if item.get_closest_marker("incremental") and call.excinfo is not None:
        BROKEN_CLASSES.add(item.cls)

def pytest_runtest_setup(item):
    if item.get_closest_marker("incremental") and item.cls in BROKEN_CLASSES:
        pytest.xfail("an earlier step failed")
"""
GUARDS = [
    """\
def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if len(reporter.stats.get("skipped", [])) > {limit}:
        print("{text}")
        session.exitstatus = 1
""",
    """\
SKIPPED = []

def pytest_runtest_logreport(report):
    if report.skipped:
        SKIPPED.append(report.nodeid)

def pytest_sessionfinish(session):
    if len(SKIPPED) > {limit}:
        print("{text}")
        session.exitstatus = 1
""",
]
SUMMARY = """\
def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("totals")
    terminalreporter.write_line(f"{len(terminalreporter.stats.get('passed', []))} went well")
"""
REORDERS = [
    "items.reverse()",
    "items.sort(key=lambda item: (item.path, 'red' not in item.name))",
]
DESELECT = """\
config.hook.pytest_deselected(items=[item for item in items if '{word}' in item.name])
items[:] = [item for item in items if '{word}' not in item.name]"""


@dataclass
class Suite:
    features: set
    files: dict = field(default_factory=dict)  # Text by path.
    long_file: str = ""  # Has enough tests to be divided.
    selection: list = field(default_factory=list)  # Arguments that pytest and coord both take.
    spoilt: set = field(default_factory=set)  # Names of tests that can fail only through an earlier one.
    wide_teardown_scope: str = ""  # Of the one fixture that raises WIDE_TEARDOWN_TEXT.


@dataclass
class Block:
    """A test function or a class."""

    text: str
    ids: list


def define(header, *parts, decorator=""):
    body = textwrap.indent("\n".join(filter(None, parts)), "    ")
    return f"{decorator}\n{header}:\n{body}\n".lstrip("\n")


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.features = {name for name, chance in FEATURES.items() if self.chance(chance)}
        if "wide-teardown-error" in self.features:
            self.features -= WITHOUT_WIDE_TEARDOWN_ERROR
        if "guard" in self.features:
            self.features.add("skips")
        if "subtests" in self.features:
            self.features.add("unittest")
        self.suite = Suite(self.features)
        self.file_count = self.random.randint(1, 3)
        self.names = 0
        self.fixtures = []  # Those that a test may ask for.

    def chance(self, share):
        return self.random.random() < share

    def sometimes(self, feature, share):
        return feature in self.features and self.chance(share)

    def name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names:02}"

    def test_name(self):
        return f"{self.name('test_')}_{self.random.choice(WORDS)}"

    def fixture(self, scope, body="yield 1", options=""):
        name = self.name(f"{scope}_")
        if "autouse" not in options:
            self.fixtures.append(name)
        decorator = f"@pytest.fixture(scope='{scope}'{options})"
        return scope, define(f"def {name}(request)", body, decorator=decorator)

    def make_fixtures(self):
        """Yields the scope and the text of each."""
        choice = self.random.choice
        if "fixtures" in self.features:
            for scope in self.random.sample(SCOPES, 3):
                yield self.fixture(scope, options=choice(["", "", ", autouse=True"]))
        if "parametrised-fixtures" in self.features:
            # A wider one makes pytest go back and forth between files, which ties them.
            ties_files = self.file_count > 1 and self.features & SENSITIVE_TO_ORDER
            scope = choice(SCOPES[:3] if ties_files else SCOPES)
            yield self.fixture(scope, "yield request.param", ", params=['x', 'y']")
        if self.sometimes("skips", 0.3):
            yield self.fixture(choice(SCOPES), "pytest.skip('nothing to set up')")
        if "set-up-error" in self.features:
            yield self.fixture(choice(SCOPES), "raise OSError('in set-up')")
        if "teardown-error" in self.features:
            yield self.fixture("function", "yield 1\nraise OSError('in teardown')")
        if "wide-teardown-error" in self.features and not self.sometimes("unittest", 0.7):
            scope = self.suite.wide_teardown_scope = choice(SCOPES[1:])
            body = f"yield 1\nraise OSError('{WIDE_TEARDOWN_TEXT}')"
            yield self.fixture(scope, body, choice(["", ", autouse=True"]))

    def function(self, body, arguments=(), decorator="", name=None):
        name = name or self.test_name()
        return Block(define(f"def {name}({', '.join(arguments)})", body, decorator=decorator), [name])

    def test_class(self, methods, *members, base="", decorator=""):
        name = self.name("Test")
        text = define(f"class {name}{base}", *members, *(each.text for each in methods), decorator=decorator)
        return Block(text, [name, *(f"{name}::{each.ids[0]}" for each in methods)])

    def independent_test(self, *arguments):
        decorator, body = "", PASSES
        fixtures = self.random.sample(self.fixtures, min(len(self.fixtures), self.random.randint(0, 2)))
        if self.sometimes("skips", 0.3):
            decorator, body = self.random.choice(SKIPS)
        elif self.sometimes("xfails", 0.3):
            decorator, body = self.random.choice(XFAILS + FAILING_XFAILS * ("failures" in self.features))
        elif self.sometimes("failures", 0.25):
            body = FAILS
        if self.chance(0.15):
            decorator += "\n@pytest.mark.parametrize('value', [1, 'a b'])"
            fixtures.append("value")
        return self.function(body, [*arguments, *fixtures], decorator)

    def incremental_class(self):
        steps = [PASSES] * 4
        steps[self.random.randrange(3)] = self.random.choice([PASSES, FAILS, FAILS])
        methods = [self.function(step, ["self"]) for step in steps]
        return self.test_class(methods, decorator="@pytest.mark.incremental")

    def unittest_method(self):
        decorator, body = "", "self.assertTrue(self.ready)"
        if self.sometimes("subtests", 0.5):
            check = f"self.assertNotEqual(number, {self.random.randrange(6)})"
            body = define("for number in range(3)", define("with self.subTest(number=number)", check))
        elif self.sometimes("skips", 0.3):
            decorator, body = self.random.choice(
                [("@unittest.skip('old')", FAILS), ("", "self.skipTest('no')")]
            )
        elif self.sometimes("xfails", 0.3):
            decorator, body = (
                "@unittest.expectedFailure",
                PASSES if self.sometimes("failures", 0.5) else FAILS,
            )
        elif self.sometimes("failures", 0.25):
            body = "self.fail('wrong')"
        return self.function(body, ["self"], decorator)

    def unittest_class(self):
        """A class, behind the fixtures of its module."""
        teardowns = {"class": "pass", "module": "pass"}
        if "wide-teardown-error" in self.features and not self.suite.wide_teardown_scope:
            scope = self.suite.wide_teardown_scope = self.random.choice(list(teardowns))
            teardowns[scope] = f"raise OSError('{WIDE_TEARDOWN_TEXT}')"
        set_up = "raise OSError('in set-up')" if self.sometimes("set-up-error", 0.4) else "cls.ready = True"
        block = self.test_class(
            [self.unittest_method() for _ in range(self.random.randint(2, 4))],
            define("def setUpClass(cls)", set_up, decorator="@classmethod"),
            define("def tearDownClass(cls)", teardowns["class"], decorator="@classmethod"),
            define("def tearDown(self)", "raise OSError('no')") * self.sometimes("teardown-error", 0.3),
            base="(unittest.TestCase)",
        )
        module = [define("def setUpModule()", "pass"), define("def tearDownModule()", teardowns["module"])]
        return Block("\n".join([*module, block.text]), block.ids)

    def dependent_pair(self, kind, leave, look, arguments):
        """A test that leaves something, and one that needs it or is spoilt by it."""
        first, name = self.function(leave, arguments), self.test_name()
        if kind == "spoils":
            self.suite.spoilt.add(name)
        return first, self.function(f"assert {'not ' * (kind == 'spoils')}{look}", arguments, name=name)

    def add_dependence(self, kind, blocks):
        """The two tests lie far apart, where a division would part them."""
        if kind != "hidden-needs" and self.chance(0.25):
            first, last = self.dependent_pair(kind, "type(self).left = True", "self.left", ["self"])
            methods = [first, *(self.function(PASSES, ["self"]) for _ in range(3)), last]
            base = "(unittest.TestCase)" * self.sometimes("unittest", 0.5)
            blocks.insert(1, self.test_class(methods, "left = False\n", base=base))
            return
        place = HIDDEN_PLACE if kind == "hidden-needs" else self.random.choice(PLACES)
        definitions, arguments, leave, look = place
        first, last = self.dependent_pair(kind, leave, look, arguments)
        blocks.insert(self.random.randint(0, 1), Block(f"{definitions}\n\n{first.text}", first.ids))
        blocks.insert(len(blocks) - self.random.randint(0, 1), last)

    def make_blocks(self, is_first):
        blocks = [
            self.independent_test() for _ in range(self.random.randint(*(4, 6) if is_first else (1, 3)))
        ]
        if self.chance(0.4):
            blocks.append(self.test_class([self.independent_test("self") for _ in range(2)]))
        share = 1 if is_first else 0.4
        if self.sometimes("incremental", share):
            blocks.append(self.incremental_class())
        if self.sometimes("unittest", share):
            blocks.append(self.unittest_class())
        self.random.shuffle(blocks)
        kinds = sorted(self.features & {"needs", "hidden-needs", "spoils"})
        if kinds and self.chance(share):
            self.add_dependence(self.random.choice(kinds), blocks)
        return blocks

    def make_hooks(self):
        if "incremental" in self.features:
            yield INCREMENTAL
        if "guard" in self.features:
            yield self.random.choice(GUARDS).format(limit=self.random.randint(0, 3), text=GUARD_TEXT)
        if "summary" in self.features:
            yield SUMMARY
        changes = [
            self.random.choice(REORDERS) * ("reorder" in self.features),
            DESELECT.format(word=self.random.choice(WORDS)) * ("deselect" in self.features),
        ]
        if any(changes):
            yield define("def pytest_collection_modifyitems(config, items)", *changes)

    def select(self, ids_by_file):
        if "keywords" in self.features:
            expression = self.random.choice(["not {}", "{} or {}", "{}"])
            self.suite.selection += ["-k", expression.format(*self.random.sample(WORDS, 2))]
        if "ids" in self.features:
            for path, blocks in ids_by_file.items():
                chosen = [f"{path}::{self.random.choice(ids)}" for ids in blocks if self.chance(0.7)]
                self.suite.selection += chosen if chosen and self.chance(0.7) else [path]

    def generate(self):
        files, folder = self.suite.files, "pkg/" * ("package" in self.features)
        homes = {f"{folder}conftest.py": []} | {"conftest.py": list(self.make_hooks())}
        in_each_file = []
        for scope, text in self.make_fixtures():
            if scope in SCOPES[:3] and self.chance(0.5):
                in_each_file.append(text)
            else:
                homes[f"{folder * (scope == 'package')}conftest.py"].append(text)
        files |= {path: "\n".join(["import pytest\n", *texts]) for path, texts in homes.items() if texts}

        ids_by_file = {}
        for letter in "abc"[: self.file_count]:
            path, blocks = f"{folder}test_{letter}.py", self.make_blocks(is_first=letter == "a")
            texts = ["import unittest\n\nimport pytest\n", *in_each_file, *(block.text for block in blocks)]
            files[path] = "\n".join(texts)
            ids_by_file[path] = [block.ids for block in blocks]
        self.suite.long_file = f"{folder}test_a.py"
        self.select(ids_by_file)

        files["pytest.ini"] = "[pytest]\nmarkers = incremental\n"
        extras = {
            "package": ("pkg/__init__.py", ""),
            "hidden-needs": ("tools.py", TOOLS),
            "broken-file": (f"{folder}test_broken.py", "import no_such_module\n"),
            "skipped-file": (f"{folder}test_absent.py", "import pytest\n\npytest.importorskip('no_such')\n"),
        }
        files |= dict(extra for feature, extra in extras.items() if feature in self.features)
        return self.suite


def generate(seed):
    return Generator(seed).generate()
