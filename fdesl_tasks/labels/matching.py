"""Fits a day's labels to what the stream already has: its rows, and the names of its classes."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from datetime import date

import polars as pl

from fdesl_tasks.common.text import abbreviate, counted, printable
from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.source import quoted
from fdesl_tasks.labels.files import INSTANT, matching_ids, one_spelling
from fdesl_tasks.labels.numbers import averaged
from fdesl_tasks.labels.rows import label_rows
from fdesl_tasks.labels.stored import copies_for, labels_for
from fdesl_tasks.registry.days import read_blocks, read_ids, read_profile
from fdesl_tasks.registry.entries import LabelCheck, StoredRows
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.rows.files import read_table
from fdesl_tasks.rows.tables import keys_of
from fdesl_tasks.storage import keys
from fdesl_tasks.storage.records import fingerprint
from fdesl_tasks.stream import Stream

_DAYS_OF_SPELLINGS = 5
_PRECISIONS = ("1m", "1s", "1ms")
"""What spreadsheets and other tools cut a time to."""
_IS_FOR_ONE_ROW = (pl.col("end") - pl.col("start") == INSTANT).fill_null(False)


def fitted(stream: Stream, ledger: Ledger, day: date, labels: pl.DataFrame) -> pl.DataFrame:
    """Raises `InputError` if the labels are for that day's rows and name none of them."""
    is_number = labels["label"].dtype.is_float()
    if not is_number and labels["label"].str.contains(r"(?i)^(-?\d|true$|false$)").any():
        labels = labels.with_columns(one_spelling(labels["label"], known_classes(stream, ledger)))
    for covered, rows in _stored_rows(stream, ledger, day, labels).items():
        ids = read_ids(stream.store, covered, rows)
        is_own = pl.lit(covered == day) | _is_within(stream, covered).fill_null(False)
        spelled = pl.when(is_own).then(matching_ids(labels["id"], ids)).otherwise("id")
        labels = (_at_nearest_rows if is_number else _at_rows)(
            stream, covered, rows, labels.with_columns(id=spelled)
        )
        is_for_the_day = (
            covered == day and labels.select(_is_within(stream, day).fill_null(True).all()).item()
        )
        if is_for_the_day and len(ids) and not labels["id"].is_in(ids.implode()).any():
            raise InputError(
                printable(
                    f"No label matches a row of {day}: the labels have ids such as "
                    f"{quoted(labels['id'][0])}, and the rows such as {quoted(ids[0])}. "
                    "Check the day of their folder, `columns.id` and `label_columns.id`."
                )
            )
    return labels


def known_classes(stream: Stream, ledger: Ledger, before: date = date.max) -> Iterator[str]:
    """As the latest labels spell them."""
    copies = [
        keys.LabelCopy(day, known.copy_id)
        for day, known in sorted(ledger.labels.items())
        if known.copy_id and known.unit is None and day < before
    ]
    earlier = (read_table(stream.store, copy.table)["label"] for copy in copies[-_DAYS_OF_SPELLINGS:])
    yield from dict.fromkeys(name for column in earlier for name in column.unique().sort())


def _at_nearest_rows(stream: Stream, day: date, rows: StoredRows, labels: pl.DataFrame) -> pl.DataFrame:
    """A reference instrument has its own pace. Each reading goes to the row within half of the rows' pace.

    A row that gets several has their mean.
    """
    is_timed = _IS_FOR_ONE_ROW & _is_within(stream, day)
    timed = labels.filter(is_timed).select("id", "start").unique().sort("start")
    if timed.is_empty():
        return labels
    own = pl.concat(block.join(timed, "id", "semi") for block in _keys(stream, day, rows)).sort("time")
    own = own.with_columns(reach=pl.col("time").diff().median().over("id") / 2)
    nearest = timed.join_asof(
        own, left_on="start", right_on="time", by="id", strategy="nearest", check_sortedness=False
    )
    moves = nearest.filter(((pl.col("time") - pl.col("start")).abs() <= pl.col("reach")).fill_null(True))
    moved = pl.when(is_timed).then("time")
    labels = labels.join(moves.drop("reach"), ["id", "start"], "left", maintain_order="left").with_columns(
        start=moved.fill_null(pl.col("start")),
        end=(moved + INSTANT).fill_null(pl.col("end")),
        read_at=pl.when(is_timed).then("start"),
    )
    return averaged(labels, "read_at").drop("time", "read_at").unique(maintain_order=True)


def _at_rows(stream: Stream, day: date, rows: StoredRows, labels: pl.DataFrame) -> pl.DataFrame:
    """Moves the labels whose time is not quite that of their row.

    Times that were all cut short find their id's only row in that minute or second. Rows that came without a
    time all have the day's start, and hold the whole day.
    """
    is_timed = _IS_FOR_ONE_ROW & _is_within(stream, day)
    timed = labels.filter(is_timed).select("id", "start").unique()
    if timed.is_empty():
        return labels
    times, start = timed["start"], stream.settings.day_span(day)[0]
    unit = next((unit for unit in _PRECISIONS if times.dt.truncate(unit).equals(times)), "1us")
    near, has_times = [], False
    for block in _keys(stream, day, rows):
        has_times |= (block["time"] != start).any()
        near.append(block.with_columns(start=pl.col("time").dt.truncate(unit)).join(timed, ["id", "start"]))
    moves = pl.concat(near).unique(["id", "start"], keep="none")
    moves = moves if has_times else timed.with_columns(time=pl.lit(start, times.dtype))
    moved = pl.when(is_timed).then("time")
    return (
        labels.join(moves, ["id", "start"], "left", maintain_order="left")
        .with_columns(start=moved.fill_null(pl.col("start")), end=(moved + INSTANT).fill_null(pl.col("end")))
        .drop("time")
    )


def check_labels(stream: Stream, ledger: Ledger, day: date, labels: pl.DataFrame, night: date) -> LabelCheck:
    """Finds the labels of a day's files that reach no row, and says why. Tonight's rows may yet come."""
    zone, left = stream.settings.timezone, _without_rows(stream, ledger, day, labels)
    first, last = (
        bound.dt.convert_time_zone(zone).dt.date().fill_null(day)
        for bound in (pl.col("start"), pl.col("end") - INSTANT)
    )
    left = left.with_columns(day=first).filter((first > night) | (last < night))
    is_pruned = pl.col("day").is_in([past for past, entry in ledger.days.items() if entry.pruned])
    pruned, unmatched = left.filter(is_pruned), left.filter(~is_pruned)
    unused, routine = list[str](), list[str]()
    if len(pruned):
        days = pruned["day"].unique().sort()
        unused.append(
            f"Labels of {day}: {counted(len(pruned), 'line')} not used, as the rows of "
            f"{abbreviate(list(map(str, days)))} were pruned. If the landed files are still there, "
            f"`{stream.command_for(days[0])}` makes the rows again, and the next night uses the labels."
        )
    if len(unmatched):
        # Such kinds give no row to a thing that was not seen, while a list of labels still has it.
        may_be_unseen = stream.kind.silence_is_a_reading or stream.kind.turns_over
        is_routine = (
            may_be_unseen and len(left) < len(labels) and unmatched.filter(_IS_FOR_ONE_ROW).is_empty()
        )
        # A reference instrument also logs while a thing does not.
        is_routine |= labels["label"].dtype.is_float() and 2 * len(left) <= len(labels)
        (routine if is_routine else unused).append(_describe_unmatched(stream, ledger, day, unmatched))
    routine += _contradictions(stream, ledger, day, labels)
    stamp = rows_stamp(ledger, covered_days(stream, day, labels))
    return LabelCheck(night=night, rows=stamp, warnings=(*unused, *routine), unused=tuple(unused))


def times_fit_rows(stream: Stream, ledger: Ledger, day: date, labels: pl.DataFrame) -> bool:
    """Whether most of the labels that are for one row find it."""
    timed = labels.filter(_IS_FOR_ONE_ROW)
    return 2 * len(_without_rows(stream, ledger, day, timed)) < len(timed)


def check_not_features(stream: Stream, ledger: Ledger, day: date, class_columns: Iterable[str]) -> None:
    """A model that is given its labels as a feature looks perfect, until the rows come without them."""
    if entry := ledger.stored().get(day):
        features = read_profile(stream.store, day, entry.rows).features
        for name in sorted(class_columns):
            if stream.kind.feature_name(name) in features:
                raise InputError(
                    printable(
                        f"Their column {quoted(name)} is a feature of the input files too. List it in "
                        f"`ignore_columns` and run `fdesl rebuild {stream.name}`. If it means something "
                        "else there, call it `label` in the label files."
                    )
                )


def _without_rows(stream: Stream, ledger: Ledger, day: date, labels: pl.DataFrame) -> pl.DataFrame:
    for covered, rows in _stored_rows(stream, ledger, day, labels).items():
        for block in _keys(stream, covered, rows) if len(labels) else ():
            labels = labels.filter(~_reach(labels, block, is_own_day=covered == day))
    return labels


def _contradictions(stream: Stream, ledger: Ledger, day: date, labels: pl.DataFrame) -> Iterator[str]:
    """Tells of the rows that lose their label, since the files of another day give them another one."""
    others = ledger.replace(labels={own: found for own, found in ledger.labels.items() if own != day})
    intervals = labels.drop_nulls("start")
    for covered, rows in _stored_rows(stream, ledger, day, intervals).items():
        if (
            theirs := labels_for(stream.store, others, covered, numbers=labels["label"].dtype.is_float())
        ) is not None:
            both = pl.concat([intervals, theirs])
            labelled = (label_rows(block, intervals) for block in _keys(stream, covered, rows))
            if lost := sum(len(own) - len(label_rows(own, both)) for own in labelled):
                folders = abbreviate([str(copy.day) for copy in copies_for(others, covered)])
                yield (
                    f"Labels of {day}: they disagree with those of {folders} on {counted(lost, 'row')} "
                    f"of {covered}, where neither counts."
                )


def _describe_unmatched(stream: Stream, ledger: Ledger, day: date, unmatched: pl.DataFrame) -> str:
    one = unmatched.row(0, named=True)
    example, remedy = quoted(one["id"]), "Check the ids and the day of their folder."
    if one["start"]:
        example += f" at {one['start'].astimezone(stream.settings.zone).isoformat(' ')}"
        remedy = "Check the ids, the times and their zone."
        if one["end"] - one["start"] == INSTANT:
            remedy += " If the times only say when the labels were made, set `label_columns: {time: false}`."
    if one["day"] not in ledger.accepted():
        remedy = f"{one['day']} has no rows. Its labels count once it has."
    return printable(
        f"Labels of {day}: no row matches {counted(len(unmatched), 'line')}, such as {example}. {remedy}"
    )


def _reach(labels: pl.DataFrame, rows: pl.DataFrame, *, is_own_day: bool) -> pl.Series:
    """For each label, whether it covers any of the rows. Only an interval reaches beyond its file's day."""
    intervals = labels.with_row_index().drop_nulls("start").sort("start")
    following = intervals.join_asof(
        rows.sort("time"),
        left_on="start",
        right_on="time",
        by="id",
        strategy="forward",
        check_sortedness=False,
    )
    reached = labels["start"].is_null() & labels["id"].is_in(rows["id"].unique().implode()) & is_own_day
    return reached.scatter(following.filter(pl.col("time") < pl.col("end"))["index"].sort(), values=True)


def covered_days(stream: Stream, day: date, labels: pl.DataFrame) -> tuple[date, date]:
    intervals = labels.drop_nulls(["start", "end"])
    local = pl.concat([intervals["start"], intervals["end"]]).dt.convert_time_zone(stream.settings.timezone)
    days = [day, *local.dt.date().unique()]
    return min(days), max(days)


def rows_stamp(ledger: Ledger, covers: tuple[date, date]) -> str:
    """Changes when a day between these gets rows, or other rows. Pruning leaves it as it is."""
    days = list(ledger.days)
    within = days[bisect_left(days, covers[0]) : bisect_right(days, covers[1])]
    return fingerprint([found.rows.run for day in reversed(within) if (found := ledger.days[day].accepted)])


def _stored_rows(stream: Stream, ledger: Ledger, day: date, labels: pl.DataFrame) -> dict[date, StoredRows]:
    first, last = covered_days(stream, day, labels)
    stored = ledger.stored().items() if len(labels) else ()
    return {covered: found.rows for covered, found in stored if first <= covered <= last}


def _keys(stream: Stream, day: date, rows: StoredRows) -> Iterator[pl.DataFrame]:
    return (keys_of(block).cast({"id": pl.String}) for block in read_blocks(stream.store, day, rows, []))


def _is_within(stream: Stream, day: date) -> pl.Expr:
    start, end = stream.settings.day_span(day)
    return (pl.col("start") >= start) & (pl.col("end") <= end)
