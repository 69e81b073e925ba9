"""The loop of asking for labels, getting them, and gaining from them."""

import io

import polars as pl
import pytest
from bs4 import BeautifulSoup

from fdesl_tasks.demo import presses, warehouse
from fdesl_tasks.errors import DayFailedError
from fdesl_tasks.monitoring.alerts import alerts_of
from fdesl_tasks.monitoring.pages import stream_page
from tests.support.site import NEW, THIRD, day

pytestmark = pytest.mark.xdist_group("labelling")


def request(site, number):
    blob = site.stream.store.get(f"requests/day={day(number)}/labels.csv")
    return blob and pl.read_csv(blob.data, infer_schema=False)


def filled_in(site, number, asked=None):
    asked = request(site, number) if asked is None else asked
    return asked.drop("label").join(site.truth[number], on="id", maintain_order="left")


def page(site, part):
    found = BeautifulSoup(stream_page(site.stream), "html.parser").select_one(part)
    return found and " ".join(found.text.split())


@pytest.fixture
def changed(site):
    site.land_a_replacement()
    site.run(1, 2, 3, 4)
    return site


def test_a_misleading_overlap_is_flagged_asked_about_and_recovered_from(site):
    truth = presses.write_presses(site.folder, [day(number) for number in range(1, 6)])
    site.truth = {number: truth.filter(day=day(number)).drop("day") for number in (4, 5)}
    assert site.run(1, 2, 3, 4).flags == ("unreliable",)
    assert site.accuracy(4) < 0.5
    [alert] = (
        found for found in alerts_of(site.stream, site.ledger, day(4)) if "Labels are wanted" in found.detail
    )
    assert (alert.level, alert.cause) == ("alert", f"unreliable:{day(4)}")
    assert any("unreliable" in concern.problem for concern in site.status.attention)

    site.label(4, filled_in(site, 4))
    status = site.run(5)
    assert (status.trained, status.flags, site.status.request) == ("refine", (), None)
    assert site.accuracy(5) > 0.9
    assert status.interval[0] <= site.accuracy(5) <= status.interval[1]
    assert (site.day(4).labelled_rows, site.day(4).asked_rows) == (50, 50)
    assert "With 50 labels" in page(site, "#refinement")


def test_labels_do_not_vouch_for_a_day_that_is_unlike_theirs(site):
    truth = presses.write_presses(site.folder, [day(number) for number in range(1, 7)])
    site.truth = {number: truth.filter(day=day(number)).drop("day") for number in (4, 6)}
    file = site.folder / "landing" / str(day(6)) / "presses.csv"
    pl.read_csv(file).with_columns(pl.col("shake_x") + 5).write_csv(file)
    site.run(1, 2, 3, 4)
    site.label(4, filled_in(site, 4))
    assert site.run(5).trained == "refine"
    refined = site.live

    status = site.run(6)
    assert status.interval[0] <= site.accuracy(6) < 0.5
    assert status.flags == ("unreliable",)
    assert status.estimated_balanced_accuracy == pytest.approx(1 / 3, abs=0.05)
    assert (site.live, status.model_version) == (refined, refined)
    assert request(site, 6) is not None


def test_a_change_publishes_one_request_that_sways_nobody(changed):
    assert [number for number in (2, 3, 4) if request(changed, number) is not None] == [4]
    asked = request(changed, 4)
    assert (asked.columns, asked["id"].n_unique()) == (["id", "label", "seen", "row_key"], 50)
    assert (changed.status.request.day, changed.status.attention) == (day(4), ())
    assert "Labels are wanted for 50 rows" in page(changed, "#request")
    assert [alert.cause for alert in alerts_of(changed.stream, changed.ledger, day(4))] == [
        f"request:{day(4)}"
    ]


def test_ask_gives_the_same_rows_until_they_are_answered_and_never_again_after(changed, fdesl, tmp_path):
    out, nightly = tmp_path / "ask.csv", request(changed, 4)
    assert fdesl("ask", "site", "--out", out)[0] == 0
    assert pl.read_csv(out, infer_schema=False).equals(nightly)

    filled_in(changed, 4).head(20).write_csv(out)
    assert "would be lost" in fdesl("ask", "site", "--out", out)[1]
    changed.write(4, out.read_text(), "first.csv", "labels")
    assert fdesl("ask", "site", "--out", tmp_path / "more.csv", "--rows", 30, "--show-prediction")[0] == 0
    more = pl.read_csv(tmp_path / "more.csv")
    assert (more.height, set(more["id"]) & set(nightly["id"])) == (30, set())
    assert more["prediction"].equals(
        more.select("id").join(changed.scores(4), on="id", maintain_order="left")["prediction"]
    )


def test_a_request_for_tags_comes_back_from_excel_partly_filled_in(site, fdesl, tmp_path):
    site.configure(kind="rfid", timezone="Europe/Madrid")
    shift = warehouse.simulate(day(1), warehouse.OLD, tags=30)
    site.write(1, shift.reads.write_csv())
    site.run(1)
    fdesl("ask", "site", "--rows", 30, "--out", tmp_path / "ask.csv")
    asked = pl.read_csv(tmp_path / "ask.csv", infer_schema=False)
    assert asked["id"].n_unique() == 30
    first = asked.row(0, named=True)
    rows = site.scores(1, "rows").with_columns(
        seen=pl.col("time").dt.convert_time_zone("Europe/Madrid").dt.to_string("%F %T")
    )
    heard = rows.filter(id=first["id"], seen=first["seen"]).drop("id", "time", "seen").row(0, named=True)
    assert heard[first["antenna"]] == max(filter(None, heard.values()))

    label = pl.when(pl.int_range(pl.len()) < 12).then(pl.lit("racks"))
    saved, buffer = (
        asked.with_columns(id=pl.lit("3,008E+23"), seen=pl.lit("01.03.2026 09:00"), label=label),
        io.BytesIO(),
    )
    saved.write_csv(buffer, separator=";", line_terminator="\r\n", include_bom=True)
    site.write(1, "", "Anfrage.csv", "labels").write_bytes(buffer.getvalue())
    site.write(2, warehouse.simulate(day(2), warehouse.OLD, tags=30).reads.write_csv())
    site.run(2)
    assert (site.day(1).labelled_rows, site.day(1).asked_rows) == (12, 12)


def test_asked_rows_count_for_themselves_alone_in_a_days_accuracy(changed):
    asked = request(changed, 4)
    wrong = (
        changed.truth[4].filter(pl.col("id").is_in(asked["id"].implode())).with_columns(label=pl.lit("east"))
    )
    others = (
        changed.scores(4).filter(~pl.col("id").is_in(asked["id"].implode())).select("id", label="prediction")
    )
    changed.label(4, pl.concat([wrong, others.head(10)]))
    changed.land(5, NEW)
    changed.run(5)
    assert changed.day(4).accuracy == pytest.approx(100 / 150)


@pytest.mark.integrations
@pytest.mark.short_training
def test_labels_of_two_classes_keep_the_third_through_the_next_change(changed):
    changed.label(4, changed.truth[4].filter(pl.col("label") != "west").head(40))
    for number, features in enumerate((NEW, NEW + THIRD, THIRD), 5):
        changed.land(number, features)
    assert (changed.run(5).trained, changed.day(5).candidate.outcome) == ("refine", "promoted")
    changed.run(6, 7)
    assert changed.card()["stand_in"] == changed.day(5).model_version
    assert min(changed.accuracy(5), changed.accuracy(7)) > 0.9


def test_with_no_model_for_the_day_it_asks_at_random_and_starts_anew(site):
    site.start()
    site.land(3, NEW)
    with pytest.raises(DayFailedError):
        site.run(3)
    site.label(3, filled_in(site, 3))
    site.land(4, NEW)
    assert (site.run(4).trained, site.day(4).flags) == ("supervised", ())
    assert site.accuracy(4) > 0.9
