"""What the pages and `status` say when things have gone wrong, on a desktop and on a phone.

Screenshots are left in each test's temporary folder.
"""

import threading
from datetime import UTC, datetime, timedelta

import pytest

from fdesl_tasks.common import timeouts
from fdesl_tasks.errors import DayFailedError, ModelError, StoreError
from fdesl_tasks.monitoring import docs, pages
from fdesl_tasks.monitoring.health import health
from fdesl_tasks.monitoring.pages import Origin
from fdesl_tasks.registry import controls
from fdesl_tasks.registry.forgetting import forget
from fdesl_tasks.storage import keys
from tests.monitoring import ledgers
from tests.monitoring.browsing import visit
from tests.monitoring.test_pages import LINKS, soup
from tests.support.site import NEW, THIRD, Site, day

pytestmark = pytest.mark.xdist_group("reports")

MORNING = datetime(2026, 3, 9, 12, tzinfo=UTC)
RED = "rgb(181, 36, 36)"

# What is cut off at the window's edge, or has text that is squeezed into a narrow column.
ILL_FITTING = """() => [...document.querySelectorAll("td, dd, h2, code, .tip, .tick")].filter((one) => {
  const box = one.getBoundingClientRect();
  const squeezed = one.matches("td, dd") && box.width < 90 && box.height > 60 && one.innerText.length > 20;
  return one.checkVisibility() && (box.left < 0 || box.right > innerWidth || squeezed);
}).map((one) => one.textContent)"""


@pytest.fixture(scope="module")
def browser():
    with visit() as seen:
        yield seen


@pytest.fixture
def look(browser, tmp_path):
    """Shows a page at both widths, checks that all of it fits, and gives it to the test."""

    def look(name, html):
        page = browser.page
        (file := tmp_path / f"{name}.html").write_text(html)
        page.goto(file.as_uri())
        for width in (1280, 390):
            page.set_viewport_size({"width": width, "height": 800})
            page.screenshot(path=tmp_path / f"{name}-{width}.png", full_page=True)
            assert page.evaluate(ILL_FITTING) == []
        assert browser.errors == []
        return page

    return look


@pytest.fixture
def sound(stored):
    """`stored`, with nothing that needs attention."""
    controls.promote(stored.stream.store, stored.day(7).model_version)
    controls.unpin(stored.stream.store)
    forget(stored.stream.store, stored.stream.kind, day(5))
    return stored


def stream_page(site):
    return pages.stream_page(site.stream, LINKS, MORNING)


def colour(page, selector):
    return page.locator(selector).first.evaluate("(one) => getComputedStyle(one).color")


def test_a_rejected_day_names_its_file_and_retires_no_sensor(sound, look):
    sound.write(8, "\x00\x01\x02\x03\x04\x05 no table", "dock-3.csv")
    with pytest.raises(DayFailedError):
        sound.run(8)
    page = look("stream", stream_page(sound))
    assert page.locator("#health h2").inner_text() == f"{day(8)} is rejected because of dock-3.csv."
    rows = page.locator("[data-chart=timeline] script").evaluate(
        "(one) => JSON.parse(one.textContent).series"
    )
    assert {row["name"]: row["colour"] for row in rows if row["name"] in NEW} == dict.fromkeys(NEW, "came")
    for chart in page.locator("main > section .plot:visible").all()[:2]:
        for share in (0.05, 0.49, 0.95):
            chart.hover(position={"x": chart.bounding_box()["width"] * share, "y": 10})
            assert page.evaluate(ILL_FITTING) == []

    page = look("overview", pages.overview_page({sound.stream: LINKS}, MORNING))
    assert "dock-3.csv" in page.locator(".concerns").inner_text()


def test_a_failed_step_is_red_with_its_day_cause_and_remedy(sound, look, fdesl, monkeypatch):
    def out_of_memory(*_):
        raise MemoryError("Unable to allocate 9 GiB")

    sound.land(8, NEW + THIRD)
    monkeypatch.setattr("fdesl_tasks.night.candidate.choose_plan", out_of_memory)
    with pytest.raises(MemoryError):
        sound.run(8)
    told = (
        f"The run of {day(8)} failed in plan.",
        "allocate 9 GiB",
        f"fdesl run site --day {day(8)}",
    )
    page = look("stream", stream_page(sound))
    assert all(words in page.locator("#health").inner_text() for words in told)
    assert colour(page, "#health h2") == colour(page, ".tiles .badge") == RED
    assert all(words in fdesl("status", "site")[1] for words in told)
    page = look("day", pages.day_page(sound.stream, day(8), LINKS))
    assert all(words in page.locator("#failure").inner_text() for words in told)
    run = keys.Run(day(8), docs.validated_run(sound.stream, sound.ledger, day(8)))
    assert "passed" in docs.stored_page(sound.stream, run)


def test_a_failed_scoring_is_red_until_the_day_has_run(sound, look):
    store, model = sound.stream.store, keys.ModelFiles(sound.live).onnx
    whole = store.read(model)
    store.put(model, whole[:100])
    sound.land(8, NEW, rows=30)
    with pytest.raises(ModelError):
        sound.run(8)
    page = look("stream", stream_page(sound))
    assert [page.locator(f"{part} .badge").first.inner_text() for part in (".tiles", "#days")] == [
        "failed"
    ] * 2
    assert colour(page, "#health h2") == RED
    assert all(words in page.locator("#health").inner_text() for words in ("in score", "fdesl rollback"))
    run = keys.Run(day(8), docs.validated_run(sound.stream, sound.ledger, day(8)))
    assert look("validation", docs.stored_page(sound.stream, run)).locator(".suite").count() == 2

    origin = Origin("night", "/dags/fdesl_site/runs/night", datetime.now(UTC))
    assert "newer run" not in pages.day_page(sound.stream, day(8), LINKS, origin)
    store.put(model, whole)
    assert (sound.run(8).word, sound.status.attention) == ("stable", ())
    for html in (
        pages.day_page(sound.stream, day(8), LINKS, origin),
        docs.stored_page(sound.stream, run, origin),
    ):
        banner = soup(html).select_one("#origin")
        assert ("newer run" in banner.text, banner.a["href"]) == (True, origin.url)


def test_after_a_rollback_the_tiles_lend_the_live_model_nothing(sound, look, fdesl):
    blind = controls.rollback(sound.stream.store, sound.day(2).model_version).live
    page = look("stream", stream_page(sound))
    assert "%" not in page.locator("#accuracy-now").inner_text()
    assert f"{blind}, relies on features that were silent" in page.locator("#health").inner_text()
    assert f"{day(7)} by {sound.day(7).model_version}" in page.locator("#rescore").inner_text()
    assert page.locator("#spans .withdrawn").count() == 3

    live = controls.rollback(sound.stream.store, sound.day(4).model_version).live
    offered = soup(stream_page(sound)).select_one("#rescore code").text
    assert offered in fdesl("status", "site")[1]
    assert fdesl(*offered.split()[1:])[0] == 0
    assert (sound.day(7).model_version, soup(stream_page(sound)).select("#rescore")) == (live, [])


def test_the_answer_about_the_old_hardware_outlives_the_overlap(stored):
    answer = soup(pages.day_page(stored.stream, day(3), LINKS)).select_one("#forecast h2").text
    change = " ".join(soup(stream_page(stored)).select_one("#change").text.split())
    assert all(words in change for words in (f"changed on {day(4)}", "a1, a2", "b1, b2", answer))


def test_freshness_counts_from_the_last_data():
    ledger = ledgers.ledger("stable").with_day(day(290), ledgers.entry("no_data"))
    found = health(ledgers.stream(), ledger, datetime.combine(day(291), MORNING.timetz()))
    assert found.freshness == "289 days behind"
    assert found.attention[0].problem.startswith("No data for 289 days.")
    assert f"fdesl forget dock --day {day(290)}" in found.attention[0].problem
    patient = health(
        ledgers.stream(missing_days=3), ledgers.ledger("stable", "no_data"), MORNING - timedelta(6)
    )
    assert (patient.severity, patient.headline) == ("late", f"No data has come since {day(1)}.")


def test_a_store_that_hangs_or_fails_holds_up_no_other(stored, tmp_path, monkeypatch):
    def refuse(*_):
        raise StoreError("Access is denied.")

    hanging, failing = (Site(tmp_path / name).stream for name in ("hanging", "failing"))
    released = threading.Event()
    monkeypatch.setattr(hanging.store, "get", lambda _: released.wait() and None)
    monkeypatch.setattr(failing.store, "get", refuse)
    monkeypatch.setattr(timeouts, "SECONDS", 1.5)
    try:
        page = pages.overview_page(dict.fromkeys((stored.stream, hanging, failing), LINKS), MORNING)
    finally:
        released.set()
    shown = soup(page).text
    assert all(words in shown for words in (stored.live, "has not answered in 1.5 seconds", "is denied"))
