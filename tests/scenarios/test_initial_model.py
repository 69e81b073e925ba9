"""A stream that starts from the user's own ONNX model."""

import pickle
from unittest import mock

import numpy as np
import polars as pl
import pytest
from skl2onnx import to_onnx
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fdesl_tasks.errors import ModelError
from fdesl_tasks.registry.controls import rollback
from tests.support.site import NEW, OLD, day, sensed


def bring(site, features=OLD, *, named=True, mislabel=None, **settings):
    """Trains on rows that the stream never sees."""
    rows, truth = sensed(20, features, rows=400)
    frame = rows.select(features).to_pandas().astype(np.float32)
    model = LogisticRegression().fit(frame, truth["label"].replace(mislabel or {}))
    converted = to_onnx(model, frame[:1].to_numpy())
    if named:
        converted.metadata_props.add(key="feature_names", value=",".join(features))
    (site.folder / "model.onnx").write_bytes(converted.SerializeToString())
    site.configure(initial_model="model.onnx", **settings)
    return model


def test_it_scores_from_the_first_day_and_teaches_its_successor_with_no_label_at_all(site, fdesl):
    own = bring(site, named=False)
    rows = site.land(1)
    first = site.run(1)
    initial = site.live
    assert (first.verdict, site.card()["method"]) == ("stable", "initial")
    assert site.scores(1)["prediction"].to_list() == list(own.predict(rows.select(OLD).to_pandas()))
    assert "taken in the files' order: a1, a2, a3, a4" in " ".join(site.ledger.days[day(1)].reasons)
    assert 0.8 < site.ledger.days[day(1)].scores.estimated_accuracy < 1

    site.land(2, OLD + NEW)
    site.land(3, NEW)
    assert site.run(2).verdict == "evolving"
    assert site.live == initial
    assert site.run(3).verdict == "evolved"
    assert (site.card()["method"], site.card()["stand_in"]) == ("edm", initial)
    assert site.accuracy(3) > 0.95
    assert initial in fdesl("history", site.name)[1]
    assert rollback(site.stream.store).live == initial


def test_a_stream_can_begin_in_the_overlap(site):
    bring(site)
    site.land(1, NEW + OLD)
    site.land(2, NEW)
    assert [site.run(1).verdict, site.run(2).verdict] == ["evolving", "evolved"]
    assert min(site.accuracy(1), site.accuracy(2)) > 0.95


def test_it_is_carried_across_an_overlap_that_ended_long_before_its_features_did(site):
    bring(site)
    site.configure(features={"window_days": 1})
    for number, features in enumerate((OLD + NEW, OLD + NEW, NEW), 1):
        site.land(number, features)
    assert site.run(1, 2, 3).verdict == "degraded"
    assert site.accuracy(3) > 0.95


@pytest.mark.parametrize(("mislabel", "live"), [({}, "initial"), ({"west": "south"}, "supervised")])
def test_labels_replace_it_only_with_a_better_model(site, mislabel, live):
    bring(site, mislabel=mislabel)
    site.start()
    assert site.card()["method"] == live
    assert site.accuracy(2) > 0.95
    assert (
        "better than the initial model" in " ".join(site.ledger.accepted()[day(2)].attempt.reasons)
        or mislabel
    )


def test_a_file_that_cannot_be_used_stops_the_night_and_a_mended_one_is_taken(site):
    site.land(1, [*OLD, "b1"])
    site.configure(initial_model="model.onnx")
    with pytest.raises(ModelError, match=r"model\.onnx does not exist"):
        site.run(1)
    (site.folder / "model.onnx").write_bytes(pickle.dumps(LogisticRegression()))
    with pytest.raises(ModelError, match="is a pickle"):
        site.run(1)
    bring(site, named=False)
    with pytest.raises(
        ModelError, match=r"4 columns without names, and the files have 5.*initial_model_features"
    ):
        site.run(1)
    assert site.live is None

    site.configure(initial_model_features=OLD[::-1], ignore_columns=["b1"])
    site.run(1)
    site.configure(initial_model_features=OLD)
    site.land(2)
    site.run(2)
    assert site.accuracy(1) < 0.7 < 0.95 < site.accuracy(2)

    site.configure(initial_model_classes=[0, 1])
    site.land(3)
    site.run(3)
    assert "`initial_model_classes` lists 2" in site.ledger.days[day(3)].reasons[-1]
    assert site.accuracy(3) > 0.95


def test_files_that_disagree_on_the_order_do_not_settle_it(site):
    bring(site, named=False)
    rows = site.land(1)
    site.write(1, rows.select(pl.col("id") + "b", "time", *OLD[::-1]).write_csv(), "more.csv")
    with pytest.raises(ModelError, match="do not give their features one order"):
        site.run(1)


def test_the_commands_of_upkeep_take_it_like_any_version(site, fdesl):
    bring(site)
    site.land(1), site.land(2)
    initial = site.run(1, 2).model_version
    for command in (
        ["status", site.name],
        ["report", site.name, "--out", site.folder / "page.html"],
        ["check"],
    ):
        code, said = fdesl(*command)
        assert code == 0, said
    assert initial in (site.folder / "page.html").read_text()
    assert fdesl("ask", site.name, "--out", site.folder / "ask.csv")[0] == 0

    site.stream.store.delete(entry.key for entry in site.stream.store.list("ledger"))
    code, said = fdesl("repair", site.name)
    assert code == 0, said
    site.land(3)
    assert site.run(3).model_version == initial


def test_gaps_read_as_the_median_and_a_silent_feature_as_in_training(site):
    rows, truth = sensed(20, OLD, rows=200, shift=50)
    values = rows.select(OLD).to_numpy().astype(np.float32)
    own = make_pipeline(StandardScaler(), KNeighborsClassifier()).fit(values, truth["label"])
    (site.folder / "model.onnx").write_bytes(to_onnx(own, values[:1]).SerializeToString())
    site.configure(initial_model="model.onnx", initial_model_features=OLD)
    rows = site.land(1, OLD[:3], shift=50)
    site.write(1, rows.with_columns(pl.when(pl.int_range(pl.len()) % 2 == 0).then("a1")).write_csv())
    site.run(1)
    assert site.accuracy(1) > 0.9


def test_a_model_that_was_imported_without_filling_its_gaps_is_imported_again(site):
    bring(site)
    site.land(1), site.land(2, OLD[:3]), site.land(3)
    with mock.patch("fdesl_tasks.training.initial._WRAPPING", None):
        first = site.run(1).model_version
    second = site.run(2).model_version
    assert first != second == site.run(3).model_version
    assert site.card()["reference"] == site.card(first)["reference"]
