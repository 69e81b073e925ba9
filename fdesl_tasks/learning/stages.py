"""The three stages of an evolution: checked, cut to a bounded size, and matched by column name."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.metrics import pairwise_distances_argmin

from fdesl_tasks.errors import TrainingError
from fdesl_tasks.learning import frames, tuning
from fdesl_tasks.learning.arrays import has_readings
from fdesl_tasks.learning.columns import ModelColumns, fit_columns, word_columns
from fdesl_tasks.learning.cores import on_all_cores
from fdesl_tasks.learning.encoding import dense_encoding
from fdesl_tasks.learning.long_stage import LongStage
from fdesl_tasks.learning.sparse_frames import stored_width, take
from fdesl_tasks.model.blueprint import Floats, Indices
from fdesl_tasks.model.forward import encode

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class StageReadings:
    """Readings, with NaN for none. `old` are the columns of the first two, and `new` of the rest.

    Attributes:
        taken: The positions of the caller's previous rows that are in `previous`, which is a sample.
        long_old, long_new: All previous rows, laid out as `previous` and as `previous_new`.
        old_columns: The old columns that are still alive in the overlap. Only these can label it.
        new_columns: The new columns that are alive in the overlap and after it.
        late_columns: The new columns that are alive only after it.
        survivors: The new columns that the previous stage has readings of too.
        previous_new: The previous rows laid out as current ones, for a model on the survivors.
        held_out: The positions of the caller's overlap rows that were set aside for a test.
    """

    classes: NDArray[Any]
    codes: Indices
    taken: Indices
    old: ModelColumns
    new: ModelColumns
    previous: Floats
    evolving_old: Floats
    evolving_new: Floats
    current: Floats
    previous_new: Floats
    long_old: LongStage
    long_new: LongStage
    old_columns: Indices
    new_columns: Indices
    late_columns: Indices
    survivors: Indices
    held_out: Indices

    @property
    def latest(self) -> Floats:
        """The most recent rows of the new space: the current stage, or the overlap while that is empty."""
        return self.current if len(self.current) else self.evolving_new

    def counts(self) -> dict[str, int]:
        """How many of the caller's columns are in each role."""
        new = {"new": self.new_columns, "late": self.late_columns, "surviving": self.survivors}
        old = {"old": len(set(self.old.sources[self.old_columns]))}
        return old | {role: len(set(self.new.sources[columns])) for role, columns in new.items()}

    def without(self, names: Collection[str]) -> "StageReadings":
        """The same readings, of which no learner may use the named columns."""
        old, new = (~np.isin(space.sort_keys, list(names)) for space in (self.old, self.new))
        return replace(
            self,
            old_columns=self.old_columns[old[self.old_columns]],
            new_columns=self.new_columns[new[self.new_columns]],
            late_columns=self.late_columns[new[self.late_columns]],
            survivors=self.survivors[new[self.survivors]],
        )


def read_stages(
    previous: pd.DataFrame,
    labels: frames.Labels,
    evolving: pd.DataFrame,
    current: pd.DataFrame | None,
    rng: np.random.Generator,
    half_life: float | None = None,
    max_rows: int = tuning.MAX_ROWS,
    *,
    in_time_order: bool = False,
) -> StageReadings:
    """Reads the caller's frames, and raises TrainingError if they cannot carry a model across."""
    old_names = frames.column_names(previous, "previous")
    added = ~pd.Index(frames.column_names(evolving, "evolving")).isin(old_names)
    current = evolving.iloc[:0, added] if current is None else current
    new_names = frames.column_names(current, "current")
    if not new_names:
        raise TrainingError("There are no new columns. Pass `current`, or add them to `evolving`.")
    classes, codes = frames.encode_labels(labels, len(previous))
    _require_pairs(len(evolving), len(classes))

    taken = frames.bounded_sample(previous, rng, codes, half_life, max_rows, stored_width(previous))
    previous, codes = take(previous, taken), codes[taken]
    sampled = frames.bounded_sample(previous, rng, codes)
    held_out = _spared(len(evolving), rng, in_time_order)
    evolving = evolving.iloc[np.delete(np.arange(len(evolving)), held_out)]
    most = min(max_rows, tuning.MOST_ROWS)
    evolving, current = (
        rows.iloc[frames.bounded_sample(rows, rng, most=most)] for rows in (evolving, current)
    )
    words = word_columns(
        {"previous": previous, "evolving": evolving, "current": current}, {*old_names, *new_names}
    )
    # A word that only the last stage of a space has would tell the stages apart, and not the classes.
    old_space = fit_columns(old_names, words, [previous])
    new_space = fit_columns(new_names, words, [previous, evolving], [current])
    long_old, long_new = on_all_cores(
        [partial(LongStage.of, previous, own, "previous", codes, sampled) for own in (old_space, new_space)]
    )
    before, before_new = long_old.sample(), long_new.sample()
    pair_old, pair_new = (space.readings(evolving, "evolving") for space in (old_space, new_space))
    after = new_space.readings(current, "current")

    old = has_readings(before) & ~_mostly_missing(pair_old, before)
    late = _mostly_missing(pair_new, after)
    new = (has_readings(pair_new) | has_readings(after)) & ~late & ~_mostly_missing(after, pair_new)
    blank_old, blank_new = _blank(pair_old[:, old]), _blank(pair_new[:, new])
    _require_pairs(int((~blank_old & ~blank_new).sum()), len(classes))
    paired = ~_unpaired(blank_old, _blank(before[:, old])) & ~_unpaired(blank_new, _blank(after[:, new]))
    pair_old, pair_new = pair_old[paired], pair_new[paired]
    new &= has_readings(pair_new) | has_readings(after)

    latest = after if len(after) else pair_new
    surviving = has_readings(before_new) & has_readings(latest) & ~_mostly_missing(latest, before_new)
    surviving &= ~_mostly_missing(before_new, latest)
    surviving[len(new_names) :] &= (before_new[:, len(new_names) :] == 1).any(axis=0)  # labelled words only
    return StageReadings(
        classes=classes,
        codes=codes[sampled],
        taken=taken[sampled],
        old=old_space,
        new=new_space,
        previous=before,
        evolving_old=pair_old,
        evolving_new=pair_new,
        current=after,
        previous_new=before_new,
        long_old=long_old,
        long_new=long_new,
        old_columns=frames.by_name(old, old_space.sort_keys),
        new_columns=frames.by_name(new, new_space.sort_keys),
        late_columns=frames.by_name(late, new_space.sort_keys),
        survivors=frames.by_name(surviving, new_space.sort_keys),
        held_out=held_out,
    )


class Sample(NamedTuple):
    """A sample's positions and readings, and the columns that have any, without context and with."""

    taken: Indices
    columns: ModelColumns
    readings: Floats
    alone: Indices
    observed: Indices
    whole: LongStage


def read_sample(
    rows: pd.DataFrame, codes: Indices, context: Collection[str], rng: np.random.Generator, max_rows: int
) -> Sample:
    """Reads the one stage of a supervised model."""
    names = frames.column_names(rows, "rows")
    taken = frames.bounded_sample(rows, rng, codes, most=max_rows, width=stored_width(rows))
    rows, codes = take(rows, taken), codes[taken]
    columns = fit_columns(names, word_columns({"rows": rows}, names), [rows])
    whole = LongStage.of(
        rows, columns, "rows", codes, frames.bounded_sample(rows, rng, codes, most=len(rows))
    )
    readings = whole.sample()
    if not len(observed := frames.by_name(has_readings(readings), columns.sort_keys)):
        raise TrainingError(
            "The labelled rows hold no readings. Features must be numbers, or words that repeat."
        )
    alone = observed[~np.isin(np.array(columns.sort_keys)[observed], list(context))]
    return Sample(taken[whole.sampled], columns, readings, alone, observed, whole)


def _spared(pairs: int, rng: np.random.Generator, in_time_order: bool) -> Indices:
    """The overlap rows to keep out of training, if there are enough to be worth a test.

    In time order they are a few long spans, since a row's neighbours would give it away. A lost span
    costs training more than as many single rows do, so they are half as many.
    """
    count = min(pairs - tuning.AMPLE_PAIRS, pairs // (10 if in_time_order else 5), tuning.PROBE_ROWS)
    if count < tuning.FEWEST_PAIRS:
        return np.arange(0)
    if in_time_order:
        spans = np.array_split(np.arange(pairs), tuning.MEMBERS)
        return np.concatenate([span[-count // tuning.MEMBERS :] for span in spans])
    return np.sort(rng.choice(pairs, count, replace=False))


def _require_pairs(pairs: int, class_count: int) -> None:
    needed = max(tuning.FEWEST_PAIRS, tuning.PAIRS_A_CLASS * class_count)
    if pairs < needed:
        who = f"{class_count} classes need" if needed > tuning.FEWEST_PAIRS else "training needs"
        raise TrainingError(
            f"Too little overlap: {pairs} rows have readings of both old and new features, and "
            f"{who} at least {needed}. Run old and new side by side for longer."
        )


def _blank(readings: Floats) -> Mask:
    return np.asarray(np.isnan(readings).all(axis=1))


def _mostly_missing(readings: Floats, reference: Floats) -> Mask:
    """Finds the columns with under a tenth of the readings that `reference` leads one to expect.

    A rare term may miss a short stage by chance, so at least five readings must have been due.
    """
    due = np.isfinite(reference).sum(axis=0) * len(readings) / max(1, len(reference))
    return np.asarray((due >= 5) & (np.isfinite(readings).sum(axis=0) < 0.1 * due))


def _unpaired(blank: Mask, blank_elsewhere: Mask) -> Mask:
    """Finds overlap rows whose one side was switched off.

    A blank row can be a true reading, of a spot that no aerial reaches. It is taken so while blank rows
    are about as common in the neighbouring stage.
    """
    usual = blank_elsewhere.sum() / max(1, len(blank_elsewhere))
    return blank if blank.mean() > 2 * usual + 0.05 else np.zeros_like(blank)


def without_passing_gaps(stages: StageReadings) -> StageReadings:
    """Drops the overlap rows in which one sensor was out, unless that leaves too few.

    A filled gap is a reading off the line, and would flatten the relation between old and new.
    """
    sides = (
        (stages.evolving_old, stages.previous, stages.old_columns),
        (stages.evolving_new, stages.current, stages.new_columns),
    )
    is_out = [
        _unpaired(np.isnan(pairs[:, column]), np.isnan(others[:, column]))
        for pairs, others, columns in sides
        for column in columns
    ]
    kept = ~np.any(is_out, axis=0)
    if kept.sum() < max(tuning.FEWEST_PAIRS, len(kept) / 3):
        return stages
    return replace(stages, evolving_old=stages.evolving_old[kept], evolving_new=stages.evolving_new[kept])


def with_late_columns(stages: StageReadings, rng: np.random.Generator) -> StageReadings:
    """Gives each overlap row the late readings of the current row that is most like it in the other columns.

    Left empty, those columns would tell the two stages apart, and self-training would learn that in place
    of the classes.
    """
    if not len(stages.late_columns):
        return stages
    donors = stages.current[rng.permutation(len(stages.current))[: tuning.SAMPLE_ROWS]]
    sample = np.vstack(
        [stages.evolving_new[rng.permutation(len(stages.evolving_new))[: tuning.SAMPLE_ROWS]], donors]
    )
    bridged = stages.new_columns[np.isfinite(sample[:, stages.new_columns]).any(axis=0)]
    encoding = dense_encoding(sample, bridged, faint=True, rng=rng)
    nearest = pairwise_distances_argmin(encode(encoding, stages.evolving_new), encode(encoding, donors))
    completed = stages.evolving_new.copy()
    completed[:, stages.late_columns] = donors[:, stages.late_columns][nearest]
    columns = np.concatenate([stages.new_columns, stages.late_columns])
    return replace(stages, evolving_new=completed, new_columns=columns, late_columns=columns[:0])
