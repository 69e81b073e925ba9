"""The parts under the estimator: gradient reversal, weights, sampling, and the loop's fitness for a GPU."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from fdesl_tasks.learning import frames, tuning
from fdesl_tasks.learning.edm import objective
from fdesl_tasks.learning.edm.spaces import encode_problem, importance
from fdesl_tasks.learning.edm.training import train
from fdesl_tasks.learning.networks import reverse_gradient
from fdesl_tasks.learning.stages import read_stages
from tests.learning.streams import BRIEF, evolution

WAITS_FOR_THE_DEVICE = {"_local_scalar_dense", "nonzero", "masked_select", "bincount", "equal"}


class Operators(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.names = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.names.append(operator.overloadpacket.__name__)
        return operator(*args, **(kwargs or {}))


def test_reversal_keeps_the_value_and_turns_the_gradient():
    value = torch.tensor([1.0, -2.0], requires_grad=True)
    passed = reverse_gradient(value, 0.1)
    passed.sum().backward()
    assert torch.equal(passed, value)
    assert value.grad.tolist() == pytest.approx([-0.1, -0.1])


def test_the_adversary_gains_by_agreeing_on_the_source_and_disagreeing_on_the_target():
    yes, no = [5.0, 0.0], [0.0, 5.0]
    main = torch.tensor([yes, yes])
    best, *others = (
        objective.disparity(main, torch.tensor(answers))
        for answers in ([yes, no], [yes, yes], [no, no], [no, yes])
    )
    assert all(best < other for other in others)


def test_importance_weights_lean_towards_the_later_stage_within_bounds():
    rng = np.random.default_rng(0)
    source, target = rng.normal(size=(300, 2)), rng.normal(3, size=(300, 2))
    weights = importance(source, target, rng)
    assert weights[source.sum(axis=1) > 1].mean() > 2 * weights[source.sum(axis=1) < -1].mean()
    assert 1 / tuning.WEIGHT_BOUND - 1e-6 <= weights.min() < weights.max() <= tuning.WEIGHT_BOUND + 1e-6


def test_a_million_rows_are_sampled_and_a_rare_class_is_kept():
    codes = np.zeros(1_000_000, np.int64)
    codes[[5, 500_000]] = 1
    taken = frames.bounded_sample(pd.DataFrame({"x": codes}), np.random.default_rng(0), codes)
    assert len(taken) <= tuning.MOST_ROWS + 2
    assert codes[taken].sum() == 2


def test_steps_use_the_fused_optimiser_and_never_read_a_value_back():
    rng = np.random.default_rng(0)
    problem = encode_problem(read_stages(**evolution()[0], rng=rng), False, rng, torch.device("cpu"))
    soft = tuple(torch.full((len(stage), 3), 1 / 3) for stage in (problem.new.source, problem.new.target))
    with Operators() as operators:
        train(problem, soft, replace(BRIEF, steps=5), torch.Generator())
    assert operators.names.count("_fused_adamw_") == 5
    assert not WAITS_FOR_THE_DEVICE & set(operators.names)
