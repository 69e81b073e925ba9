from types import SimpleNamespace

import pytest
import torch

from benchmarks.accuracy import simulated
from benchmarks.accuracy.comparison import fit
from fdesl_tasks.errors import ConfigError, ModelError
from fdesl_tasks.learning import load_model
from fdesl_tasks.learning.edm.spaces import TrainingProblem
from fdesl_tasks.learning.edm.theory import LOSSES, Trace, training_curves
from fdesl_tasks.learning.edm.training import Checkpoint, Outputs
from tests.learning.streams import BRIEF, evolution


@pytest.mark.parametrize("name", LOSSES)
def test_each_loss_keeps_to_its_sigma_and_its_bound(name):
    loss, outputs = LOSSES[name], torch.linspace(-1, 1, 201, dtype=torch.float64)
    for label in (-1.0, 1.0):
        values = loss.value(outputs, torch.tensor(label))
        assert float((values.diff() / outputs.diff()).abs().max()) == pytest.approx(loss.sigma, abs=0.02)
        assert float(values.max()) == pytest.approx(loss.bound)


@pytest.mark.parametrize(
    ("name", "by_hand"),
    [
        ("hinge", [0.525, 0.475, 0.25, 1.25, 1.975]),
        ("squared", [0.5925, 0.6575, 1.0, 2.375, 4.0325]),
        ("epsilon_insensitive", [0.425, 0.475, 0.25, 1.2, 1.925]),
    ],
)
def test_the_terms_of_two_rows_are_those_worked_out_by_hand(name, by_hand):
    def outputs(source, target, adversary):
        """Takes each row's output, 2p − 1."""
        stages = (torch.tensor([[1 - one, 1 + one] for one in stage]) / 2 for stage in (source, target))
        return Outputs(*stages, torch.tensor(adversary))

    alpha, beta = (SimpleNamespace(weights=torch.tensor(weights)) for weights in ([0.75, 0.25], [0.5, 0.5]))
    problem = TrainingProblem(alpha, beta, labels=torch.tensor([1, 1]), anchors=None, class_count=2)
    g, h = outputs([0.8, -0.5], [0.5, -0.5], [0, 0]), outputs([1, -0.5], [0, 1], [1, 0])

    curves = training_curves(Trace(problem, BRIEF, [Checkpoint(0, g, h)], None, 0), name)

    terms = ["previous_risk", "previous_to_evolving", "alignment", "evolving_to_current", "discrepancy"]
    assert [curves[term][0] for term in terms] == pytest.approx(by_hand, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "lipschitz", "confidence"),
    [("hinge", 1, 0.3717), ("squared", 4, 0.7434), ("epsilon_insensitive", 1, 0.3531)],
)
def test_the_bound_adds_up_and_lies_above_the_risk_on_withheld_labels(adapted, name, lipschitz, confidence):
    (stages, truth), theory = evolution(), adapted.theory(name, delta=0.1)
    outputs = torch.tensor(2 * adapted.predict_proba(stages["current"]) - 1)
    risk = LOSSES[name].value(outputs, torch.tensor(2.0 * (truth[:, None] == adapted.classes_) - 1))

    assert risk.sum(dim=1).mean() < theory.bound
    assert 0 < theory.rademacher < 3
    rest = theory.bound - theory.previous_risk - theory.discrepancy
    assert rest == pytest.approx(2 * lipschitz * theory.rademacher + confidence, abs=1e-4)


def test_risk_falls_and_accuracy_rises_over_training(adapted):
    curves, truth = adapted.curves(), evolution()[1]
    staged = adapted.staged_predictions()
    assert list(staged.columns) == curves["step"]
    assert curves["previous_risk"][-1] < curves["previous_risk"][0] / 3
    assert curves["alignment"][-1] < curves["alignment"][0] / 3
    assert (staged.iloc[:, -1] == truth).mean() > (staged.iloc[:, 0] == truth).mean() + 0.2


@pytest.mark.parametrize("seed", [0, 1])
def test_the_discrepancy_orders_tasks_by_their_shift(seed):
    tasks = [simulated.gaussians(seed, shift) for shift in simulated.SHIFTS.values()]
    small, medium, large = (fit(task, seed, BRIEF).theory().discrepancy for task in tasks)
    assert small < medium < large


def test_a_loaded_model_keeps_the_numbers_but_cannot_recompute_them(adapted):
    loaded = load_model(adapted.to_bytes())
    assert loaded.summary()["theory"]["bound"] == adapted.theory().bound
    assert loaded.summary()["curves"] == adapted.curves()
    with pytest.raises(ModelError, match="summary"):
        loaded.theory()


def test_unknown_settings_are_refused(adapted):
    with pytest.raises(ConfigError, match="hinge"):
        adapted.theory("logistic")
    with pytest.raises(ConfigError, match="delta"):
        adapted.theory(delta=1)
