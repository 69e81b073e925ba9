"""Asks a person for labels: when to ask, for which rows, and the file that they get."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.common.frozen import Frozen
from fdesl_tasks.common.spreadsheets import to_csv
from fdesl_tasks.common.text import counted
from fdesl_tasks.errors import FdeslError, InputError
from fdesl_tasks.features.lifecycle import Verdict
from fdesl_tasks.features.repairs import repair
from fdesl_tasks.ingest.landing import Listing, fetch
from fdesl_tasks.ingest.names import LandedFile
from fdesl_tasks.kinds import Locating
from fdesl_tasks.labels.files import ROW_KEY, read_labels, row_keys
from fdesl_tasks.labels.rows import label_rows
from fdesl_tasks.labels.stored import asked_rows, labels_of
from fdesl_tasks.model.target import TargetName
from fdesl_tasks.registry.days import read_predictions, sample_rows
from fdesl_tasks.registry.entries import LabelRequest, RequestCause
from fdesl_tasks.registry.ledger import Ledger, read_ledger
from fdesl_tasks.registry.transitions import record_request
from fdesl_tasks.rows.files import write_table
from fdesl_tasks.rows.sparse import KEY
from fdesl_tasks.rows.tables import Rows, as_dense, keys_of, thinned
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream


@dataclass(frozen=True)
class Ranking:
    """What a model says of the rows that could be asked for."""

    best: Callable[[Rows, int, Rows], NDArray[np.intp]]
    """From rows, a number and the rows that have labels, to the positions of that many, best first."""
    disputed: Callable[[Rows], NDArray[np.bool_]]
    """The rows whose prediction depends on a suspect sensor."""


# The rows are chosen among this many of the day's.
_POOL = 50_000
# Where ids repeat, this many times the rows are ranked, so that enough are left once repeats are passed over.
_SPARE = 4


def request_due(stream: Stream, ledger: Ledger, day: date) -> RequestCause | None:
    """Why tonight should ask for labels, if it should. A day asks once, and only while it is the latest."""
    entry = ledger.days[day]
    if not stream.settings.labelling.rows or entry.request or entry.grade or ledger.is_old(day):
        return None
    if entry.accepted is None or entry.verdict == Verdict.REJECTED:
        return None
    attempt = entry.accepted.attempt
    cause: RequestCause | None = None
    is_carried = not stream.kind.turns_over and (attempt is None or attempt.method == "edm")
    if entry.accepted.unscored == "no_survivors":
        cause = "unscored"
    elif entry.scores and entry.scores.unreliable:
        cause = "unreliable"
    elif entry.scores and entry.verdict == Verdict.EVOLVED and is_carried:
        cause = "change"
    has_labels = (
        cause and stream.labels and Listing.of(stream.labels, day).files
    )  # for the next night to read
    return None if has_labels else cause


def publish_request(
    stream: Stream,
    day: date,
    cause: RequestCause,
    count: int,
    rank: Ranking | None = None,
    *,
    predictions: bool = False,
) -> tuple[bytes, int]:
    """Stores the request, and gives its file and its number of rows. Without `rank` they are drawn at random.

    Until an answer lands, asking again gives the same rows. After it, no row is asked for twice.
    """
    store, ledger = stream.store, read_ledger(stream.store)
    if (accepted := ledger.stored().get(day)) is None:
        raise FdeslError(f"{day} has no stored rows. Run `{stream.command_for(day)}` first.")
    entry = ledger.days[day]
    rows = thinned(repair(sample_rows(store, day, accepted.rows, _POOL), accepted.faults))
    own = keys_of(rows).cast({"id": pl.String})
    asked = asked_rows(store, day)
    asked = own.clear() if asked is None else asked
    known = _labelled_keys(stream, ledger, day, own)
    pool = rows.filter(~_among(own, pl.concat([known, asked]) if known.height else known))
    if not pool.height:
        raise FdeslError(f"Every row of {day} has a label, or has been asked for.")
    chosen = _choose(pool, min(count, pool.height), rows.filter(_among(own, known)), rank)

    table = chosen.select("id", label=pl.lit(None, pl.String), seen=_local_time(stream))
    if isinstance(stream.kind, Locating):
        table = table.hstack(stream.kind.location_columns(chosen))
    if predictions and entry.scores and not entry.scores.pruned:
        blocks = (block.cast({"id": pl.String}) for block in read_predictions(store, day, entry.scores))
        scores = pl.concat(block.join(chosen.select(KEY), on=KEY, how="semi") for block in blocks)
        table = table.with_columns(
            chosen.select(KEY).join(scores, on=KEY, how="left", maintain_order="left")["prediction"]
        )
    text = to_csv(table.with_columns(row_keys(chosen).alias(ROW_KEY)))
    data = text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel needs the mark to read UTF-8

    write_table(store, keys.asked(day), pl.concat([asked, chosen.select(KEY)]).unique(maintain_order=True))
    store.put(keys.request(day), data)
    record_request(
        store, day, LabelRequest(rows=chosen.height, cause=entry.request.cause if entry.request else cause)
    )
    return data, chosen.height


def holds_labels(stream: Stream, day: date, file: Path) -> bool:
    """Whether a file is a request that someone has begun to fill in, or another label file."""
    return _labels_in(stream, day, [LandedFile(file.name, file)]) is not None


def _labels_in(stream: Stream, day: date, files: Sequence[LandedFile]) -> pl.DataFrame | None:
    """Whatever they stand for. None if there are none, or the files cannot be read."""
    targets: tuple[TargetName, ...] = "class", "number"
    for target in targets:
        with suppress(InputError):
            if len(table := read_labels(stream.kind, files, day, target).table):
                return table
    return None


def _labelled_keys(stream: Stream, ledger: Ledger, day: date, rows: pl.DataFrame) -> pl.DataFrame:
    """Also by label files that have landed since the last night."""
    found = [rows.select(KEY).clear(), labels_of(stream.store, ledger, day, rows)]
    if stream.labels and (listing := Listing.of(stream.labels, day)).files:
        with fetch(listing) as fetched:  # the next night reports files that cannot be read
            if (landed := _labels_in(stream, day, fetched.files)) is not None:
                found.append(label_rows(rows.select(KEY), landed))
    return pl.concat(table.select(KEY) for table in found if table is not None)


def _among(rows: pl.DataFrame, others: pl.DataFrame) -> NDArray[np.bool_]:
    marked = rows.join(others.unique().with_columns(found=True), on=KEY, how="left", maintain_order="left")
    return marked["found"].is_not_null().to_numpy()


def _choose(pool: Rows, count: int, labelled: Rows, rank: Ranking | None) -> pl.DataFrame:
    """Rows on which a suspect sensor is `disputed` come first, as only they can settle it.

    An id comes more than once only where there are fewer ids than rows to ask for.
    """
    ids = pool.get_column("id").n_unique()
    order = np.random.default_rng(0).permutation(pool.height)
    if rank:
        best = rank.best(pool, min(pool.height, count if ids == pool.height else _SPARE * count), labelled)
        order = np.concatenate([best, order[~np.isin(order, best)]])
        order = order[np.argsort(~rank.disputed(pool)[order], kind="stable")]
    is_repeat = pl.int_range(pl.len()).over("id") >= math.ceil(count / ids)
    ranked = keys_of(pool).with_row_index("row")[order].sort(is_repeat, maintain_order=True)
    return as_dense(pool[ranked["row"].head(count).to_numpy()]).cast({"id": pl.String})


def _local_time(stream: Stream) -> pl.Expr:
    return pl.col("time").dt.convert_time_zone(stream.settings.timezone).dt.to_string("%F %T")


# After so many days with data, the things that a request names have moved on.
_OPEN_DAYS = 7
_WHY: dict[RequestCause, str] = {
    "change": "The features have changed, and no label has checked the model since.",
    "unreliable": "The day's scores are unreliable.",
    "unscored": "No model can read the day.",
    "command": "They were chosen by `fdesl ask`.",
}


class OpenRequest(Frozen):
    day: date
    rows: int
    cause: RequestCause
    file: str
    advice: str
    command: str

    @property
    def headline(self) -> str:
        return f"Labels are wanted for {counted(self.rows, 'row')} of {self.day}."

    @property
    def reasons(self) -> tuple[str, ...]:
        return _WHY[self.cause], f"The request is {self.file}.", self.advice


def open_request(stream: Stream, ledger: Ledger, night: date = date.max) -> OpenRequest | None:
    """The latest request, unless labels for its day or a later one have been taken in."""
    for day in islice((day for day in ledger.accepted() if day <= night), _OPEN_DAYS):
        entry = ledger.days[day]
        if entry.grade and (entry.grade.asked or not entry.request or entry.request.cause != "command"):
            break
        if entry.request:
            return OpenRequest(
                day=day,
                rows=entry.request.rows,
                cause=entry.request.cause,
                file=stream.store.url(keys.request(day)),
                advice=where_to_answer(stream, day),
                command=f"fdesl ask {stream.name} --day {day} --out labels.csv",
            )
    return None


def where_to_answer(stream: Stream, day: date) -> str:
    place = (
        f"in {stream.labels.location.show(day)}"
        if stream.labels
        else "where the setting `labels`, once set, says"
    )
    return f"Fill in the column `label` for as many rows as you can, and put the file {place}"
