"""Slow imports are shared without any configuration, and no job can tell."""

import pytest

SLOW = (
    "import os, time\ntime.sleep(0.05)\n"
    "with open(os.environ['SCRATCH'] + '/imports', 'a') as log: print(__name__, file=log)\n"
)
TEST = """
import unittest
class Test(unittest.TestCase):
    def test_{name}(self): assert {check}
if __name__ == "__main__":
    unittest.main()
"""


class Suite:
    """Its libraries lie outside the project, as installed ones do."""

    def __init__(self, project, runner):
        self.project, self.runner = project, runner
        self.log = project.scratch / "imports"
        project.write("coord.toml", f'[suite]\nfiles = ["**/test_*.py"]\nrunner = "{runner}"')

    def library(self, name, source="", slow=True):
        path = self.project.scratch / f"{name}.py"
        path.parent.mkdir(exist_ok=True)
        path.write_text((SLOW if slow else "") + source)

    def file(self, name, opening, check="True"):
        self.project.write(f"test_{name}.py", opening + TEST.format(name=name, check=check))

    def users(self, opening, count=3):
        for number in range(count):
            self.file(f"user{number}", opening)

    def run(self):
        """Returns the run, and what was imported in it."""
        self.log.write_text("")
        run = self.project.run("-j", 1, env={"PYTHONPATH": str(self.project.scratch)})
        return run, self.log.read_text().split()

    def passes_twice(self):
        """Returns the imports of the second run, which has a history."""
        for _ in range(2):
            run, imports = self.run()
            assert set(run.outcomes.values()) == {"passed"}, run.output
        return imports


@pytest.fixture(params=["pytest", "script"])
def suite(project, request):
    return Suite(project, request.param)


@pytest.fixture
def pytest_suite(project):
    return Suite(project, "pytest")


def test_a_slow_library_is_imported_once_with_or_without_history(suite):
    suite.library("heavy")
    suite.library("light", slow=False)
    suite.users("import os\nHERE = os.path.dirname(__file__)\nimport light, heavy", count=5)

    assert [suite.run()[1] for _ in range(3)] == [["heavy"], ["heavy"], ["heavy"]]


LAZY = """
import sys, types
class Lazy(types.ModuleType):
    woken = False
    @property
    def __dict__(self):
        Lazy.woken = True
        return {}
sys.modules[__name__] = Lazy(__name__)
"""


def test_a_lazy_module_is_shared_without_being_woken(suite):
    suite.library("lazy", LAZY)
    for number in range(3):
        suite.file(f"user{number}", "import lazy", "not lazy.woken")

    assert suite.passes_twice() == ["lazy"]


def test_a_first_run_does_not_try_a_library_that_reads_the_arguments(suite):
    suite.library("heavy")
    suite.library("unfit", f"import heavy, sys\n{SLOW}verbose = '-v' in sys.argv", slow=False)
    suite.users("import unfit")

    assert suite.run()[1] == ["heavy", "unfit", "unfit", "unfit"]


def test_a_job_that_starts_again_unshared_gets_no_guess_from_a_new_server(pytest_suite):
    pytest_suite.library("early")
    pytest_suite.project.write("coord.toml", '[suite]\nfiles = ["test_*.py"]\npreload = ["early"]')
    pytest_suite.project.write("pytest.ini", "[pytest]\nfilterwarnings = error")
    pytest_suite.library("heavy", "import warnings\nwarnings.warn('old')")
    pytest_suite.users("import heavy", count=1)

    run, imports = pytest_suite.run()

    assert run.code == 1 and imports == ["early", "heavy", "heavy"]


def test_a_module_of_the_suite_is_learned_from_the_first_job_and_then_from_history(suite):
    suite.project.write("helper.py", SLOW)
    suite.users("import helper", count=5)

    assert [suite.run()[1] for _ in range(2)] == [["helper", "helper"], ["helper"]]


@pytest.mark.parametrize(
    "spoiler",
    [
        "import sys\nverbose = '-v' in sys.argv",
        "import threading\nthreading.Thread(target=time.sleep, args=(99,), daemon=True).start()",
        "owner = os.getpid()",
        "import multiprocessing\nevent = multiprocessing.Event()",
        "import signal\nsignal.signal(signal.SIGCHLD, signal.SIG_IGN)",
        "import tempfile\nfolder = tempfile.TemporaryDirectory(dir=os.environ['SCRATCH'])",
    ],
)
def test_what_an_unfit_module_imports_is_shared(suite, spoiler):
    suite.library("heavy")
    suite.library("unfit", f"import heavy\n{SLOW}{spoiler}", slow=False)
    suite.library("outer", "import unfit", slow=False)
    suite.users("import outer")

    imports = suite.passes_twice()

    assert imports.count("heavy") <= 2 and imports.count("unfit") >= 3


def test_after_the_code_of_an_unfit_module_only_what_it_cannot_have_configured_is_shared(suite):
    suite.library("core", "mode = None")
    suite.library("heavy", "import core\nmode = core.mode")
    suite.library("apart")
    suite.library("unfit", "import sys, core\ncore.mode = sys.argv[0]\nimport heavy, apart", slow=False)
    for name in "abc":
        suite.file(name, "import unfit", "unfit.heavy.mode")

    assert suite.passes_twice().count("apart") == 1


def test_a_file_does_not_see_the_effects_of_a_module_that_it_lacks(suite):
    suite.library("core", "plugins = []")
    suite.library("plugin", "import core\ncore.plugins.append('plugin')")
    suite.users("import core, plugin")
    suite.file("bare", "import sys, core", "not core.plugins and 'plugin' not in sys.modules")
    suite.file("early", "import core\nbefore = list(core.plugins)\nimport plugin", "not before")

    assert suite.passes_twice().count("core") == 1


def test_an_import_that_is_taken_out_is_missed_at_once(suite):
    suite.library("core", "plugins = []")
    suite.library("plugin", "import core\ncore.plugins.append('plugin')")
    suite.users("import core, plugin")
    suite.file("edited", "import core, plugin", "core.plugins")
    suite.passes_twice()

    suite.file("edited", "import core", "core.plugins")

    assert suite.run()[0].outcomes["test_edited"] == "failed"


@pytest.mark.parametrize(
    "opening",
    [
        "import os\nos.environ['MODE'] = 'exact'",
        "import core\ncore.mode = 'exact'",
        "import sets_variable",
        "import core, sets_attribute",
        "import helper",
        "from test import helper",
        "from core import *\nsettings.update(mode='exact')",
    ],
)
def test_what_a_file_does_before_an_import_has_its_effect(suite, opening):
    suite.library("core", "mode = None\nsettings = globals()")
    suite.project.write("test/__init__.py", "")
    suite.project.write("test/helper.py", "import core\ncore.mode = 'exact'")
    suite.library("heavy", "import core\nmode = core.mode or os.getenv('MODE')")
    suite.library("sets_variable", "import os\nos.environ['MODE'] = 'exact'", slow=False)
    suite.library("sets_attribute", "import core\ncore.mode = 'exact'", slow=False)
    suite.project.write("helper.py", "import core\ncore.mode = 'exact'")
    suite.users("import heavy")
    suite.file("exact", f"{opening}\nimport heavy", "heavy.mode == 'exact'")
    suite.file("plain", "import heavy", "heavy.mode is None")

    suite.passes_twice()


def test_libraries_that_use_the_same_one_keep_their_order(suite):
    suite.library("core", "order = []", slow=False)
    for first, second in ("ab", "ba"):
        suite.library(f"lib_{first}", f"import core\ncore.order.append('{first}')")
        suite.file(first, f"import lib_{first}, lib_{second}, core", f"core.order == list('{first}{second}')")

    suite.passes_twice()


def test_a_library_finds_the_module_that_an_earlier_one_provides(suite):
    suite.library("shim", "import sys, types\nsys.modules['extra'] = types.ModuleType('extra')", slow=False)
    suite.library("heavy", "try: import extra\nexcept ImportError: extra = None")
    suite.file("shimmed", "import shim, heavy", "heavy.extra")

    suite.passes_twice()


@pytest.mark.parametrize(("patch", "module"), [("patch", "string"), ("tools.patch", "colorsys")])
def test_a_quick_library_that_patches_the_standard_library_comes_first(suite, patch, module):
    suite.library("tools/__init__", slow=False)
    suite.library(patch.replace(".", "/"), f"import {module}\n{module}.mode = 'exact'", slow=False)
    suite.library("heavy", f"import {module}\nmode = getattr({module}, 'mode', None)")
    suite.file("exact", f"import {patch}, heavy", "heavy.mode == 'exact'")
    suite.file("plain", "import heavy", "heavy.mode is None")

    suite.passes_twice()


def test_libraries_with_nothing_in_common_are_shared_in_any_order(suite):
    for first, second in ("ab", "ba"):
        suite.library(f"lib_{first}")
        suite.file(first, f"import lib_{first}, lib_{second}")

    assert sorted(suite.passes_twice()) == ["lib_a", "lib_b"]


def test_what_a_failed_try_has_left_does_not_meet_the_job(suite):
    lock = "path = os.environ['TMPDIR'] + '/lock'\nheld = open(path, 'x')"
    suite.library("locking", lock)
    suite.users("import locking")

    suite.passes_twice()


def test_each_job_finds_the_temporary_files_of_a_shared_import(suite):
    suite.library("heavy", "import tempfile\npath = tempfile.mkdtemp() + '/code'\nopen(path, 'w').close()")
    for name in "abc":
        suite.file(name, "import os, heavy", "os.remove(heavy.path) is None")

    assert suite.passes_twice() == ["heavy"]


def test_a_failed_try_does_not_wait_for_a_process_that_its_import_has_started(suite):
    start = "import multiprocessing\nchild = multiprocessing.Process(target=time.sleep, args=(999,))"
    suite.library("heavy", f"{start}\nchild.start()")
    for name in "abc":
        suite.file(name, "import heavy", "heavy.child.kill() is None")

    suite.passes_twice()


def test_helpers_are_shared_from_wherever_each_file_finds_them(suite):
    suite.library("heavy")
    for folder in "ab":
        suite.project.write(f"{folder}/helper.py", f"import heavy\n{SLOW}folder = '{folder}'")
        opening = (
            f"import os, sys\nsys.path.insert(0, os.path.dirname(__file__) + '/{folder}')\nimport helper"
        )
        for number in range(2):
            suite.file(f"{folder}{number}", opening, f"helper.folder == '{folder}'")

    assert suite.passes_twice() == ["heavy", "helper", "helper"]


def test_a_library_can_tell_which_framework_a_script_has_imported(project):
    suite = Suite(project, "script")
    suite.library("heavy", "import sys\ntesting = 'unittest' in sys.modules")
    for name in "abc":
        suite.file(name, "import unittest, heavy", "heavy.testing")

    suite.passes_twice()


def test_scripts_share_a_library_whether_they_import_pytest_before_it_after_it_or_never(project):
    suite = Suite(project, "script")
    suite.library("heavy", "import string\nstring.mode = 'exact'")
    for name, opening in enumerate(["import pytest, heavy", "import heavy, pytest", "import heavy"]):
        suite.file(name, opening)

    assert [suite.run()[1] for _ in range(2)] == [["heavy"], ["heavy"]]


def test_a_library_does_not_configure_the_logging_of_pytest(pytest_suite):
    pytest_suite.library("heavy", "import logging\nlogging.basicConfig(level=logging.INFO)")
    for name in "abc":
        pytest_suite.file(name, "import logging, heavy", "logging.root.level == logging.WARNING")

    pytest_suite.passes_twice()


def test_a_hook_that_only_keeps_an_option_does_not_stop_the_sharing(pytest_suite):
    hook = "def pytest_configure(config): config.loud = config.getoption('-v')"
    pytest_suite.project.write("conftest.py", hook)
    pytest_suite.library("heavy")
    pytest_suite.users("import heavy")

    assert pytest_suite.passes_twice() == ["heavy"]


def test_a_crash_in_a_shared_import_is_an_error_of_each_file_that_has_it(suite):
    suite.library("heavy")
    suite.users("import heavy", count=2)
    suite.file("other", "")
    suite.run()
    suite.library("heavy", "os.abort()")

    assert suite.run()[0].outcomes == {"test_user0": "error", "test_user1": "error", "test_other": "passed"}


@pytest.mark.parametrize("where", ["conftest.py", "plugin_of_ours.py"])
def test_what_a_hook_does_before_an_import_has_its_effect(pytest_suite, where):
    suite = pytest_suite
    suite.library("core", "mode = None\ndef choose(new): globals().update(mode=new)")
    suite.library("heavy", "import core\nmode = core.mode")
    suite.project.write("conftest.py", "pytest_plugins = ['plugin_of_ours']")
    suite.project.write(where, "from core import choose\ndef pytest_configure(): choose('exact')")
    for name in "abc":
        suite.file(name, "import heavy", "heavy.mode == 'exact'")

    suite.passes_twice()


@pytest.mark.parametrize(("level", "module"), [(1, "old"), (2, "test_user")])
def test_the_warning_of_a_shared_import_meets_the_filters_of_the_job(pytest_suite, level, module):
    suite = pytest_suite
    suite.library("old", f"import warnings\nwarnings.warn('old', DeprecationWarning, {level})")
    suite.users("import old")
    assert suite.passes_twice() == ["old"]

    suite.project.write("pytest.ini", f"[pytest]\nfilterwarnings = error::DeprecationWarning:{module}")

    assert set(suite.run()[0].outcomes.values()) == {"error"}


def test_a_package_is_shared_though_a_helper_comes_before_one_of_its_modules(suite):
    suite.project.write("package/__init__.py", f"{SLOW}from . import part")
    for name in ("part", "testing"):
        suite.project.write(f"package/{name}.py", "print(end='')")
    suite.users("import package.testing, package.part")

    assert suite.passes_twice() == ["package"]


def test_a_module_of_the_suite_is_shared_unless_it_uses_pytest(pytest_suite):
    suite = pytest_suite
    suite.project.write("package/__init__.py", SLOW)
    suite.project.write("package/marked.py", f"{SLOW}import pytest\nslow = pytest.mark.skip")
    suite.users("from package import marked")

    imports = suite.passes_twice()

    assert imports.count("package") == 1 and imports.count("package.marked") >= 3
