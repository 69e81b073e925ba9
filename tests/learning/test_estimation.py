"""The estimate for one batch of rows, against the truth that it does not see."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from fdesl_tasks.errors import InputError, TrainingError
from fdesl_tasks.learning import SupervisedClassifier
from fdesl_tasks.learning.accuracy import Baseline
from fdesl_tasks.learning.estimation import load_estimator
from tests.learning.streams import NEW, OLD, accuracy, carried, draw, evolution

RARE = (60, 36, 4)


@pytest.fixture(scope="module")
def model():
    return SupervisedClassifier(random_state=0).fit(*draw(1, 600, OLD, RARE))


def test_the_interval_holds_and_each_class_is_about_right(model):
    rows, truth = draw(2, 1000, OLD, RARE)
    estimate, predicted = model.estimate(rows), model.predict(rows)
    assert estimate.interval[0] <= accuracy(model, rows, truth) <= estimate.interval[1]
    assert (estimate.doubts, estimate.novelty) == ((), 0)
    for name, found in estimate.per_class.items():
        assert found.share == pytest.approx(np.mean(truth == name), abs=0.02)
        assert found.recall == pytest.approx(np.mean(predicted[truth == name] == name), abs=0.15)
        assert found.precision == pytest.approx(np.mean(truth[predicted == name] == name), abs=0.15)
    assert estimate.balanced_accuracy == np.mean([one.recall for one in estimate.per_class.values()])


def test_a_rare_class_gets_its_share_of_the_probability(model):
    assert model.predict_proba(draw(2, 2000, OLD, RARE)[0])[:, 2].mean() == pytest.approx(0.04, abs=0.015)


def test_a_quiet_day_with_one_class_raises_no_doubt(model):
    estimate = model.estimate(draw(2, 300, OLD, (1, 0, 0))[0])
    assert estimate.doubts == ()
    assert estimate.balanced_accuracy > 0.95
    assert estimate.per_class["shelf"].recall is None


def test_the_estimate_falls_on_a_day_that_is_harder(model):
    rows, _ = draw(2, 500, OLD, RARE)
    noisy = rows + np.random.default_rng(0).normal(scale=3, size=rows.shape)
    assert model.estimate(noisy).accuracy < model.estimate(rows).accuracy - 0.1


def test_rows_unlike_all_that_training_saw_are_doubted(model):
    estimate = model.estimate(draw(2, 300, OLD)[0] * 5 + 30)
    assert estimate.novelty > 0.9
    assert "unlike all" in estimate.doubts[-1]


def test_few_rows_widen_the_interval(model):
    rows, _ = draw(2, 1000, OLD, RARE)
    assert model.estimate(rows[:3]).interval[0] < model.estimate(rows).interval[0] - 0.2


@pytest.mark.parametrize("mix", [(1, 1), (24, 1)])
def test_a_model_that_learnt_nothing_is_doubted_however_uneven_the_classes(mix):
    labels = np.random.default_rng(0).choice(["ok", "fault"], 400, p=np.divide(mix, sum(mix)))
    useless = SupervisedClassifier(random_state=0).fit(draw(1, 400, OLD)[0], labels)
    assert "commonest class" in useless.estimate(draw(2, 400, OLD)[0]).doubts[0]


def test_a_rare_class_crosses_a_change_and_raises_no_doubt():
    previous, classes = draw(1, 600, OLD, RARE)
    current, truth = draw(3, 600, NEW, RARE, drift=0.3)
    evolving, _ = draw(2, 400, OLD + NEW, RARE)
    adapted = carried(
        {"previous": previous, "labels": classes == "shelf", "evolving": evolving, "current": current}
    )
    assert accuracy(adapted, current[truth == "shelf"], True) > 0.8
    assert adapted.predict_proba(current)[:, 1].mean() == pytest.approx(0.04, abs=0.02)
    assert adapted.estimate(current).doubts == ()


def test_a_teachers_errors_are_inherited():
    stages, _ = evolution()
    student = carried(stages | {"label_accuracy": (0.7, 0.6, 0.8)})
    assert 0.65 < student.estimated_accuracy_ <= 0.7
    assert student.accuracy_interval_[0] <= 0.6
    assert student.estimate(stages["current"]).accuracy == pytest.approx(student.estimated_accuracy_)
    with pytest.raises(TrainingError, match="label_accuracy"):
        carried(stages | {"label_accuracy": (70, 60, 80)})


def test_many_good_students_do_not_wear_the_estimate_away():
    student = Baseline(0.9, 0.8, 0.95, support=1, mix=np.float32([0.5, 0.5]))
    labels = (0.8, 0.75, 0.85)
    for _ in range(4):
        taught = student.given_labels(labels)
        labels = taught.accuracy, taught.low, taught.high
    assert 0.75 < labels[0] < 0.8


def test_unusable_rows_are_refused(model):
    with pytest.raises(InputError, match="at least one row"):
        model.estimate(pd.DataFrame(columns=OLD))
    with pytest.raises(InputError, match="shape"):
        load_estimator(model.to_bytes()).estimate(np.zeros((4, 2)), np.zeros((4, 3)))


def test_scoring_gets_the_same_estimate_without_torch(model, tmp_path):
    rows, _ = draw(2, 6000, OLD, RARE)
    (tmp_path / "weights").write_bytes(model.to_bytes())
    model.to_onnx(tmp_path / "model.onnx")
    np.save(tmp_path / "day", rows.to_numpy(np.float32))
    program = """
import pathlib, sys, numpy
from fdesl_tasks.learning.estimation import load_estimator
from fdesl_tasks.model.runtime import Scorer
folder = pathlib.Path(sys.argv[1])
estimator = load_estimator((folder / "weights").read_bytes())
rows = numpy.load(folder / "day.npy")
probabilities = Scorer((folder / "model.onnx").read_bytes()).answers(rows)
assert "onnx" not in sys.modules
print(estimator.estimate(rows, probabilities).accuracy)
assert not {"torch", "sklearn"} & set(sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", program, tmp_path])
    assert float(printed) == pytest.approx(model.estimate(rows).accuracy, abs=1e-3)
