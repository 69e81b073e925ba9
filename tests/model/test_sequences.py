"""The context and the decoding, against their definitions worked out row by row."""

import itertools

import numpy as np
import polars as pl
import pytest

from fdesl_tasks.model.sequences import FLOOR, Persistence, Sequences
from fdesl_tasks.model.stays import stays_of

PERSISTENCE = Persistence(stay_seconds=20.0, pace_seconds=1.0, columns=np.array([1]))


def drawn(count, ids, seed=0):
    rng = np.random.default_rng(seed)
    seconds = rng.exponential(1, count).cumsum() + 500 * (rng.random(count) < 0.01).cumsum()
    return rng.integers(ids, size=count), rng.permutation(seconds), rng


def test_decoding_sums_over_every_path():
    seconds, own = np.array([0.0, 1, 9, 10, 70]), np.random.default_rng(0).dirichlet([1] * 3, 5)
    kept, expected = np.exp(-np.diff(seconds) / 20), np.zeros((5, 3))
    for path in map(np.array, itertools.product(range(3), repeat=5)):
        moves = kept * (path[1:] == path[:-1]) + (1 - kept) / 3
        expected[range(5), path] += moves.prod() * (own[range(5), path] + FLOOR).prod()
    decoded = PERSISTENCE.decoded(own.astype(np.float32), Sequences.of(np.zeros(5, int), seconds))
    assert decoded == pytest.approx(expected / expected.sum(axis=1, keepdims=True), abs=1e-5)


@pytest.mark.parametrize("sureness", [0.3, 3000], ids=["telling rows", "rows that say little"])
def test_an_id_is_decoded_the_same_alone_and_among_others(sureness):
    ids, seconds, rng = drawn(3000, 4)
    own = rng.dirichlet([sureness] * 3, 3000).astype(np.float32)
    lasting = Persistence(1e4, 1.0, np.zeros(0, int))
    together = lasting.decoded(own, Sequences.of(ids, seconds))
    for one in (ids == 2, ids == 3):
        assert lasting.decoded(own[one], Sequences.of(ids[one], seconds[one])) == pytest.approx(
            together[one], abs=1e-4
        )


def test_a_row_without_an_id_or_a_time_stands_alone():
    own = np.array([[0.9, 0.1], [0.4, 0.6], [0.4, 0.6], [0.4, 0.6], [0.9, 0.1]], np.float32)
    sequences = Sequences.of(np.array([0, 0, 0, -1, -1]), np.array([0, 1, np.nan, 0, 1]))
    assert list(PERSISTENCE.decoded(own, sequences).argmax(axis=1)) == [0, 0, 1, 1, 0]


def test_the_context_is_the_mean_of_near_rows_of_the_same_id():
    ids, seconds, rng = drawn(400, 3)
    readings = np.where(rng.random((400, 2)) < 0.3, np.nan, rng.normal(size=(400, 2))).astype(np.float32)
    readings[7, 1] = np.inf
    context = PERSISTENCE.context(readings, Sequences.of(ids, seconds))
    for row in range(400):
        own = np.flatnonzero(ids == ids[row])[np.argsort(seconds[ids == ids[row]])]
        at = list(own).index(row)
        for side, found in zip((2, 10), context[row], strict=True):
            near = own[max(at - side, 0) : at + side + 1]
            values = readings[near[np.abs(seconds[near] - seconds[row]) <= 200], 1]
            values = values[np.isfinite(values)]
            assert found == pytest.approx(values.mean() if len(values) else np.nan, abs=1e-5, nan_ok=True)


def test_no_rows_give_none():
    nothing, sequences = np.zeros((0, 2), np.float32), Sequences.of(np.zeros(0, int), np.zeros(0))
    assert (
        PERSISTENCE.context(nothing, sequences).shape
        == PERSISTENCE.decoded(nothing, sequences).shape
        == (0, 2)
    )


def test_a_stay_ends_with_its_id_its_class_or_a_long_silence():
    rows = [
        ("b", 0, "in"),
        ("a", 5, "in"),
        ("a", 0, "in"),
        ("a", 6, "out"),
        ("a", 60, "out"),
        ("a", 62, "out"),
    ]
    pieces = pl.DataFrame(rows, ["id", "start", "prediction"], orient="row").with_columns(
        end="start", confidence="start", rows=1
    )
    whole = stays_of(pieces, 20)
    assert whole.rows() == [
        ("a", "in", 0, 5, 5, 2.5, 2),
        ("a", "out", 6, 6, 0, 6, 1),
        ("a", "out", 60, 62, 2, 61, 2),
        ("b", "in", 0, 0, 0, 0, 1),
    ]
    halves = (stays_of(pieces.filter(side), 20) for side in (pl.col("start") < 61, pl.col("start") >= 61))
    assert stays_of(pl.concat(halves), 20).equals(whole)


def test_ids_stay_apart_however_long_a_stay_is():
    readings, sequences = (
        np.arange(2000, dtype=np.float32)[:, None],
        Sequences.of(np.arange(2000), np.zeros(2000)),
    )
    assert (Persistence(1e13, 1.0, np.array([0])).context(readings, sequences) == readings).all()


@pytest.mark.parametrize("count", [1, 4, 5, 15, 21, 22, 20_000])
def test_the_context_is_rounded_as_a_plain_mean_is(count):
    """Trees split at the very values that they learnt from. One huge reading spoils only its neighbours."""
    readings = np.random.default_rng(0).normal(size=(count, 2)).astype(np.float32)
    readings[count // 2] = 1e30
    both = Persistence(20.0, 1.0, np.arange(2))
    context = both.context(readings, Sequences.of(np.zeros(count, int), np.arange(count, dtype=float)))
    plain = [
        [readings[max(row - side, 0) : row + side + 1].mean(axis=0) for side in (2, 10)]
        for row in range(count)
    ]
    assert (context == np.reshape(plain, context.shape)).all()
