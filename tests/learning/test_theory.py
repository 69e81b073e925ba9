import math

import pytest
import torch

from benchmarks.accuracy import simulated
from benchmarks.accuracy.comparison import fit
from fdesl_tasks.errors import ConfigError, ModelError
from fdesl_tasks.learning import load_model
from fdesl_tasks.learning.edm.theory import LOSSES
from tests.learning.streams import BRIEF, carried, evolution


@pytest.fixture(scope="module")
def model():
    return carried(evolution()[0])


@pytest.mark.parametrize("name", LOSSES)
def test_each_loss_keeps_to_its_sigma_and_its_bound(name):
    loss, outputs = LOSSES[name], torch.linspace(-1, 1, 201, dtype=torch.float64)
    for label in (-1.0, 1.0):
        values = loss.value(outputs, torch.tensor(label))
        assert float((values.diff() / outputs.diff()).abs().max()) == pytest.approx(loss.sigma, abs=0.02)
        assert float(values.max()) == pytest.approx(loss.bound)


@pytest.mark.parametrize("name", LOSSES)
def test_the_bound_is_the_sum_of_theorem_one(model, name):
    theory, loss = model.theory(name, delta=0.1), LOSSES[name]
    discrepancy = theory.previous_to_evolving + theory.alignment + theory.evolving_to_current
    confidence = 3 * loss.bound * math.sqrt(math.log(10) / (2 * 300))
    assert 0 < theory.rademacher < 3
    assert theory.bound == pytest.approx(
        theory.previous_risk + discrepancy + 2 * loss.sigma * theory.rademacher + confidence
    )


def test_risk_falls_and_accuracy_rises_over_training(model):
    curves, truth = model.curves(), evolution()[1]
    staged = model.staged_predictions()
    assert list(staged.columns) == curves["step"]
    assert curves["previous_risk"][-1] < curves["previous_risk"][0] / 3
    assert curves["alignment"][-1] < curves["alignment"][0] / 3
    assert (staged.iloc[:, -1] == truth).mean() > (staged.iloc[:, 0] == truth).mean() + 0.2


@pytest.mark.parametrize("seed", [0, 1])
def test_the_discrepancy_orders_tasks_by_their_shift(seed):
    tasks = [simulated.gaussians(seed, shift) for shift in simulated.SHIFTS.values()]
    small, medium, large = (fit(task, seed, BRIEF).theory().discrepancy for task in tasks)
    assert small < medium < large


def test_a_loaded_model_keeps_the_numbers_but_cannot_recompute_them(model):
    loaded = load_model(model.to_bytes())
    assert loaded.summary()["theory"]["bound"] == model.theory().bound
    assert loaded.summary()["curves"] == model.curves()
    with pytest.raises(ModelError, match="summary"):
        loaded.theory()


def test_unknown_settings_are_refused(model):
    with pytest.raises(ConfigError, match="hinge"):
        model.theory("logistic")
    with pytest.raises(ConfigError, match="delta"):
        model.theory(delta=1)
