import json
import os
import subprocess

import pytest

from fdesl_tasks.errors import DayFailedError
from tests.monitoring.browsing import CHARTS, marks_in, visit
from tests.monitoring.markup import FEATURE, LABEL, marked_site

pytestmark = pytest.mark.xdist_group("reports")


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    return marked_site(tmp_path_factory.mktemp("marked") / "site")


def fdesl(site, *arguments, **environment):
    return subprocess.run(
        site.command(*arguments), capture_output=True, text=True, env=os.environ | environment
    )


def test_the_report_is_one_file_that_draws_itself_without_a_network(marked, tmp_path):
    file = tmp_path / "new folder" / "site.html"
    assert str(file) in fdesl(marked, "report", "site", "--out", file).stdout
    with visit(offline=True, color_scheme="dark") as seen:
        page = seen.page
        page.goto(file.as_uri())
        assert all(marks_in(page, chart) for chart in [*CHARTS, "curves"])
        assert LABEL in page.locator("[data-chart=mix]").inner_text()
        assert page.evaluate("window.hit") is None
        assert page.locator("a[href]").count() == 0
        assert seen.errors == []
        assert [request.url for request in seen.requests] == [file.as_uri()]


def test_the_pointer_reads_values_and_one_drag_zooms_all_days(marked, tmp_path):
    fdesl(marked, "report", "site", "--out", file := tmp_path / "site.html")
    with visit(offline=True) as seen:
        page = seen.page
        page.goto(file.as_uri())
        timeline, volume = (page.locator(f"[data-chart={name}] .plot") for name in ("timeline", "volume"))
        volume.hover()
        assert volume.locator(".tip").inner_text() == "2026-03-02\nrows: 148\nquarantined lines: 2"

        box, told = timeline.bounding_box(), ""
        for row in range(8):
            timeline.hover(position={"x": box["width"] - 5, "y": box["height"] * (row + 0.5) / 8})
            told += timeline.locator(".tip").inner_text()
        assert FEATURE in told
        assert page.evaluate("window.hit") is None

        days = page.locator("[data-chart=accuracy] .axis span")
        middle, end = ({"x": box["width"] * share, "y": 20} for share in (0.5, 0.9))
        timeline.drag_to(timeline, source_position=middle, target_position=end)
        assert days.all_inner_texts() == ["2026-03-02", "2026-03-04"]
        assert volume.locator("svg").get_attribute("viewBox") == "1 0 2 100"
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        timeline.dblclick()
        assert days.count() == 3
        assert seen.errors == []


def test_a_file_that_cannot_be_written_is_a_plain_error(marked, tmp_path):
    done = fdesl(marked, "report", "site", "--out", tmp_path)
    assert (done.returncode, done.stderr.startswith(f"error: Cannot write {tmp_path}")) == (1, True)


def test_status_answers_whether_the_old_hardware_can_go_and_stays_light(marked):
    done = fdesl(marked, "status", "site", PYTHONPROFILEIMPORTTIME="1")
    forecast = json.loads(fdesl(marked, "status", "site", "--json").stdout)["forecast"]
    assert "Can the old hardware be switched off yet?" in done.stdout
    assert f"Expect {forecast['accuracy']:.0%}" in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pydantic" in imported
    assert not imported & {"airflow", "torch", "great_expectations"}


def test_status_shows_markup_as_text_and_fits_a_terminal(marked, tmp_path):
    site = marked.copy(tmp_path / "site")
    site.write(5, "id,time,x\nd5,never,1\n", "[red]\x1b[2J" + FEATURE.replace("/", " ") + ".csv")
    with pytest.raises(DayFailedError):
        site.run(5)
    shown = fdesl(site, "status", "site", FORCE_COLOR="1", COLUMNS="80").stdout
    assert r"[red]\x1b[2J<img src=x" in shown
    assert "\x1b[2J" not in shown
    assert any("2026-03-02" in line and "supervised" in line and "148" in line for line in shown.splitlines())
