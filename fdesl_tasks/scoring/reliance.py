"""What a new version relies on, for its card."""

from fdesl_tasks.model.attribution import rows_to_weigh, weigh
from fdesl_tasks.model.batch import sequences_of
from fdesl_tasks.model.runtime import Scorer
from fdesl_tasks.registry.versions import Card
from fdesl_tasks.rows.tables import Rows, keys_of, matrix


def with_reliance(card: Card, onnx: bytes, rows: Rows, parent: Card | None, *, goes_on: bool = False) -> Card:
    """On some of its day's `rows`. If the `parent` was trained within the same change, that `goes_on`."""
    if card.metrics.onnx_difference is None:
        return card
    rows = rows[rows_to_weigh(sequences_of(keys_of(rows)), len(card.features))]
    weights = weigh(Scorer(onnx, "cpu"), matrix(rows, card.features), sequences_of(keys_of(rows)))
    card = card.replace(reliance=tuple(weights))
    if parent is None:
        return card
    is_news = set(card.features) != set(parent.features) and not (goes_on and parent.reliance_before)
    return card.replace(reliance_before=parent.reliance if is_news else parent.reliance_before)
