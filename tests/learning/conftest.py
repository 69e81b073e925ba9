"""Fits that several modules read. No test may change them."""

import pytest

from fdesl_tasks.learning import SupervisedClassifier, SupervisedRegressor
from tests.learning.streams import NEW, carried, draw, evolution, measured, recalibration, regressed


@pytest.fixture(scope="session")
def adapted():
    return carried(evolution()[0])


@pytest.fixture(scope="session")
def supervised():
    return SupervisedClassifier(random_state=0).fit(*draw(1, 200, NEW))


@pytest.fixture(scope="session")
def adapted_regressor():
    return regressed(recalibration()[0])


@pytest.fixture(scope="session")
def supervised_regressor():
    return SupervisedRegressor(random_state=0).fit(*measured(1, 200, NEW))
