"""Reads the ids and times of a caller's frames, and learns from labels whether each id's history helps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import brentq, minimize_scalar

from fdesl_tasks.errors import FdeslError, TrainingError
from fdesl_tasks.learning import frames, tuning
from fdesl_tasks.learning.columns import ModelColumns, word_columns
from fdesl_tasks.learning.fitted import FittedModel
from fdesl_tasks.learning.sparse_frames import take
from fdesl_tasks.model.blueprint import Doubles, Floats, Indices
from fdesl_tasks.model.sequences import NEIGHBOURS, Persistence, Sequences


@dataclass(frozen=True)
class TimedRows:
    """A frame's features, with each row's id as a number and its time in seconds."""

    features: pd.DataFrame
    ids: Indices
    seconds: Doubles

    @classmethod
    def of(
        cls,
        frame: frames.Frame,
        id_column: str | None,
        time_column: str | None,
        what: str,
        error: type[FdeslError] = TrainingError,
    ) -> "TimedRows":
        """Without an id, all rows are of one thing. Without a time, an id's rows are a second apart.

        With neither, every row stands alone.
        """
        frame = frames.as_pandas(frame, what, error)
        keys = {"id_column": id_column, "time_column": time_column}
        for argument, name in keys.items():
            if name is not None and len(frame) and list(frame.columns).count(name) != 1:
                raise error(f"{what} must have one column {name!r}, which `{argument}` names.")
        ids = np.full(len(frame), -1 if time_column is None else 0, np.int64)
        if id_column is not None and len(frame):
            ids = pd.factorize(frame[id_column], sort=True)[0].astype(np.int64)
        if time_column is not None and len(frame):
            seconds = _seconds(frame[time_column], what, error)
        else:
            seconds = pd.Series(ids).groupby(ids).cumcount().to_numpy().astype(np.float64)
        is_key = frame.columns.isin([name for name in keys.values() if name is not None])
        return cls(frame.loc[:, ~is_key] if is_key.any() else frame, ids, seconds)

    @property
    def sequences(self) -> Sequences:
        return Sequences.of(self.ids, self.seconds)

    def __getitem__(self, positions: Indices) -> "TimedRows":
        return TimedRows(take(self.features, positions), self.ids[positions], self.seconds[positions])

    def with_context(
        self,
        persistence: Persistence,
        names: Sequence[str],
        what: str,
        error: type[FdeslError] = TrainingError,
    ) -> pd.DataFrame:
        """The features, followed by the means of those `names` over each row's neighbours."""
        if not names:
            return self.features
        readings = frames.readings(self.features, names, what, error)
        means = replace(persistence, columns=np.arange(len(names))).context(readings, self.sequences)
        context = pd.DataFrame(means, self.features.index, context_names(names), copy=False)
        return pd.concat([self.features, context], axis=1)


def context_names(names: Sequence[str]) -> list[str]:
    return [f"{name} (mean of {2 * side + 1} rows)" for side in NEIGHBOURS for name in names]


@dataclass(frozen=True)
class LearntRows:
    """The stages as the learners get them: in time order and with their context, if history helps.

    Attributes:
        orders: For each stage, the caller's position of each row.
        averaged: The columns that have a context.
    """

    given: Mapping[str, TimedRows]
    rows: dict[str, pd.DataFrame]
    labels: frames.Labels
    orders: dict[str, Indices]
    persistence: Persistence | None = None
    averaged: frozenset[str] = frozenset()

    @property
    def context(self) -> set[str]:
        return set(context_names(list(self.averaged)))

    @property
    def rows_a_stay(self) -> float:
        return self.persistence.stay_seconds / self.persistence.pace_seconds if self.persistence else 1.0

    def sequences(self, stage: str, taken: Indices | slice) -> Sequences:
        """Of some of a stage's `rows`."""
        given, positions = self.given[stage], self.orders[stage][taken]
        return Sequences.of(given.ids[positions], given.seconds[positions])

    def persistence_for(self, names: Sequence[str]) -> Persistence:
        """For a model of these columns."""
        assert self.persistence
        return replace(self.persistence, columns=np.flatnonzero([name in self.averaged for name in names]))

    def completed(self, model: FittedModel, latest: str) -> FittedModel:
        """The model with its persistence, which is calibrated on the `latest` stage."""
        if self.persistence is None:
            return model
        model = replace(model, persistence=(persistence := self.persistence_for(model.feature_names)))
        last = slice(-tuning.MOST_ROWS, None)
        coded = ModelColumns(model.feature_names, model.words).coded(self.rows[latest].iloc[last], latest)
        decoded = persistence.decoded(model.answers(coded), self.sequences(latest, last))
        model.summary["history"] = {
            "stay_seconds": persistence.stay_seconds,
            "pace_seconds": persistence.pace_seconds,
            "longest_gap_seconds": persistence.longest_gap_seconds,
        }
        return replace(model, persistence=calibrated(persistence, decoded, model.baseline.accuracy))


def as_learnt(
    stages: Mapping[str, TimedRows],
    labels: frames.Labels,
    *,
    use_history: bool = True,
    oldest_first: bool = False,
) -> LearntRows:
    """The `labels` are those of the first stage.

    Rows go by id and time, or `oldest_first`. Either way a run of them is a fair fold.
    """
    labelled, plain = next(iter(stages.values())), {what: rows.features for what, rows in stages.items()}
    codes = frames.encode_labels(labels, len(labelled.ids))[1]
    if not (persistence := fit_persistence(labelled, codes) if use_history else None):
        return LearntRows(stages, plain, labels, {what: np.arange(len(rows)) for what, rows in plain.items()})
    names = {what: frames.column_names(rows, what) for what, rows in plain.items()}
    numbers = set().union(*names.values())
    numbers -= word_columns(plain, numbers)
    averaged = frozenset(numbers if len(numbers) <= tuning.MOST_DENSE_COLUMNS else ())
    orders = {
        what: rows.seconds.argsort(kind="stable") if oldest_first else rows.sequences.order
        for what, rows in stages.items()
    }
    widened = {
        what: rows[orders[what]].with_context(persistence, [n for n in names[what] if n in averaged], what)
        for what, rows in stages.items()
    }
    in_order = pd.Series(labels).iloc[next(iter(orders.values()))]
    return LearntRows(stages, widened, in_order, orders, persistence, averaged)


def fit_persistence(rows: TimedRows, codes: Indices) -> Persistence | None:
    """By maximum likelihood. None unless that explains the labels better than chance would."""
    sequences = rows.sequences
    follows, ordered = np.isfinite(sequences.gaps) & (sequences.gaps > 0), codes[sequences.order]
    if follows.sum() < tuning.FEWEST_PAIRS:
        return None
    gaps, is_same = sequences.gaps[follows], (ordered == np.roll(ordered, 1))[follows]
    chance, pace = (np.bincount(codes) / len(codes))[ordered][follows], float(np.median(gaps))

    def surprise(log_paces: float) -> float:
        kept = np.exp(-gaps / (pace * np.exp(log_paces)))
        return float(-np.log(kept * is_same + (1 - kept) * chance + 1e-12).sum())

    # Labels in which no id ever changes show only that a stay is about as long as all of them.
    best = minimize_scalar(surprise, bounds=(-3, np.log(len(gaps))), method="bounded")
    if -np.log(chance).sum() - best.fun <= np.log(len(gaps)):
        return None
    return Persistence(pace * float(np.exp(best.x)), pace, np.zeros(0, np.int64))


def calibrated(persistence: Persistence, decoded: Floats, accuracy: float) -> Persistence:
    """Softens the `decoded` probabilities until they are, on average, as sure as the model is right.

    Decoding takes each row for fresh evidence, while neighbouring rows share their errors.
    """

    def excess(sharpness: float) -> float:
        softened = (decoded / decoded.max(axis=1, keepdims=True)).astype(float) ** sharpness
        return float(np.mean(1 / softened.sum(axis=1))) - accuracy

    least = 0.01
    sharpness = 1.0 if excess(1) <= 0 else least if excess(least) >= 0 else brentq(excess, least, 1)
    return replace(persistence, sharpness=float(sharpness))


def _seconds(times: pd.Series, what: str, error: type[FdeslError]) -> Doubles:
    """Numbers are taken for seconds. Text must be ISO 8601, since other spellings are ambiguous."""
    if times.dtype.kind in "iuf":
        return times.to_numpy(float, na_value=np.nan)
    try:
        if times.dtype.kind != "m":
            times = pd.to_datetime(times, utc=True, format="ISO8601") - pd.Timestamp(0, tz="UTC")
    except (ValueError, TypeError) as fault:
        raise error(
            f"The times of {what}, in {times.name!r}, must be timestamps, ISO 8601 text or seconds. "
            "Convert them with pandas.to_datetime."
        ) from fault
    return np.asarray(times.dt.total_seconds().to_numpy(float, na_value=np.nan))
