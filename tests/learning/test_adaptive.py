from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.accuracy import simulated
from fdesl_tasks.errors import TrainingError
from fdesl_tasks.learning import PRESETS, EDMClassifier, SupervisedClassifier, load_model
from fdesl_tasks.model.export import check_parity
from tests.learning.streams import (
    BRIEF,
    CLASSES,
    NEW,
    OLD,
    accuracy,
    carried,
    documents,
    draw,
    evolution,
    facts,
)


def test_the_default_carries_a_warehouse_across_uneven_class_mixes():
    task = simulated.warehouse(0)
    model = EDMClassifier(random_state=0).fit(
        task.previous, task.labels, evolving=task.evolving, current=task.current
    )
    reached = accuracy(model, task.current, task.truth)
    assert reached > 0.75
    assert model.accuracy_interval_[0] <= reached <= model.accuracy_interval_[1]


def test_the_paper_preset_learns_through_the_alignment_term():
    stages, truth = evolution()
    narrow = replace(PRESETS["paper"], width=64, steps=150)
    model = carried(stages, narrow)
    assert accuracy(model, stages["current"], truth) > 0.9
    # Nothing is mixed in or calibrated here, so the graph must answer as the torch network last did.
    in_torch = model._trace.checkpoints[-1].new.target.cpu().numpy()
    np.testing.assert_allclose(model.predict_proba(stages["current"]), in_torch, atol=1e-5)
    assert accuracy(carried(stages, replace(narrow, alignment_term=False)), stages["current"], truth) < 0.7


def test_thirty_pairs_are_enough():
    stages, truth = evolution(pairs=30)
    assert accuracy(carried(stages), stages["current"], truth) > 0.9


def test_without_a_current_stage_the_model_reads_the_added_columns():
    stages, truth = evolution()
    model = carried(stages | {"current": None})
    assert list(model.feature_names_in_) == NEW
    assert accuracy(model, stages["current"], truth) > 0.9


def test_an_empty_current_stage_names_the_columns_to_read():
    stages, _ = evolution()
    model = carried(stages | {"current": stages["evolving"].iloc[:0]})
    assert list(model.feature_names_in_) == OLD + NEW
    assert accuracy(model, *draw(4, 200, OLD + NEW)) > 0.95
    assert model.summary()["theory"]["evolving_to_current"] is None


def test_a_ragged_overlap():
    stages, truth = evolution(pairs=160)
    evolving = stages["evolving"].drop(columns=["old_0", "new_4"]).assign(old_1=np.nan)
    evolving.loc[:39, NEW[:4]] = np.nan
    evolving.loc[120:, OLD[1:]] = np.nan

    model = carried(stages | {"evolving": evolving})

    assert model.summary()["columns"] == {"old": 4, "new": 4, "late": 1, "surviving": 0}
    assert len(model.overlap_labels_) == 160
    without_latecomer = model.predict_proba(stages["current"].drop(columns="new_4"))
    assert not np.allclose(without_latecomer, model.predict_proba(stages["current"]))
    assert accuracy(model, stages["current"], truth) > 0.9


def test_a_class_missing_from_the_overlap_costs_the_others_nothing():
    stages, truth = evolution()
    model = carried(stages | {"evolving": draw(2, 100, OLD + NEW, mix=(1, 1, 0))[0]})
    bridged = truth != "shelf"
    assert list(model.classes_) == list(CLASSES)
    assert np.mean(model.overlap_labels_ == "shelf") < 0.05
    assert accuracy(model, stages["current"][bridged], truth[bridged]) > 0.9


def test_the_labels_class_mix_is_not_forced_on_a_lopsided_day():
    stages, _ = evolution()
    current, truth = draw(3, 300, NEW, mix=(18, 1, 1))
    assert accuracy(carried(stages | {"current": current}), current, truth) > 0.93


@pytest.mark.parametrize("new", [OLD, NEW], ids=["same columns", "new columns"])
def test_a_current_stage_of_one_class_is_not_taken_for_drift(new):
    stages, _ = evolution(new=new)
    current, truth = draw(3, 300, new, mix=(1, 0, 0), drift=-0.3)
    assert accuracy(carried(stages | {"current": current}), current, truth) > 0.95


def test_a_long_overlap_spares_rows_that_training_never_sees():
    stages, _ = evolution(pairs=500)
    model = carried(stages)
    spoiled = stages["evolving"].copy()
    spoiled.iloc[model.overlap_held_out_] = 99
    assert len(model.overlap_held_out_) == 100
    assert carried(stages | {"evolving": spoiled}).to_onnx_bytes() == model.to_onnx_bytes()


def test_an_overlap_of_one_class_still_gives_finite_scores():
    stages, truth = evolution()
    model = carried(stages | {"evolving": draw(2, 60, OLD + NEW, mix=(1, 0, 0))[0]})
    assert np.isfinite(model.predict_proba(stages["current"])).all()
    assert accuracy(model, stages["current"][truth == "dock"], "dock") > 0.9


def translated(current):
    previous, labels = documents(1, 200, ["en_"])
    evolving, _ = documents(2, 60, ["en_", "fr_"])
    return carried({"previous": previous, "labels": labels, "evolving": evolving, "current": current})


@pytest.fixture(scope="module")
def french():
    current, truth = documents(3, 200, ["fr_"])
    return translated(current), current, truth


def test_sparse_documents_cross_languages(french):
    model, current, truth = french
    assert accuracy(model, current, truth) > 0.95
    assert check_parity(model.to_onnx_bytes(), current, model.predict_proba(current)) < 1e-5


def test_survivors_take_over_when_the_overlap_is_useless():
    stages, truth = evolution(new=[*OLD[:4], *NEW])
    model = carried(stages | {"evolving": draw(2, 60, OLD + NEW, mix=(1, 0, 0))[0]})
    assert model.summary()["survivors_share"] == 1
    assert accuracy(model, stages["current"], truth) > 0.9


def test_a_weak_survivor_is_left_aside():
    stages, truth = evolution(new=[OLD[0], *NEW])
    model = carried(stages)
    assert facts(model)["survivors_share"] == 0
    assert accuracy(model, stages["current"], truth) > 0.95


@pytest.fixture(scope="module")
def unadapted():
    return SupervisedClassifier(random_state=0).fit(*draw(1, 200, OLD))


@pytest.mark.parametrize(("drift", "mix", "gain"), [(0.0, (8, 1, 1), -0.01), (1.3, (1, 1, 1), 0.03)])
def test_plain_drift_is_followed_and_does_no_harm(unadapted, drift, mix, gain):
    previous, labels = draw(1, 200, OLD)
    evolving, _ = draw(2, 100, OLD, drift=drift / 2)
    current, truth = draw(3, 300, OLD, mix, drift)
    model = carried({"previous": previous, "labels": labels, "evolving": evolving, "current": current})
    assert accuracy(model, current, truth) >= accuracy(unadapted, current, truth) + gain


def test_two_replacements_need_no_labels_after_the_first(adapted):
    stages, _ = evolution()
    newest = [f"newest_{number}" for number in range(6)]
    current, truth = draw(6, 200, newest, drift=0.6)
    second = carried(
        {
            "previous": stages["current"],
            "labels": adapted.predict(stages["current"]),
            "evolving": draw(5, 80, NEW + newest, drift=0.4)[0],
            "current": current,
        }
    )
    assert accuracy(second, current, truth) > 0.9


def test_the_overlap_members_survive_saving(adapted):
    model = load_model(adapted.to_bytes())
    assert np.mean(model.overlap_labels_ == draw(2, 100, OLD + NEW)[1]) > 0.95
    assert model.overlap_agreement_ > 0.9


def test_shuffled_pairs_agree_by_chance_and_the_estimate_knows():
    stages, _ = evolution(pairs=200)
    evolving = stages["evolving"]
    shuffled = pd.concat(
        [evolving[OLD], evolving[NEW].sample(frac=1, random_state=0, ignore_index=True)], axis=1
    )
    model = carried(stages | {"evolving": shuffled})
    assert model.overlap_agreement_ < facts(model)["chance_agreement"] + 0.07
    assert model.estimated_accuracy_ < 0.55


def test_the_interval_is_wide_for_documents_on_subjects_that_the_overlap_lacked(french):
    (same, familiar, _), rng = french, np.random.default_rng(4)
    subjects = rng.random((4, familiar.shape[1])) < 0.1
    strange = pd.DataFrame(rng.poisson(subjects[rng.integers(4, size=300)]), columns=familiar.columns)
    other = translated(strange.where(strange > 0))
    assert facts(same)["strangeness"] < 0.05
    assert same.accuracy_interval_[0] > 0.7
    assert facts(other)["strangeness"] > 0.5
    assert other.accuracy_interval_[0] < 1 / 3


def test_a_half_life_favours_recent_labels():
    stages, truth = evolution()
    previous, labels = draw(1, 400, OLD)
    labels[:280] = pd.Series(labels[:280]).map({"dock": "gate", "gate": "shelf", "shelf": "dock"})
    stale = stages | {"previous": previous, "labels": labels}
    assert accuracy(carried(stale), stages["current"], truth) < 0.3
    assert accuracy(carried(stale, half_life=30), stages["current"], truth) > 0.9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: {"evolving": s["evolving"].iloc[:10]}, "Too little overlap: 10 rows"),
        (lambda s: {"evolving": s["evolving"][NEW]}, "Too little overlap: 0 rows"),
        (lambda s: {"evolving": s["evolving"][OLD]}, "Too little overlap: 0 rows"),
        (lambda s: {"evolving": s["evolving"][OLD], "current": None}, "no new columns"),
        (lambda s: {"labels": ["dock"] * 200}, "at least two classes"),
        (lambda s: {"labels": s["labels"][:-1]}, "one label for each of 200 rows"),
        (lambda s: {"labels": [None, *s["labels"][1:]]}, "1 of 200 labels are missing"),
        (lambda s: {"labels": [7, *s["labels"][1:]]}, "all text or all numbers"),
        (lambda s: {"previous": s["previous"][[*OLD, "old_0"]]}, "more than one column named 'old_0'"),
        (lambda s: {"previous": s["previous"].iloc[:4], "labels": list("abab")}, "at least 8 labelled rows"),
    ],
)
def test_unusable_stages_are_refused(change, message):
    stages, _ = evolution()
    with pytest.raises(TrainingError, match=message):
        carried(stages | change(stages))


def test_unknown_settings_are_refused():
    stages, _ = evolution()
    with pytest.raises(TrainingError, match="default, paper"):
        carried(stages, "fast")
    with pytest.raises(TrainingError, match="half_life"):
        carried(stages, BRIEF, half_life=0)
