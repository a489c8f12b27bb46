"""Taking a red run to its cause in report.html. All tests read one run, in one browser."""

import re
import tempfile
from pathlib import Path

import pytest
from harness.browser import CHROMIUM, Browser
from harness.gpus import amd_machine
from harness.project import Project
from harness.waiting import wait_for

SICK, HEALTHY = "rack-17-node-with-a-long-name-a", "rack-17-node-with-a-long-name-b"
SUITE = """
    import os, pathlib, pytest

    def allocate(size): raise MemoryError(f"tried to allocate {size} MiB")

    @pytest.mark.parametrize("size", [2, 30, 4096.5])
    def test_memory(size): allocate(size)

    def test_false_here(): assert False
    def test_false_there(): assert False
    def test_blank(): raise AssertionError("\\nArrays are not equal\\n\\nMismatched: 1")

    @pytest.mark.parametrize("key", "abcdefgh")
    def test_key(key): {}[key]

    @pytest.mark.parametrize("n", range(30))
    def test_many(n): pass

    def test_set_aside(): raise OSError("known")
    def test_now_skipped(): pytest.skip("not today")

    def test_changing():
        mark = pathlib.Path(os.environ["SCRATCH"], "changed")
        if not mark.exists():
            mark.touch()
            raise OSError("zebra")
        raise OSError("later")

    def test_flaky():
        mark = pathlib.Path(os.environ["SCRATCH"], "failed-on")
        if not mark.exists():
            mark.write_text(os.environ["COORD_NODE"])
            raise OSError("only once")
"""
MAIN = """
    def test_memory(): pass
    def test_now_skipped(): pass
    def test_false_here(): assert False
"""
SETTINGS = """
    [[rule]]
    files = "test_huge_*"
    gpus = 64

    [[quarantine]]
    tests = ["test_set_aside"]
    reason = "ticket 7"
"""
# The least contrast of any text on show, by WCAG's formula, and that text.
LEAST_CONTRAST = """(() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const luminance = (colours) => {
    for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((value) => value / 255)
      .map((value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (node) =>
    node ? [...behind(node.parentElement), getComputedStyle(node).backgroundColor] : [];
  const pairs = [...document.querySelectorAll("body *")]
    .filter((node) => node.offsetParent && [...node.childNodes].some((child) => child.data?.trim()))
    .map((node) => [node.textContent, getComputedStyle(node).color, behind(node)]);
  const named = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
  for (const bar of ["job", "steal", "retry", "lost"]) pairs.push([bar, named("ink"), [named(bar)]]);
  return pairs.map(([text, colour, ground]) => {
    const ratio = luminance([colour]) / luminance(ground);
    return [Math.max(ratio, 1 / ratio), text];
  }).sort((a, b) => a[0] - b[0])[0];
})()"""
PAINTED_TEXTS = """(() => {
  const context = find("canvas").getContext("2d");
  const texts = [];
  context.fillText = (text, x, y) => texts.push([text, y]);
  find("#theme").click();
  delete context.fillText;
  return texts;
})()"""


@pytest.fixture(scope="module")
def project():
    """A run of the main branch, and then a red one on two nodes."""
    if not CHROMIUM:
        pytest.skip("chromium is not installed")
    with tempfile.TemporaryDirectory(prefix="e2e-") as folder:
        project = Project(Path(folder))
        try:
            project.write("test_a.py", MAIN)
            main = project.run()
            project.write("test_a.py", SUITE)
            project.write("coord.toml", SETTINGS)
            for number in range(3):
                project.write(f"test_huge_{number}.py", "def test_huge(): pass")
            run = project.coordinator(2, "--retries", "1", "--baseline", main.out, "--out", "out")
            for name in (SICK, HEALTHY):
                project.agent(
                    run.address, "--name", name, "--no-proof", *amd_machine(project.scratch / name, 1)
                )
            assert run.code == 1
            yield project
        finally:
            project.close()


@pytest.fixture(scope="module")
def browser(project):
    with Browser(project.home) as browser:
        yield browser


@pytest.fixture
def page(project, browser):
    browser.resize(1280, 900)
    browser.open(project.root / "out/report.html")
    yield browser
    assert browser.console == []


def shown(page):
    return [label.removeprefix("test_a.py::") for label in page.texts("#rows .id")]


def opened(page):
    return [label.removeprefix("test_a.py::") for label in page.texts("#rows [open] .id")]


def open_test(page, name):
    page.focus("#search")
    page.type(name)
    page.focus("#rows summary")
    page.press("Enter")


def tab_to(page, text):
    for _ in range(100):
        page.press("Tab")
        if text in page.evaluate("document.activeElement.textContent"):
            return
    raise AssertionError(f"Tab does not reach {text!r}")


def test_the_verdict_counts_neither_what_was_not_run_nor_what_is_quarantined(page):
    assert page.texts("h1") == ["15 of 51 tests failed, 3 not run"]
    assert page.texts("#filters .not-run") == ["not run3"]
    assert page.texts("#files li")[0].startswith("test_a.py15 failed1 flaky1 quarantined30 passed1 skipped")
    open_test(page, "set_aside")
    assert "Quarantinedticket 7 (coord.toml:" in page.texts(".notes")[0]


def test_every_cause_can_be_reached_and_the_summary_has_the_same(page, project):
    assert len(page.texts(".cause")) == 8
    page.click("#causes .more")
    causes = list(zip(page.texts(".cause"), page.texts(".origin"), page.texts(".extent")))
    assert len(causes) == 13
    assert causes[0] == ("MemoryError: tried to allocate 2 MiB", "test_a.py:3", "3 tests")
    assert ("AssertionError: Arrays are not equal", "test_a.py:10", "1 test") in causes
    assert [origin for cause, origin, _ in causes if "assert False" in cause] == [
        "test_a.py:9",
        "test_a.py:8",
    ]
    for cause, origin, extent in causes:
        assert f"  {cause}  (at {origin}; {extent})\n" in project.runs[1].output
    assert page.texts("#suspects li") == []


def test_new_failures_come_first_and_each_has_its_past(page):
    assert page.texts("#comparison")[0].endswith(": 14 new, 1 already failing, 1 now skipped, 1 gone")
    assert shown(page)[14] == "test_false_here"
    assert page.texts("#dropped .id") == ["test_a.py::test_now_skipped", "test_a::test_memory"]
    page.click("#comparison .already-failing")
    assert shown(page) == opened(page) == ["test_false_here"]
    assert "In the baselinefailedHistoryfailing since 2" in page.texts(".notes")[0]


def test_a_flaky_test_names_where_it_failed_and_search_covers_earlier_tries(page, project):
    page.focus("#search")
    page.type("zebra")
    assert shown(page) == ["test_changing"]
    page.type("only once")
    assert shown(page) == ["test_flaky"]
    assert page.texts(".place") == [(project.scratch / "failed-on").read_text() + ", GPU 0"]


def test_back_and_reload_keep_the_view(page):
    page.click("#causes a")
    memory = shown(page)
    assert len(memory) == 3
    page.focus("#search")
    for text in ("4", "40"):
        page.type(text)
    page.click("#rows summary")
    page.reload()
    assert shown(page) == opened(page) == ["test_memory[4096.5]"]
    assert page.evaluate("find('#search').value") == "40"
    page.back()
    assert (shown(page), opened(page)) == (["test_memory[4096.5]"], [])
    page.back()
    assert shown(page) == memory
    page.back()
    assert page.texts("#matches") == ["51 of 51"]


def test_the_order_is_part_of_the_address(page):
    failures_first = shown(page)
    page.focus("#order")
    page.press("a")
    collected = shown(page)
    assert collected != failures_first
    assert collected[:2] == ["test_memory[2]", "test_memory[30]"]
    page.reload()
    assert (page.evaluate("find('#order').value"), shown(page)) == ("collected", collected)
    page.back()
    assert (page.evaluate("find('#order').value"), shown(page)) == ("", failures_first)


def test_a_link_opens_its_test_wherever_that_is_in_the_list(page, project):
    report = project.root / "out/report.html"
    open_test(page, "many[29]")
    tab_to(page, "Copy link")
    page.press("Enter")
    link = page.paste()
    assert re.fullmatch(re.escape(report.as_uri()) + r"#[\w%:=.]+", link)
    page.open(report, link.partition("#")[2])
    assert opened(page) == ["test_many[29]"]
    assert 0 <= page.evaluate("find('#rows [open]').getBoundingClientRect().top") < 900
    page.open(report, "test=nothing&cause=1&order=constructor&zoom=x&rows=-1")
    assert page.texts("#unknown") == ["This run has no test nothing."]
    assert page.texts("#scope") == ["this run has no such cause"]


def test_the_keyboard_alone_leads_from_a_cause_to_a_copied_command(page):
    tab_to(page, "Arrays are not equal")
    page.press("Enter")
    tab_to(page, "Copy command")
    page.press("Enter")
    assert page.paste() == "coord repro test_a.py::test_blank"
    tab_to(page, "test_huge_")
    page.press("Enter")
    assert page.texts("#rows summary > .badge") == ["not run"]


def test_the_time_axis_repeats_no_label_at_any_zoom(page):
    page.focus("canvas")
    for _ in range(10):
        labels = [text for text, y in page.evaluate(PAINTED_TEXTS) if y == 14]
        assert len(set(labels)) == len(labels) > 2
        page.press("+")
    page.reload()
    assert not page.evaluate("find('#unzoom').hidden")
    late = page.evaluate("[3600000, 3630000, 3630500, 3660000, 90002].map(formatMoment)")
    assert late == ["1h", "1h00m30s", "1h00m30.5s", "1h01m", "1m30.002s"]


def test_at_400_pixels_no_machine_loses_its_name(page):
    page.resize(400, 800)
    open_test(page, "test_memory")
    wait_for(lambda: page.evaluate("innerWidth") == 400)
    assert page.evaluate("document.documentElement.scrollWidth") <= 400
    is_whole = (
        "(e) => e.offsetWidth > 0 && e.scrollWidth <= e.clientWidth && e.getBoundingClientRect().right <= 400"
    )
    assert page.evaluate(f"[...document.querySelectorAll('.place')].map({is_whole})") == [True] * 3
    assert {SICK, HEALTHY} <= {text for text, _ in page.evaluate(PAINTED_TEXTS)}


def test_all_text_has_the_contrast_of_wcag_aa_in_both_themes(page):
    page.click("#rows summary")
    for _ in range(2):
        page.click("#theme")
        ratio, text = page.evaluate(LEAST_CONTRAST)
        assert ratio >= 4.5, text
        for status in page.evaluate("[...find('#filters').children].map((button) => button.value)")[::-1]:
            page.click(f"#filters [value='{status}']")
            ratio, text = page.evaluate(LEAST_CONTRAST)
            assert ratio >= 4.5, text


@pytest.fixture
def scripts(tmp_path):
    project = Project(tmp_path)
    project.write("coord.toml", '[suite]\nfiles = ["*.sh"]\nrunner = "command"\ncommand = ["sh", "{file}"]')
    yield project
    project.close()


def places_of_suspect(browser, run, name):
    assert run.code == 1
    browser.open(run.out / "report.html")
    (evidence,) = re.findall(rf"Suspect machines\n  {name}: (.*)\n\n", run.output)
    assert browser.texts("#suspects li") == [name + evidence]
    browser.click("#suspects a")
    return set(browser.texts(".place"))


def test_a_sick_node_is_named_and_leads_to_its_failures(browser, scripts):
    # No file ends before both nodes have begun eight.
    for number in range(16):
        scripts.write(f"{number}.sh", f"sh both_busy && [ $COORD_NODE != {SICK} ]")
    scripts.write(
        "both_busy", 'echo >> "$SCRATCH/log"; until [ $(wc -l < "$SCRATCH/log") -ge 16 ]; do sleep 0.05; done'
    )
    run = scripts.coordinator(2)
    for name in (SICK, HEALTHY):
        scripts.agent(run.address, "--name", name, "--slots", "8")
    assert places_of_suspect(browser, run, SICK) == {f"{SICK}, CPU"}


def test_a_sick_gpu_is_named_and_not_its_node(browser, scripts):
    for number in range(60):
        scripts.write(f"{number}.sh", "sh in_step")
    # The GPUs keep step for 24 files. Every third passes on the sick one, which therefore stays in service.
    scripts.write(
        "in_step",
        """
        gpu=$COORD_GPUS
        cd "$SCRATCH" && touch gpu0 gpu1 && echo >> gpu$gpu
        count=$(wc -l < gpu$gpu)
        until [ $count -gt 24 ] || [ $(wc -l < gpu$((1 - gpu))) -ge $count ]; do sleep 0.01; done
        [ $gpu = 0 ] || [ $((count % 3)) = 0 ]
        """,
    )
    run = scripts.coordinator(1)
    scripts.agent(run.address, "--name", SICK, "--no-proof", *amd_machine(scripts.scratch / SICK, 2))
    assert places_of_suspect(browser, run, f"{SICK}, GPU 1") == {f"{SICK}, GPU 1"}
