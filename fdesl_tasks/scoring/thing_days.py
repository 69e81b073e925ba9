"""One thing's day: its stays, its readings, and the sensors that decided its published predictions."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.common.text import abbreviate, quantity
from fdesl_tasks.errors import FdeslError
from fdesl_tasks.features.repairs import repair
from fdesl_tasks.model.attribution import contributions
from fdesl_tasks.model.batch import sequences_of
from fdesl_tasks.model.blueprint import Doubles, Indices
from fdesl_tasks.model.runtime import Scorer, usable_cpus
from fdesl_tasks.model.sequences import NEIGHBOURS
from fdesl_tasks.registry.days import part_key, read_part
from fdesl_tasks.registry.entries import Scores
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.publishing import flags
from fdesl_tasks.registry.versions import find_card, load_scorer
from fdesl_tasks.rows.files import read_table
from fdesl_tasks.rows.tables import Rows, feature_names, keys_of, matrix, stack
from fdesl_tasks.scoring.stays import longest_gap, stays_in
from fdesl_tasks.storage import Store, keys

_MOST_ROWS, _MOST_CELLS, _MOST_STAYS, _MOST_READINGS = 48, 20_000, 200, 12
_OTHER_ROWS, _ROUNDS = 256, 24
# A sensor is named among the first few, if it does this share of all that the row's sensors do.
_NAMED, _LEAST_SHARE = 3, 0.15


class UnknownThingError(FdeslError):
    def __init__(self, thing: str, day: date, similar: Sequence[str]) -> None:
        hint = f" These are like it: {abbreviate(similar, len(similar))}." if similar else ""
        self.fault, self.similar = f"No row of {day} has the id {thing!r}.", similar
        super().__init__(self.fault + hint)


class Effect(Frozen):
    feature: str
    effect: float
    """What it adds to the probability of the predicted class, or to the predicted number."""


class ExplainedRow(Frozen):
    time: datetime
    prediction: str | float
    confidence: float | None
    low: float | None
    high: float | None
    model_version: str
    readings: dict[str, float]
    """As they were scored. Of a wide row, those that count most."""
    decided_by: tuple[Effect, ...]
    by_neighbours: bool
    """The row's own readings pointed to another class, and the rows around it overruled them."""


class ExplainedStay(Frozen):
    prediction: str
    start: datetime
    end: datetime
    seconds: float
    confidence: float
    decided_by: tuple[Effect, ...]


class ThingDay(Frozen):
    id: str
    day: date
    flags: tuple[str, ...]
    unit: str | None
    """Of a number. None for classes."""
    row_count: int
    stay_count: int
    stays: tuple[ExplainedStay, ...]
    rows: tuple[ExplainedRow, ...]
    """Of a long day, some from all over it."""
    words: tuple[str, ...]
    """The features that hold words, of which rows keep only a code."""

    def show_effects(self, effects: Sequence[Effect]) -> str:
        def size(effect: float) -> str:
            return f"{100 * effect:+.0f}" if self.unit is None else quantity(effect, signed=True)

        return ", ".join(f"{one.feature} ({size(one.effect)})" for one in effects)

    def show_reasons(self, row: ExplainedRow) -> str:
        own = self.show_effects(row.decided_by)
        return (
            "; ".join(filter(None, ["the rows around it" * row.by_neighbours, own])) or "no sensor stands out"
        )

    def show_prediction(self, row: ExplainedRow) -> str:
        if isinstance(row.prediction, str):
            return f"{row.prediction} ({row.confidence:.0%})"
        bounds = f"{quantity(row.low or 0)} to {quantity(row.high or 0)}"
        return f"{quantity(row.prediction, self.unit or '')} ({bounds})"

    def show_readings(self, row: ExplainedRow) -> str:
        readings = row.readings.items()
        return ", ".join(f"{name} {'(a word)' if name in self.words else f'{x:.5g}'}" for name, x in readings)

    @property
    def legend(self) -> str:
        what = (
            "the points that it adds to the predicted class, against the day's rows of other classes"
            if self.unit is None
            else "what it adds to the prediction, against the day's other rows"
        )
        part = (
            f" These are {len(self.rows)} of {self.row_count:,} rows."
            if self.row_count > len(self.rows)
            else ""
        )
        return f"Beside each deciding sensor stands {what}.{part}"


def explain(store: Store, ledger: Ledger, day: date, thing: str) -> ThingDay:
    """Raises `UnknownThingError` if the day has scores, and none of them is that thing's."""
    entry = ledger.days.get(day)
    if not (entry and entry.accepted and (scores := entry.scores)) or scores.pruned:
        why = "have been pruned" if entry and entry.scores else "do not exist"
        raise FdeslError(f"The scores of {day} {why}. `fdesl status {store.name}` lists the days.")
    with ThreadPoolExecutor(usable_cpus()) as pool:
        pieces = list(pool.map(partial(_piece, store, day, scores, thing), range(scores.rows.parts)))
    published = pl.concat([piece.published for piece in pieces], how="diagonal")
    if published.is_empty():
        raise UnknownThingError(thing, day, sorted({name for piece in pieces for name in piece.similar})[:10])
    rows, others = (
        repair(
            stack([part for piece in pieces if (part := getattr(piece, name)) is not None]),
            entry.accepted.faults,
        )
        for name in ("rows", "others")
    )
    stays = None if scores.units else stays_in([published], longest_gap(find_card(store, scores.version)))
    chosen = _chosen(published, stays, int(np.clip(_MOST_CELLS // len(rows.columns), 1, _MOST_ROWS)))
    explained, effects, words = {}, {}, set()
    for version in published["model_version"][chosen].unique():
        scorer = load_scorer(store, version, "cpu")
        words.update(scorer.categories)
        own = chosen[(published["model_version"][chosen] == version).to_numpy()]
        for at, found, overruled in zip(own, *_effects(scorer, rows, published, own, others), strict=True):
            effects[at] = {scorer.feature_names[place]: found[place] for place in np.flatnonzero(found)}
            explained[at] = _row(published.row(at, named=True), rows[at : at + 1], effects[at], overruled)
    timed = [(explained[at].time, effects[at]) for at in chosen]
    return ThingDay(
        id=thing,
        day=day,
        flags=flags(entry),
        unit=scores.units and scores.units.unit,
        row_count=published.height,
        stay_count=0 if stays is None else stays.height,
        stays=()
        if stays is None
        else tuple(_stay(stay, timed) for stay in stays.head(_MOST_STAYS).to_dicts()),
        rows=tuple(explained[at] for at in chosen),
        words=tuple(sorted(words)),
    )


@dataclass(frozen=True)
class _Piece:
    """What one part of the day holds. Its scores and its rows are in the same order."""

    published: pl.DataFrame
    rows: Rows | None
    others: Rows | None
    similar: Sequence[str]


def _piece(store: Store, day: date, scores: Scores, thing: str, number: int) -> _Piece:
    table = read_table(store, part_key(keys.SCORES, day, scores.run, number))
    ids = table["id"].cast(pl.String)
    if not (is_own := ids == thing).any():
        alike = ids.filter(ids.str.contains_any([thing], ascii_case_insensitive=True))
        return _Piece(table.clear(), None, None, alike.unique().sort().head(10).to_list())
    rows = read_part(store, day, scores.rows, number)
    own = rows[(rows.get_column("id").cast(pl.String) == thing).arg_true().to_numpy()]
    others = np.random.default_rng(0).choice(rows.height, min(rows.height, _OTHER_ROWS), replace=False)
    return _Piece(table.filter(is_own), own, rows[np.sort(others)], ())


def _chosen(published: pl.DataFrame, stays: pl.DataFrame | None, most: int) -> Indices:
    """The middle rows of the longest stays, and others at even steps."""
    middles = np.zeros(0, int)
    if stays is not None:
        sizes = stays["rows"].to_numpy()
        middles = (sizes.cumsum() - 1 - sizes // 2)[np.argsort(-sizes, kind="stable")[: most // 2]]
    count = published.height
    steps = np.linspace(0, count - 1, count if count <= most else most - len(middles))
    return np.union1d(middles, steps.round().astype(int))


def _effects(
    scorer: Scorer, rows: Rows, published: pl.DataFrame, chosen: Indices, others: Rows
) -> tuple[Doubles, Sequence[bool]]:
    """Of each feature in each chosen row, and whether the row alone would have got another class."""
    reach = np.arange(-max(NEIGHBOURS), max(NEIGHBOURS) + 1) if scorer.persistence else np.zeros(1, int)
    near, rng = np.unique((chosen[:, None] + reach).clip(0, rows.height - 1)), np.random.default_rng(0)
    others = others[np.sort(rng.permutation(others.height)[:_OTHER_ROWS])]
    own, usual = (matrix(each, scorer.feature_names) for each in (rows[near], others))
    if history := scorer.persistence:
        own = history.widened(own, sequences_of(keys_of(rows[near])))
        usual = np.hstack([usual, usual[:, history.sources]])
    own, predicted = own[near.searchsorted(chosen)], published["prediction"][chosen]
    said = scorer.target.predictions(scorer.classes, scorer.answers(usual))
    columns, pools = np.zeros(len(own), int), [order := np.argsort(said, kind="stable")] * len(own)
    if scorer.classes:
        columns = np.array([list(map(str, scorer.classes)).index(name) for name in predicted])
        pools = [unlike if len(unlike := order[said[order] != name]) else order for name in predicted]
    steps = rng.permutation(np.arange(_ROUNDS) + 0.5) / _ROUNDS  # evenly over what the others are predicted
    drawn = np.array([pool[(steps * len(pool)).astype(int)] for pool in pools])
    overruled = (scorer.answers(own).argmax(axis=1) != columns) & bool(scorer.classes and history)
    return contributions(scorer, own, usual[drawn.T], columns), overruled.tolist()


def _deciding(effects: dict[str, float], *, either_way: bool = False) -> tuple[Effect, ...]:
    """A number is decided by what moves it `either_way`, and a class by what speaks for it."""
    sizes = {name: abs(effect) if either_way else effect for name, effect in effects.items()}
    least = max(_LEAST_SHARE * sum(map(abs, sizes.values())), 0 if either_way else 0.005)
    first = sorted(sizes, key=sizes.__getitem__, reverse=True)[:_NAMED]
    return tuple(Effect(feature=name, effect=effects[name]) for name in first if sizes[name] >= least)


def _row(score: dict[str, Any], row: Rows, effects: dict[str, float], overruled: bool) -> ExplainedRow:
    names = feature_names(row)
    read = {name: float(str(x)) for name, x in zip(names, matrix(row, names)[0], strict=True) if x == x}
    shown = sorted(read, key=lambda name: -abs(effects.get(name, 0)))[:_MOST_READINGS]
    is_class = isinstance(score["prediction"], str)
    return ExplainedRow(
        time=score["time"],
        prediction=score["prediction"],
        confidence=score[f"p_{score['prediction']}"] if is_class else None,
        low=score.get("low"),
        high=score.get("high"),
        model_version=score["model_version"],
        readings={name: read[name] for name in sorted(shown)},
        decided_by=_deciding(effects, either_way=not is_class),
        by_neighbours=overruled,
    )


def _stay(stay: dict[str, Any], timed: Sequence[tuple[datetime, dict[str, float]]]) -> ExplainedStay:
    """By the mean effects in those of its rows that are explained."""
    own = [effects for time, effects in timed if stay["start"] <= time <= stay["end"]]
    means = {name: sum(each.get(name, 0) for each in own) / len(own) for name in sorted(set().union(*own))}
    known = {name: stay[name] for name in ExplainedStay.model_fields if name in stay}
    return ExplainedStay(**known, decided_by=_deciding(means))
