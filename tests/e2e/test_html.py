"""report.html in a real browser."""

import pytest
from harness.browser import CHROMIUM, Browser
from harness.gpus import amd_machine

MARKUP = "</script><img src=x onerror=alert(1)><!--"


@pytest.fixture
def browser(tmp_path):
    if not CHROMIUM:
        pytest.skip("chromium is not installed")
    with Browser(tmp_path) as browser:
        yield browser


def test_a_reader_finds_and_opens_a_failure(project, browser):
    project.write(
        "test_page.py",
        f"""
        import os, pathlib, pytest

        @pytest.mark.parametrize("n", range(40))
        def test_many(n): pass

        def test_größe(): pass
        def test_grüße(): pytest.skip("not today")

        @pytest.mark.parametrize("text", [{MARKUP!r}])
        def test_markup(text):
            print("printed", text)
            raise ValueError(text)

        def test_flaky():
            mark = pathlib.Path(os.environ["SCRATCH"], "tried")
            if not mark.exists():
                mark.touch()
                raise OSError("only once")
        """,
    )
    run = project.run("--retries", "1", "--no-proof", *amd_machine(project.scratch, 1))
    page = run.out / "report.html"
    failure = f"test_page.py::test_markup[{MARKUP}]"

    def shown():
        return browser.texts("#rows .id")

    browser.open(page)
    assert browser.texts("h1") == ["1 of 44 tests failed"]
    assert browser.texts("#caveats li") == ["GPUs were not checked: --no-proof was given"]
    assert shown()[:2] == [failure, "test_page.py::test_flaky"]
    assert len(shown()) < 44
    browser.click("#more")
    assert sorted(shown()) == sorted(line["id"] for line in run.results if line["kind"] == "test")

    browser.press("/")
    browser.type("MANY [39]")
    assert shown() == ["test_page.py::test_many[39]"]
    browser.type("not today")
    assert shown() == ["test_page.py::test_grüße"]
    browser.type("test_")
    browser.click("#filters .flaky")
    assert shown() == ["test_page.py::test_flaky"]

    browser.click("#filters .failed")
    browser.focus("#rows summary")
    browser.press("Enter")
    (detail,) = browser.wait_for_texts("#rows .detail")
    for part in (
        "Try 2 of 2",
        "GPU 0",
        f"ValueError: {MARKUP}",
        f"printed {MARKUP}",
        f"coord repro '{failure}'",
    ):
        assert part in detail
    links = browser.evaluate("[...document.links].map((link) => link.getAttribute('href'))")
    links = [link for link in links if not link.startswith("#")]
    assert any(link.startswith("logs/") for link in links)
    assert all((run.out / link).is_file() for link in links)

    assert browser.texts("#causes .cause") == [f"ValueError: {MARKUP}"]
    browser.click("#causes a")
    assert shown() == [failure]

    browser.focus("#timeline canvas")
    browser.press("ArrowDown")
    assert "44 tests · 2 red" in browser.texts("#timeline-status")[0]
    browser.press("ArrowRight")
    assert "retry" in browser.texts("#timeline-status")[0]
    browser.press("Enter")
    assert shown() and set(shown()) <= {failure, "test_page.py::test_flaky"}

    background = "getComputedStyle(document.body).backgroundColor"
    before = browser.evaluate(background)
    browser.click("#theme")
    assert browser.evaluate(background) != before

    assert browser.texts("img") == []
    assert browser.requests == [page.as_uri()]
    assert browser.console == []


def test_a_run_without_nodes_or_tests_says_why(project, browser):
    run = project.coordinator(1, "--wait", "10ms").wait()
    browser.open(run.out / "report.html")
    assert browser.texts("h1") == ["Incomplete"]
    assert browser.texts("#reason") == [run.results[0]["reason"]]
    assert browser.console == []
