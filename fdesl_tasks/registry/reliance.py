"""What a model loses with the features that are silent, which their share of the readings does not tell."""

from dataclasses import replace

import numpy as np

from fdesl_tasks.errors import ModelError
from fdesl_tasks.features.changes import silences
from fdesl_tasks.features.drift import Profile
from fdesl_tasks.learning.estimation import Estimate
from fdesl_tasks.registry.cards import Card, load_scorer
from fdesl_tasks.registry.days import sample_rows
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.serving.batch import predict
from fdesl_tasks.sparse import thinned
from fdesl_tasks.stream import Stream

_ROWS = 2000


def cost_of_silence(stream: Stream, card: Card, today: Profile) -> float:
    """The share of its predictions that change without them, or 0 if that is not significant.

    It is tried on rows from when the model was trained, which still had them.
    """
    store, silent = stream.store, silences(card.reference.rates, today.rates, today.rows).features
    if not (silent and stream.kind.has_sensors and (stored := read_ledger(store).stored())):
        return 0.0
    try:
        scorer = load_scorer(store, card.version, "cpu")
    except ModelError:  # scoring reports it, unless the night replaces the model
        return 0.0
    day = next((day for day in stored if day <= card.day), min(stored))
    rows = thinned(sample_rows(store, day, stored[day].rows, _ROWS))
    others = set(scorer.feature_names).difference(silent)
    changed = float(np.mean(predict(scorer, rows) != predict(scorer, rows, others)))
    return changed if changed >= stream.settings.features.change_share else 0.0


def needed_features(stream: Stream, card: Card, today: Profile) -> tuple[str, ...]:
    """The silent features, if they are significant by their cost and not by their readings."""
    silent = silences(card.reference.rates, today.rates, today.rows)
    is_small = silent.share < stream.settings.features.change_share
    return silent.features if is_small and cost_of_silence(stream, card, today) else ()


def allowing_for(cost: float, estimate: Estimate, card: Card) -> Estimate:
    """The judges lack the same features as the model, so they agree with its mistakes."""
    accuracy = card.metrics.estimated_accuracy * (1 - cost)
    if not cost or estimate.accuracy <= accuracy:
        return estimate
    low = min(estimate.interval[0], max(card.metrics.interval[0] - cost, 0), accuracy)
    return replace(estimate, accuracy=accuracy, interval=(low, estimate.interval[1]), per_class={})
