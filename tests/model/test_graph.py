"""The graph against what it was made from: scikit-learn's trees, torch's networks and formulas."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit, softmax
from sklearn.ensemble import RandomForestClassifier

from fdesl_tasks.learning.learners import as_forest
from fdesl_tasks.learning.networks import Ensemble
from fdesl_tasks.model import forward
from fdesl_tasks.model.blueprint import LEAST_PROBABILITY, Block, Corrector, Network, Words
from fdesl_tasks.model.export import check_parity, to_onnx_bytes


@pytest.mark.parametrize("width", [3, 40])
@pytest.mark.parametrize("classes", [2, 3])
def test_every_runtime_takes_the_same_branches_on_thresholds_and_gaps(width, classes):
    rng, columns = np.random.default_rng(0), np.array([2, 0, 1])
    values = rng.normal(size=(200, 3)).astype(np.float32)
    values[rng.random(values.shape) < 0.1] = np.nan
    fitted = RandomForestClassifier(5, random_state=0).fit(values, rng.integers(classes, size=200))
    forest = as_forest(fitted.estimators_, columns)
    edges = forest.thresholds[np.abs(forest.thresholds) < 10]
    rows = rng.choice([*edges, *np.nextafter(edges, np.float32(9)), *[np.nan] * 50], (2000, width))
    rows = rows.astype(np.float32)
    expected = fitted.predict_proba(rows[:, columns])
    rows[::2][np.isnan(rows[::2])] = np.inf

    np.testing.assert_allclose(forward.probabilities((forest,), rows), expected, atol=1e-6)
    onnx = to_onnx_bytes((forest,), [str(column) for column in range(width)], range(classes))
    assert check_parity(onnx, pd.DataFrame(rows), expected) < 1e-6


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


def block(columns, **steps):
    count = len(columns)
    return Block(
        np.array(columns), normal(count), normal(count, seed=1), np.abs(normal(count, seed=2)), **steps
    )


ROWS = 3 * normal(300, 30)
ROWS[normal(300, 30, seed=1) > 1] = np.nan
ROWS[:4] = np.float32([[np.nan], [np.inf], [3e38], [-1e30]])
PROJECTED = {"projection": normal(20, 4), "offset": normal(4)}
ENCODINGS = {
    "narrow": (block([7, 2]),),
    "wide": (block(range(29, 4, -1)),),
    "skewed beside plain": (block([3, 1], knee=np.float32([0.1, 2])), block(range(10, 30))),
    "projected": (block(range(5, 25), **PROJECTED),),
    "sparse": (block(range(5, 25), root=True, unit_rows=True, **PROJECTED),),
}


def network_and_answers(blocks, members=2):
    inputs = forward.encode(blocks, ROWS)
    module = Ensemble([inputs.shape[1], 8, 8, 3], members, torch.Generator().manual_seed(0))
    with torch.no_grad():
        for bias in module.biases:
            bias += torch.tensor(normal(*bias.shape))
        return Network(blocks, module.layers()), module(torch.tensor(inputs)).softmax(dim=2).mean(
            dim=0
        ).numpy()


@pytest.mark.parametrize("blocks", ENCODINGS.values(), ids=ENCODINGS)
@pytest.mark.parametrize("members", [1, 4])
def test_a_network_answers_as_in_torch_on_the_inputs_that_training_encodes(blocks, members):
    network, expected = network_and_answers(blocks, members)
    np.testing.assert_allclose(forward.probabilities((network,), ROWS), expected, atol=1e-5)


def test_a_mixture_weighs_its_parts_by_their_shares():
    values = np.nan_to_num(ROWS[4:, :3])
    trees = RandomForestClassifier(3, random_state=0).fit(values, np.arange(len(values)) % 3)
    network, by_network = network_and_answers(ENCODINGS["wide"])
    mixture = replace(network, share=0.4), replace(as_forest(trees.estimators_, np.arange(3)), share=0.6)
    expected = 0.4 * by_network[4:] + 0.6 * trees.predict_proba(ROWS[4:, :3])
    np.testing.assert_allclose(forward.probabilities(mixture, ROWS[4:]), expected, atol=1e-5)


@pytest.mark.parametrize("blocks", ENCODINGS.values(), ids=ENCODINGS)
@pytest.mark.parametrize("places", [[0, 1, 2], [0, 2, 3]], ids=["same classes", "a new class"])
def test_a_corrector_follows_its_formula(blocks, places):
    (network, carried), classes = network_and_answers(ENCODINGS["narrow"]), places[-1] + 1
    inputs, placement = forward.encode(blocks, ROWS), np.eye(classes, dtype=np.float32)[places]
    hidden, output, gate = (
        (normal(*shape) / 3, normal(shape[1], seed=shape[0]))
        for shape in ((inputs.shape[1] + classes, 6), (6 + classes, classes), (6, classes))
    )
    everywhere, nearby = np.linspace([0, 0.6], [0.3, 0.1], classes, dtype=np.float32).T
    corrector = Corrector(blocks, placement, *hidden, *output, *gate, everywhere, nearby)

    carried = carried @ placement
    logs = np.log(carried + LEAST_PROBABILITY)
    units = np.maximum(np.hstack([inputs, logs]) @ hidden[0] + hidden[1], 0)
    learnt = softmax(np.hstack([units, logs]) @ output[0] + output[1], axis=1)
    moved = carried * (everywhere + nearby * expit(units @ gate[0] + gate[1]))
    expected = carried - moved + moved.sum(axis=1, keepdims=True) * learnt
    np.testing.assert_allclose(forward.probabilities((network,), ROWS, corrector), expected, atol=1e-5)


def test_each_known_word_gets_an_indicator():
    words = Words(categories=np.array([1]), columns=np.array([1, 1]), codes=np.float32([5, 7]))
    coded, gap = np.float32([[2, 7], [3, 6], [4, np.nan], [5, np.inf]]), np.nan
    expected = [[2, gap, 0, 1], [3, gap, 0, 0], [4, gap, gap, gap], [5, gap, gap, gap]]
    np.testing.assert_array_equal(forward.with_indicators(words, coded), expected)
