"""What is particular to the estimators of a number. `test_model` has the checks that all estimators pass."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression

from fdesl_tasks import EDMClassifier, EDMRegressor, SupervisedClassifier, SupervisedRegressor
from fdesl_tasks.errors import InputError, TrainingError
from fdesl_tasks.learning import Recipe
from tests.learning.streams import BRIEF, NEW, OLD, covered, error, measured, recalibration, regressed

GUESSING = 8.0


@pytest.mark.parametrize("name", ["adapted_regressor", "supervised_regressor"])
def test_the_bounds_and_the_estimate_hold(name, request):
    """Without labels, the old sensors' noise cannot be told from an error that the student inherits."""
    model, (rows, truth) = request.getfixturevalue(name), measured(8, 2000, NEW)
    found, estimate = error(model, rows, truth), model.estimate(rows)
    assert found < GUESSING / 4
    assert covered(model, rows, truth) > 0.87
    assert estimate.interval[0] < found < estimate.interval[1]
    assert 0.8 < estimate.error / found < (3 if name == "adapted_regressor" else 1.3)
    assert estimate.guessing == pytest.approx(GUESSING, rel=0.15)
    assert estimate.doubts == ()


def test_another_season_gets_predictions_beyond_the_labels_and_wider_bounds(adapted_regressor):
    stages, truth = recalibration(level=4)
    model, later = regressed(stages), stages["current"]
    assert np.median(model.predict(later)) > stages["labels"].max()
    assert error(model, later, truth) < 4
    assert covered(model, later, truth) > 0.9
    near, far = (
        np.ptp(adapted_regressor.predict_interval(rows), axis=1) for rows in (stages["evolving"], later)
    )
    assert far.mean() > 2 * near.mean()
    assert "unlike all" in adapted_regressor.estimate(measured(3, 100, NEW, level=8)[0]).doubts[-1]


@pytest.mark.parametrize("lost", [["x"], ["x", "y"], ["hum"]])
def test_the_bounds_allow_for_gaps_by_what_they_cost(lost):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(900, 4)), columns=["x", "y", "hum", "noise"])
    truth = 5 * rows["x"] + 3 * rows["y"] + 0.5 * rows.pop("noise")
    model = SupervisedRegressor(random_state=0).fit(rows[:400], truth[:400])
    later, truth = rows[400:].drop(columns=lost), truth[400:]
    assert 0.85 < covered(model, later, truth) < 0.99
    assert model.estimate(later).error == pytest.approx(error(model, later, truth), rel=0.35)


def test_the_bounds_count_in_the_teachers_error():
    stages, truth = recalibration()
    noise = np.random.default_rng(0).normal(0, 5, (2, 200))
    model = regressed(stages | {"labels": stages["labels"] + noise[0]})
    assert model.overlap_error_ < 2 < model.estimated_error_ - 1
    assert covered(model, stages["current"], truth + noise[1]) > 0.85


def test_pairs_that_do_not_belong_together_are_doubted():
    stages, _ = recalibration()
    stages["evolving"][NEW] = measured(9, 100, NEW)[0]
    assert "always naming the median" in regressed(stages).estimate(stages["current"]).doubts[0]


def test_a_short_overlap_passes_on_a_curve_by_mapping_the_new_readings():
    rng = np.random.default_rng(0)
    wind = [rng.uniform(*span, rows) for span, rows in (((0, 20), 600), ((0, 20), 22), ((0, 20), 300))]
    previous, evolving, current = (
        pd.DataFrame({"mast": rng.normal(speed, 0.1), "lidar": rng.normal(2 * speed + 1, 0.2)})
        for speed in wind
    )
    power = [5 * speed**2 for speed in wind]
    stages = {
        "previous": previous[["mast"]],
        "labels": rng.normal(power[0], 60),
        "evolving": evolving,
        "current": current[["lidar"]],
    }
    model = regressed(stages)
    assert model.summary()["shares"]["mapped"] > 0.3
    assert error(model, current, power[2]) < 0.1 * np.abs(power[2] - np.median(power[0])).mean()


def test_survivors_carry_the_model_where_the_new_sensor_is_noise():
    stages, truth = recalibration(pairs=25, new=OLD[1:])
    for seed, name in enumerate(("evolving", "current")):
        stages[name]["hum"] = np.random.default_rng(seed).normal(size=len(stages[name]))
    alone = SupervisedRegressor(random_state=0).fit(stages["previous"][OLD[1:]], stages["labels"])
    assert error(regressed(stages), stages["current"], truth) < 1.2 * error(alone, stages["current"], truth)


def test_an_outage_in_the_overlap_does_not_flatten_the_model():
    stages, truth = recalibration(pairs=200)
    whole = error(regressed(stages), stages["current"], truth)
    stages["evolving"].loc[:70, NEW[:3]] = np.nan
    assert error(regressed(stages), stages["current"], truth) < 1.15 * whole


def test_history_averages_the_noise_out_in_any_order_of_rows():
    def stage(seed, columns):
        rng, steps = np.random.default_rng(seed), np.arange(400)
        truth = 10 * np.sin(steps / 30 + seed)
        return pd.DataFrame(
            {"id": "a", "time": steps} | {name: rng.normal(truth, 6) for name in columns}
        ), truth

    (previous, labels), (evolving, _), (current, truth) = stage(1, "x"), stage(2, "xy"), stage(3, "y")
    stages = {"previous": previous, "labels": labels, "evolving": evolving, "current": current}
    followed = regressed(stages, id_column="id", time_column="time")
    alone = regressed(
        {name: part.drop(columns=["id", "time"]) if part.ndim == 2 else part for name, part in stages.items()}
    )
    assert error(followed, current, truth) < 0.6 * error(alone, current, truth)
    assert followed.predict(current[::-1])[::-1] == pytest.approx(followed.predict(current), abs=1e-4)


@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e6, -3e7), (1, 101_325)])
def test_the_labels_unit_changes_nothing(supervised_regressor, scale, offset):
    rows, labels = measured(1, 200, NEW)
    model = SupervisedRegressor(random_state=0).fit(rows, labels * scale + offset)
    assert (model.predict(rows) - offset) / scale == pytest.approx(
        supervised_regressor.predict(rows), abs=0.1
    )


def test_words_and_a_target_that_is_mostly_zero_are_learnt():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"shift": rng.choice(["day", "night"], 400, p=[0.2, 0.8]), "sun": rng.random(400)})
    power = np.where(rows["shift"] == "day", 100 * rows["sun"], 0)
    assert error(SupervisedRegressor(random_state=0).fit(rows, power), rows, power) < 0.2 * power.mean()


@pytest.mark.parametrize(("loss", "sigma"), [("squared", 2), ("epsilon_insensitive", 1)])
def test_the_papers_objective_alone_carries_a_number(loss, sigma):
    stages, truth = recalibration()
    paper = Recipe(64, 2, "sgd", 0.004, 0.0005, 300, 32, 0, importance=True, guidance=0, competitors=False)
    model = regressed(stages, paper, loss=loss)
    curves, summary = model.curves(), model.summary()
    assert (summary["shares"], summary["teacher_shares"], summary["sigma"]) == ({"edm": 1}, {"edm": 1}, sigma)
    assert error(model, stages["current"], truth) < GUESSING / 2
    assert all(curves[term][-1] < curves[term][0] / 2 for term in ("previous_risk", "alignment"))
    assert len(curves["evolving_to_current"]) == len(curves["previous_to_evolving"]) == len(curves["step"])


@pytest.mark.parametrize("teacher", [LinearRegression(), RandomForestRegressor(20, random_state=0)])
def test_another_tools_regressor_is_carried_across(teacher):
    stages, truth = recalibration()
    teacher.fit(stages.pop("previous"), stages.pop("labels"))
    stages["evolving"].iloc[:3, 0] = np.nan
    model = EDMRegressor(preset=BRIEF, random_state=0).fit_from(teacher, **stages)
    told = EDMRegressor(preset=BRIEF, random_state=0).fit_from(teacher, **stages, teacher_error=6)
    assert error(model, stages["current"], truth) < GUESSING / 3
    assert covered(model, stages["current"], truth) > 0.85
    assert told.estimated_error_ > 6 > model.estimated_error_


class TestRefining:
    def test_a_few_labels_correct_a_gain_and_an_offset(self, adapted_regressor):
        rows, truth = measured(5, 500, NEW)
        truth, asked = 1.5 * truth - 10, adapted_regressor.rows_to_label(rows, 50)
        refined = adapted_regressor.refine(rows.iloc[asked], truth[asked], current=rows)
        found, told = error(refined, rows, truth), refined.summary()["refinement"]
        assert found < 2.5 < 10 < error(adapted_regressor, rows, truth)
        assert refined.estimate(rows).error == pytest.approx(found, rel=0.4)
        assert covered(refined, rows, truth) > 0.85
        assert told["error_after"] < told["error_before"] / 4

    @pytest.mark.parametrize("count", [1, 4, 50])
    def test_labels_of_one_corner_do_no_harm(self, adapted_regressor, count):
        rows, truth = measured(5, 1000, NEW)
        corner = np.argsort(truth)[-count:]
        refined = adapted_regressor.refine(rows.iloc[corner], truth[corner], current=rows)
        assert error(refined, rows, truth) < 1.5 * error(adapted_regressor, rows, truth)
        assert covered(refined, rows, truth) > 0.85

    def test_labels_are_pooled_and_a_later_one_replaces_its_earlier(self, adapted_regressor):
        rows, truth = measured(5, 60, NEW)
        again = adapted_regressor.refine(rows[:40], truth[:40] + 99).refine(rows[:60], truth)
        assert again.to_onnx_bytes() == adapted_regressor.refine(rows, truth).to_onnx_bytes()
        assert again.summary()["refinement"]["labels"] == 60


@pytest.mark.parametrize("labels", [np.linspace(0, 1, 200), np.arange(200) % 60, np.arange(200) % 2 + 0.5])
def test_a_classifier_refuses_a_quantity_and_names_the_regressor(labels):
    stages, _ = recalibration()
    with pytest.raises(TrainingError, match="EDMRegressor"):
        EDMClassifier().fit(**stages | {"labels": labels})
    with pytest.raises(TrainingError, match="SupervisedRegressor"):
        SupervisedClassifier().fit(stages["previous"], labels)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"labels": ["low", "high"] * 100}, "use EDMClassifier"),
        ({"labels": np.full(200, 2.5)}, "all are 2.5"),
        ({"labels": [np.nan, *range(199)]}, "1 of 200 labels are missing"),
        ({"labels": [np.inf, *range(199)]}, "1 of 200 labels are infinite"),
        ({"evolving": recalibration(pairs=10)[0]["evolving"]}, "Too little overlap: 10 rows"),
        ({"label_error": -1}, "label_error is a mean absolute error"),
    ],
)
def test_unusable_stages_are_refused(changes, message):
    with pytest.raises(TrainingError, match=message):
        regressed(recalibration()[0] | changes)


def test_other_mistakes_are_named(adapted_regressor):
    stages, _ = recalibration()
    with pytest.raises(TrainingError, match="Unknown loss 'hinge'"):
        regressed(stages, loss="hinge")
    with pytest.raises(InputError, match="at least one row"):
        adapted_regressor.estimate(stages["current"][:0])
    classifier = LogisticRegression().fit(stages.pop("previous"), stages.pop("labels") > 50)
    with pytest.raises(TrainingError, match="is a classifier"):
        EDMRegressor().fit_from(classifier, **stages)
