"""Fits that several modules read. No test may change them."""

import pytest

from fdesl_tasks.learning import SupervisedClassifier
from tests.learning.streams import NEW, carried, draw, evolution


@pytest.fixture(scope="session")
def adapted():
    return carried(evolution()[0])


@pytest.fixture(scope="session")
def supervised():
    return SupervisedClassifier(random_state=0).fit(*draw(1, 200, NEW))
