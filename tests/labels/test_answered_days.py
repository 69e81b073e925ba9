"""A request names the hard rows, and its answers must still speak for the whole day."""

from functools import partial

import numpy as np
import polars as pl
import pytest

from fdesl_tasks.labels.answered_days import by_answers
from fdesl_tasks.model.quality import Quality, Units
from fdesl_tasks.model.target import CLASSES, measure_numbers

ESTIMATE = Quality(0.9, (0.8, 0.95))


def hard_rows(day, rng):
    doubt = (1 - day["sureness"].rank() / day.height).to_numpy() ** 4 + 0.05
    return day[rng.choice(day.height, 50, replace=False, p=doubt / doubt.sum())]


def classes(rng):
    sureness, said = 1 - 0.6 * rng.random(2000) ** 4, rng.choice(["a", "b"], 2000)
    label = np.where(rng.random(2000) < sureness, said, "c")
    day = pl.DataFrame({"prediction": said, "sureness": sureness, "label": label})
    return day, CLASSES.measure


def numbers(rng):
    width, said = 1 + 6 * rng.random(2000) ** 4, rng.normal(50, 10, 2000)
    day = pl.DataFrame({"prediction": said, "sureness": -width, "label": rng.normal(said, width)})
    return day, partial(measure_numbers, Units(50, 8))


@pytest.mark.parametrize("simulate", [classes, numbers])
def test_the_interval_holds_where_counting_the_answers_would_mislead(simulate):
    found, counted, holds = [], [], 0
    for rng in map(np.random.default_rng, range(40)):
        day, measure = simulate(rng)
        answers = hard_rows(day, rng)
        truth, plain = (
            measure(r["label"].to_numpy(), r["prediction"].to_numpy(), None) for r in (day, answers)
        )
        quality = by_answers(answers, day, measure, ESTIMATE)
        holds += quality.interval[0] <= truth.value <= quality.interval[1]
        found.append(quality.value - truth.value), counted.append(plain.value - truth.value)
    assert holds >= 34
    assert np.mean(counted) < -0.12
    assert abs(np.mean(found)) < 0.06


def test_answers_about_one_predicted_class_do_not_condemn_the_others():
    day = pl.DataFrame(
        {"prediction": ["event"] * 100 + ["normal"] * 900, "sureness": 0.99, "label": "normal"}
    )
    assert by_answers(day.head(50), day, CLASSES.measure, ESTIMATE).value == pytest.approx(0.81)
