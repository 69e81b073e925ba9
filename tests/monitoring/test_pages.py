import json
import re
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from bs4 import BeautifulSoup

from fdesl_tasks.errors import DayFailedError
from fdesl_tasks.labels.requests import publish_request
from fdesl_tasks.monitoring import docs, pages
from fdesl_tasks.monitoring.docs import refresh_pages
from fdesl_tasks.monitoring.health import health
from fdesl_tasks.monitoring.rendering import Links
from fdesl_tasks.night.score import rescore
from fdesl_tasks.registry import controls
from fdesl_tasks.registry.retention import prune
from fdesl_tasks.storage import LocalStore, keys
from tests.monitoring import ledgers
from tests.monitoring.markup import CELL, FEATURE, FILE, ID, LABEL, land
from tests.support.site import NEW, OLD, day

pytestmark = pytest.mark.xdist_group("reports")

LINKS = Links("/fdesl/", "/fdesl/dags/fdesl_site")
MORNING = datetime(2026, 3, 5, 12, tzinfo=UTC)


@pytest.fixture
def copy(marked, site):
    return marked.copy(site.folder.with_name("copy"))


def soup(html):
    return BeautifulSoup(html, "html.parser")


def page_of(site):
    return re.sub(r'(nonce-|nonce=")[\w-]+', r"\1", pages.stream_page(site.stream, LINKS, MORNING))


def readout(page, chart):
    return json.loads(soup(page).select_one(f"[data-chart={chart}] script").string)


def series(page, chart):
    return {one["name"]: one["values"] for one in readout(page, chart)["series"]}


def stored_docs(site, number):
    return site.stream.store.read(keys.docs_page(day(number), site.ledger.days[day(number)].run)).decode()


def test_the_charts_hold_the_ledgers_figures(marked):
    page, days = page_of(marked), [marked.day(number) for number in (1, 2, 4)]
    accuracy = series(page, "accuracy")
    assert accuracy["estimated"] == pytest.approx([found.estimated_accuracy for found in days], abs=1e-4)
    assert accuracy["new model"] == [None, *(found.model_version for found in days[1:])]
    assert series(page, "volume")["rows"] == [150, 148, 150]
    assert series(page, "volume")["quarantined lines"] == [None, 2, None]
    assert sum(shares[2] for shares in series(page, "mix").values()) == pytest.approx(1, abs=1e-3)
    cells = series(page, "timeline").values()
    assert [[cell is not None for cell in row] for row in cells] == [[True] * 3] * 4 + [
        [False, False, True]
    ] * 4


def test_each_days_estimate_has_its_band(marked):
    drawn = {one["name"]: one for one in readout(page_of(marked), "accuracy")["series"]}
    lows, highs = zip(*(marked.day(number).interval for number in (2, 4)), strict=True)
    assert drawn["interval"]["lows"] == pytest.approx([None, *lows], abs=1e-4)
    assert drawn["interval"]["values"] == pytest.approx([None, *highs], abs=1e-4)


def test_each_class_has_its_figures_as_estimated_and_by_labels(site):
    site.start()
    scored = site.scores(2).select("id", label="prediction")
    site.label(2, scored.with_columns(pl.col("label").replace("west", "south")))
    site.land(3)
    site.run(3)
    south, west = ((scored["label"] == name).sum() for name in ("south", "west"))

    def shown(page, name):
        row = soup(page).select_one("#classes").select_one(f"tr:has(td:-soup-contains('{name}'))")
        return {cell["data-label"]: cell.text for cell in row.select("[data-label]")}

    for number, page in ((3, page_of(site)), (2, pages.day_page(site.stream, day(2), LINKS))):
        figures, estimated = shown(page, "south"), site.day(number).estimated_per_class["south"]
        if number == 3:
            assert figures["recall, estimated"].startswith(f"{estimated['recall']:.1%} ")
        else:  # its own labels have disproved it
            assert "recall, estimated" not in figures
        assert figures["share, by labels"].startswith(f"{(south + west) / scored.height:.1%} ")
        assert figures["recall, by labels"].startswith(f"{south / (south + west):.1%} ")
        assert figures["precision, by labels"].startswith("100.0% ")
    assert [badge.parent.text for badge in soup(page).select("#classes .badge")] == ["south weakest"]


def test_a_version_shows_its_gate_its_card_its_curves_and_its_discrepancy(marked):
    shown, card = soup(page_of(marked)).select_one("details.version[open]"), marked.card()
    assert marked.live in shown.text
    assert all(reason in shown.text for reason in marked.day(4).candidate.reasons)
    assert f"{card['metrics']['estimated_accuracy']:.1%}" in shown.text
    theory, curves = card["training"]["theory"], card["training"]["curves"]
    assert f"Discrepancy, their sum{theory['discrepancy']:.3f}" in shown.select_one(".terms").text
    assert readout(str(shown), "curves")["steps"] == [f"step {step:g}" for step in curves["step"]]
    assert series(str(shown), "curves")["Alignment"] == pytest.approx(curves["alignment"], abs=1e-4)


def test_markup_is_text_on_every_page(copy):
    land(copy, 5, OLD + NEW, bad_cells=50)
    with pytest.raises(DayFailedError):
        copy.run(5)
    cell = CELL.replace("\x1b", r"\x1b")
    shown = [
        (page_of(copy), [FEATURE, LABEL, FILE, cell]),
        (pages.day_page(copy.stream, day(2), LINKS), [LABEL, FILE, cell]),
        (pages.overview_page({copy.stream: LINKS}), [FILE]),
        (stored_docs(copy, 4), [FEATURE, ID, "<marquee>Ids start with d.</marquee>"]),
        (stored_docs(copy, 5), [FILE, cell]),
    ]
    for page, texts in shown:
        parsed = soup(page)
        assert [text for text in texts if text not in parsed.get_text()] == []
        assert parsed.select("img, u, marquee, script:not([nonce], [type])") == []
        assert [tag.text for tag in parsed.select("b")] in ([], ["site"])
        assert "\x1b" not in page


def test_a_page_reads_the_ledger_a_month_and_the_forecast_and_nothing_else(marked, monkeypatch):
    read, get = [], LocalStore.get
    monkeypatch.setattr(LocalStore, "get", lambda store, key: read.append(key) or get(store, key))
    page_of(marked)
    assert sorted(read) == [keys.LEDGER, keys.digests(day(1)), keys.forecast(marked.live)]


@pytest.mark.parametrize("left", [None, b"half a file"])
def test_a_page_is_the_same_without_its_digests_and_after_pruning(copy, left):
    store, before = copy.stream.store, page_of(copy)
    prune(store, copy.stream.settings, 1, timedelta(0), dry_run=False)
    store.put(keys.digests(day(1)), left) if left else store.delete([keys.digests(day(1))])
    assert page_of(copy) == before


def test_a_rollback_and_a_rescore_show_at_once(copy):
    earlier = controls.rollback(copy.stream.store, reason="A <b>test</b>.").live
    rescore(copy.stream, day(4))
    page = page_of(copy)
    assert f"{earlier} is pinned" in soup(page).select_one("#health").text
    assert "A <b>test</b>." in soup(page).select_one("#models table").text
    assert series(page, "accuracy")["new model"] == [None, earlier, None]


def test_a_corrected_day_replaces_its_digest_and_its_docs(copy):
    land(copy, 2, OLD)
    copy.run(2)
    assert soup(page_of(copy)).select("#quarantine") == []
    assert "0 quarantined" in stored_docs(copy, 2)


def test_the_next_night_stores_what_a_crash_left_out(copy):
    store, whole = copy.stream.store, copy.snapshot(keys.DOCS).keys()
    store.delete([keys.DOCS_INDEX, keys.docs_page(day(2), copy.ledger.days[day(2)].run)])
    refresh_pages(copy.stream, copy.ledger, day(4))
    assert copy.snapshot(keys.DOCS).keys() == whole


def test_the_stored_docs_are_a_site_that_needs_no_other_host(marked):
    site = {key.removeprefix(keys.DOCS): soup(data) for key, data in marked.snapshot(keys.DOCS).items()}
    assert len(site) == 4
    assert {link["href"] for page in site.values() for link in page.select("a")} == site.keys()
    assert not any(page.select("script, [src], link:not([href='data:,'])") for page in site.values())
    marks = [badge.text for badge in soup(stored_docs(marked, 2)).select(".suite td .badge")]
    assert (marks.count("failed"), marks.count("passed")) == (1, 5)


def test_a_stream_that_has_not_run_or_has_only_bad_days_has_pages(site):
    assert "It has not run yet." in page_of(site)
    assert "No day has been validated" in docs.index_page(site.stream, site.ledger)
    assert pages.day_page(site.stream, day(1), LINKS) is None
    site.write(2, "\x00\x01 no table")
    with pytest.raises(DayFailedError):
        site.run(1, 2)
    assert "Rejected." in soup(page_of(site)).select_one("#health").text
    assert "no scores" in pages.day_page(site.stream, day(1), LINKS)
    assert "rejected" in stored_docs(site, 2)


def test_the_overview_puts_a_broken_store_first(marked, site):
    site.stream.store.put(keys.LEDGER, b"{")
    rows = soup(pages.overview_page({marked.stream: LINKS, site.stream: LINKS}, MORNING)).select(
        "[data-stream]"
    )
    assert "is damaged" in rows[0].text
    assert all(words in rows[1].text for words in ("2026-03-04", "evolving", marked.live, "up to date"))


@pytest.mark.parametrize(
    ("days", "severity", "headline"),
    [
        (["stable"] * 4, "good", "Last night was fine."),
        (["stable"] * 2, "late", "2026-03-02 was fine, but no later day has been run."),
        (["stable", "no_data", "stable", "no_data"], "bad", "1 thing needs attention."),
        (["rejected", "stable", "stable", "degraded"], "bad", "2 things need attention."),
        (["stable"] * 3 + [ledgers.entry(estimate=0.5)], "bad", "1 thing needs attention."),
    ],
)
def test_the_headline(days, severity, headline):
    found = health(ledgers.stream(), ledgers.ledger(*days), MORNING)
    assert (found.severity, found.headline) == (severity, headline)


def test_what_a_message_quotes_is_set_as_code_and_shades_have_a_legend(copy):
    copy.label(4, pl.DataFrame({"id": ["x"], "zone": ["`<u>`"]}))
    land(copy, 5, OLD + NEW)
    with pytest.raises(DayFailedError):
        copy.run(5)
    page = soup(page_of(copy))
    assert "label_columns" in " ".join(code.text for code in page.select("#health code"))
    assert ("`" in page.select_one("#health").text, page.select("u")) == (False, [])
    assert all("overlap" in chart.select_one(".legend").text for chart in page.select(".chart:has(rect)"))


def test_the_overview_has_the_switch_off_answer_and_the_open_request(copy):
    publish_request(copy.stream, day(4), "command", 5)
    row = soup(pages.overview_page({copy.stream: LINKS}, MORNING)).select_one("[data-stream]")
    assert "switched off yet? Yes." in row.text
    assert row.find("a", string=re.compile("Labels are wanted"))["href"] == LINKS.request(day(4))
