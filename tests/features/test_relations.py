from datetime import date

import numpy as np
import pytest

from fdesl_tasks.features.relations import find_unrelated, moments_of

NAMES, TODAY = ["gas", "light", "heat", "noise"], date(2026, 3, 9)


def sensed(seed, shift=0.0):
    """Three sensors follow one level, which wanders from day to day."""
    rng = np.random.default_rng(seed)
    level = rng.normal(rng.normal() + shift, 3, (300, 1))
    return level * [2, -1, 0.5, 0] + [100, 50, 20, 0] + rng.normal(0, 0.3, (300, 4))


EARLIER = [moments_of(NAMES, sensed(seed)) for seed in range(5)]


@pytest.mark.parametrize("shift", [0, 4, -10])
def test_sensors_that_move_together_are_sound(shift):
    assert find_unrelated(TODAY, NAMES, sensed(9, shift), EARLIER) is None


def test_a_recalibration_is_named_with_what_undoes_it():
    today = sensed(9)
    today[:, 1] = 1.5 * today[:, 1] - 20
    fault = find_unrelated(TODAY, NAMES, today, EARLIER)
    assert (fault.feature, fault.is_applied) == ("light", False)
    restored = fault.conversion.scale * today[:, 1] + fault.conversion.offset
    assert np.abs(restored - sensed(9)[:, 1]).mean() < 0.2


def test_another_instrument_stays_suspect_until_the_relation_is_back():
    today = sensed(9)
    today[:, 0] = 200 - today[:, 0]
    fault = find_unrelated(TODAY, NAMES, today, EARLIER)
    assert (fault.feature, fault.conversion) == ("gas", None)
    nearly = sensed(10) + np.array([1.5, 0, 0, 0])
    assert find_unrelated(TODAY, NAMES, nearly, EARLIER) is None
    assert find_unrelated(TODAY, NAMES, nearly, EARLIER, fault) == fault
    assert find_unrelated(TODAY, NAMES, sensed(10), EARLIER, fault) is None
