"""A stream in which one sensor alone decides the label."""

import json

import numpy as np
import polars as pl
import pytest

from fdesl_tasks.learning import SupervisedClassifier
from fdesl_tasks.model.attribution import contributions, weigh
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.model.sequences import Sequences
from fdesl_tasks.monitoring.thing_pages import explanation_page
from fdesl_tasks.scoring.thing_days import explain
from fdesl_tasks.storage import keys
from tests.monitoring.test_pages import LINKS, soup
from tests.support.site import day, shared_site

pytestmark = pytest.mark.xdist_group("explanations")

DOOR, TAG = "<i>door", "<b>tag-1"


def land(site, number, is_number):
    """Three things, which change their state every 20 minutes. The day is stored in several parts."""
    rng, (steps, tags) = np.random.default_rng(number), np.divmod(np.arange(240), 3)
    state = (steps // 20 + tags) % 2
    level = 10 * state + (rng.normal(0, 3, 240) if is_number else 0)
    own = {
        "id": [f"<b>tag-{tag}" for tag in tags],
        "time": [f"{day(number)}T{8 + step // 60:02d}:{step % 60:02d}:00Z" for step in steps],
    }
    noise = {name: rng.normal(0, 50, 240).round(2) for name in ("a", "b", "z")}
    site.write(number, pl.DataFrame({**own, **noise, DOOR: rng.normal(level, 1).round(2)}).write_csv())
    label = level.round(2) if is_number else np.array(["open", "shut"])[state]
    site.truth[number] = pl.DataFrame({**own, "label": label})


@pytest.fixture(scope="module", params=["classes", "number"])
def _decided(tmp_path_factory, request):
    with shared_site(tmp_path_factory) as site:
        site.configure(split={"score_cells": 600})
        for number in 1, 2:
            land(site, number, request.param == "number")
        site.label(1)
        site.run(1, 2)
    return site


@pytest.fixture
def decided(_decided, site):
    return site.take_over(_decided)


def test_that_sensor_ranks_first_and_alone_costs_anything(decided):
    first, *others = decided.status.reliance
    whole = 0.3 if decided.card()["classes"] else 3
    assert (first.feature, first.importance > 0.9, first.cost > whole) == (DOOR, True, True)
    assert max(other.cost for other in others) < whole / 10


def test_it_explains_the_published_rows_from_the_onnx_file_alone(decided, fdesl):
    decided.stream.store.delete([keys.ModelFiles(decided.live).weights])
    found = json.loads(fdesl("explain", "site", "--id", TAG, "--day", day(2), "--json")[1])
    published, read = (
        {row["time"].strftime("%FT%TZ"): row for row in decided.scores(2, area).filter(id=TAG).to_dicts()}
        for area in ("scores", "rows")
    )
    assert (found["row_count"], len(found["rows"]) > 40) == (80, True)
    for row in found["rows"]:
        assert row["prediction"] == published[row["time"]]["prediction"]
        assert row["readings"][DOOR] == pytest.approx(read[row["time"]][DOOR])
    assert np.mean([row["decided_by"][0]["feature"] == DOOR for row in found["rows"]]) > 0.95
    if found["unit"] is None:
        stays = [
            (stay["prediction"], [one["feature"] for one in stay["decided_by"]]) for stay in found["stays"]
        ]
        assert stays == [("shut", [DOOR]), ("open", [DOOR])] * 2
    else:
        pairs = [(row["prediction"], row["decided_by"][0]["effect"]) for row in found["rows"]]
        assert np.corrcoef(np.transpose(pairs))[0, 1] > 0.98


def test_the_command_and_the_page_show_names_as_text(decided, fdesl):
    page = soup(explanation_page(decided.stream, LINKS, TAG, None))
    assert DOOR in page.select_one("#rows [data-label='Decided by']").text
    assert page.select("b, #rows i") == []
    assert f"{DOOR} (" in fdesl("explain", "site", "--id", TAG)[1]


def test_a_search_that_finds_nothing_says_why(decided, fdesl):
    page = soup(explanation_page(decided.stream, LINKS, "TAG-", None))
    assert [link.text for link in page.select("#missing a")] == [f"<b>tag-{tag}" for tag in range(3)]
    assert "do not exist" in explanation_page(decided.stream, LINKS, TAG, day(1))
    assert fdesl("explain", "site", "--id", "nobody") == (
        1,
        f"error: No row of {day(2)} has the id 'nobody'.\n",
    )


def test_on_the_day_of_a_change_each_row_is_explained_by_the_version_that_scored_it(site):
    site.land_a_replacement()
    old = site.land(4, ["a1", "a2", "a3", "a4"]).head(3).with_columns(id=pl.lit("late"))
    site.write(4, pl.concat([site.land(4, ["b1", "b2", "b3", "b4"]), old], how="diagonal").write_csv())
    site.run(1, 2, 3, 4)
    for row in explain(site.stream.store, site.ledger, day(4), "late").rows:
        assert (row.model_version, row.decided_by[0].feature[0]) == (site.day(2).model_version, "a")


@pytest.mark.usefixtures("site")
def test_among_hundreds_of_features_the_one_that_decides_is_found():
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(200, 300)).astype(np.float32), np.arange(200) % 2
    rows[:, 123] += 20 * labels
    frame = pl.DataFrame(rows, [f"f{at}" for at in range(300)]).to_pandas()
    scorer = Scorer(SupervisedClassifier(device="cpu").fit(frame, labels).to_onnx_bytes({}), "cpu")
    rows = frame[scorer.feature_names].to_numpy()
    weights = weigh(scorer, rows, Sequences.of(np.arange(200), np.zeros(200)))
    assert (weights[0].feature, len(weights) <= 64) == ("f123", True)
    effects = contributions(scorer, rows[1:2], rows[0:16:2, None], np.array([1]))
    assert scorer.feature_names[effects.argmax()] == "f123"
