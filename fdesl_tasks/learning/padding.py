"""Gives a fitted model outputs for classes that it never saw. It predicts none of them."""

from dataclasses import replace

import numpy as np

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.adaptation import Adaptation
from fdesl_tasks.learning.learners import UNSEEN_LOGIT
from fdesl_tasks.model.blueprint import Floats, Forest, Indices, Layer, Network


def with_all_classes(adapted: Adaptation, places: Indices, class_count: int) -> Adaptation:
    """`places` has the position of each of its classes among all."""

    def spread(values: Floats, others: float) -> Floats:
        result = np.full((*values.shape[:-1], class_count), others, np.float32)
        result[..., places] = values
        return result

    def layer(last: Layer) -> Layer:
        return Layer(spread(last.weight, 0), spread(last.bias, 1e3 * UNSEEN_LOGIT))

    def expert(part: Network) -> Network:
        return replace(part, layers=(*part.layers[:-1], layer(part.layers[-1])))

    def forest(part: Forest) -> Forest:
        return replace(part, values=spread(part.values, 0))

    judges, baseline = adapted.judges, adapted.baseline
    return replace(
        adapted,
        mixture=tuple(
            expert(part) if isinstance(part, Network) else forest(part) for part in adapted.mixture
        ),
        teacher=expert(adapted.teacher),
        judges=replace(judges, linear=layer(judges.linear), forest=forest(judges.forest)),
        baseline=replace(baseline, mix=spread(baseline.mix, tuning.RAREST_CLASS)),
    )
