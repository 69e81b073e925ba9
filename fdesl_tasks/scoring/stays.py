"""Each id's stays, from the published scores."""

from collections.abc import Iterable
from datetime import date

import polars as pl

from fdesl_tasks.errors import FdeslError
from fdesl_tasks.model.stays import stays_of
from fdesl_tasks.registry.days import part_key
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.versions import Card, find_card
from fdesl_tasks.rows.files import read_table
from fdesl_tasks.storage import Store, keys


def longest_gap(card: Card | None) -> float | None:
    """None for a model that judges each row alone, and so knows no usual stay."""
    history = card.training.get("history") if card else None
    return history["longest_gap_seconds"] if history else None


def stays_in(parts: Iterable[pl.DataFrame], gap: float | None) -> pl.DataFrame:
    """From the score files of one day, in order."""
    pieces = (
        part.select(
            pl.col("id").cast(pl.String),
            "prediction",
            start="time",
            end="time",
            confidence=pl.max_horizontal(pl.selectors.starts_with("p_")),
            rows=pl.lit(1, pl.Int64),
        )
        for part in parts
    )
    return stays_of(pl.concat(stays_of(rows, gap) for rows in pieces), gap)


def read_stays(
    store: Store, ledger: Ledger, days: Iterable[date], only: str | None = None
) -> pl.DataFrame | None:
    """Of all ids or `only` one. A stay that crosses midnight is one. None if none of the days has scores."""
    tables, gaps, wanted = [], [], pl.lit(True) if only is None else pl.col("id") == only
    for day in days:
        if (scores := ledger.days[day].scores) is None or scores.pruned:
            continue
        if scores.units:
            raise FdeslError(f"The scores of {day} are numbers, and a stay is a run of rows of one class.")
        gaps.append(longest_gap(find_card(store, scores.version)))
        if scores.has_stays:
            tables.append(read_table(store, keys.stays_table(day, scores.run)).filter(wanted))
        else:
            files = (part_key(keys.SCORES, day, scores.run, number) for number in range(scores.rows.parts))
            tables.append(stays_in((read_table(store, key).filter(wanted) for key in files), gaps[-1]))
    if not tables:
        return None
    known = [gap for gap in gaps if gap is not None]
    return stays_of(pl.concat(tables), min(known) if len(known) == len(gaps) else None)
