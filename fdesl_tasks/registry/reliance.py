"""Whether a model needs the features that are silent, which their share of the readings does not tell."""

import numpy as np

from fdesl_tasks.errors import ModelError
from fdesl_tasks.features.changes import silences
from fdesl_tasks.features.drift import Profile
from fdesl_tasks.registry.cards import Card, load_scorer
from fdesl_tasks.registry.days import sample_rows
from fdesl_tasks.registry.ledger import read_ledger
from fdesl_tasks.serving.batch import predict
from fdesl_tasks.sparse import thinned
from fdesl_tasks.stream import Stream

_ROWS = 2000


def needed_features(stream: Stream, card: Card, today: Profile) -> tuple[str, ...]:
    """The silent features, if they are few of the readings and yet decide a significant share of predictions.

    That is tried on rows from when the model was trained, which still had them.
    """
    store, significant = stream.store, stream.settings.features.change_share
    silent = silences(card.reference.rates, today.rates, today.rows)
    if not (silent.features and silent.share < significant and stream.kind.has_sensors):
        return ()
    if not (stored := read_ledger(store).stored()):
        return ()
    try:
        scorer = load_scorer(store, card.version, "cpu")
    except ModelError:  # scoring reports it, unless the night replaces the model
        return ()
    day = next((day for day in stored if day <= card.day), min(stored))
    rows = thinned(sample_rows(store, day, stored[day].rows, _ROWS))
    others = set(scorer.feature_names).difference(silent.features)
    changed = np.mean(predict(scorer, rows) != predict(scorer, rows, others))
    return silent.features if changed >= significant else ()
