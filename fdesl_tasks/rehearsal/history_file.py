"""One file of labelled history, as users save it, to a clean table in time order."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from fdesl_tasks.common.text import abbreviate, counted, printable
from fdesl_tasks.config.inputs import InputColumns, InputSettings
from fdesl_tasks.config.stream import Validation
from fdesl_tasks.errors import InputError
from fdesl_tasks.ingest.layouts import FEATURE, folded, unit_of
from fdesl_tasks.ingest.names import LandedFile
from fdesl_tasks.ingest.source import MAX_CLASSES, InputFile, quoted
from fdesl_tasks.ingest.values.numbers import NumberReader, is_no_reading
from fdesl_tasks.ingest.values.text import without_placeholders
from fdesl_tasks.kinds.table.labelled import WORDS, LabelledTableReader
from fdesl_tasks.kinds.table.worded import without_units
from fdesl_tasks.labels.files import one_spelling
from fdesl_tasks.labels.numbers import without_marks
from fdesl_tasks.labels.targets import target_of
from fdesl_tasks.rows.sparse import KEY
from fdesl_tasks.rows.tables import feature_names

_MOST_WORDS = 50
"""A column with more different words holds names or free text."""
_ROWS_A_WORD = 5


@dataclass(frozen=True)
class HistoryFile:
    table: pl.DataFrame
    """`id`, `time` and a column for each feature. Without dates in the file, `time` is null."""
    labels: pl.Series
    """One for each row, or null."""
    written: dict[str, str]
    """How the file spells each of the table's columns."""
    settings: InputSettings
    """Those under which a stream reads more files like this one."""
    notes: tuple[str, ...]
    unit: str = ""

    @property
    def features(self) -> list[str]:
        return feature_names(self.table)

    @property
    def categories(self) -> list[str]:
        return [name for name in self.features if self.table.schema[name] == pl.String]


def read_history(
    file: Path, label: str, settings: InputSettings, categories: Sequence[str] = ()
) -> HistoryFile:
    """Columns of words are found by themselves. `categories` names those that look like numbers."""
    if not file.is_file():
        raise InputError(printable(f"{file}: there is no such file."))
    source = InputFile(LandedFile(file.name, file), settings)
    reader = LabelledTableReader(source, label, categories)
    records = _accepted(source, *reader.read())
    _check_names(source, reader.header, [*categories, *settings.ignore_columns])
    records = records.with_columns(pl.col("id").cast(pl.String), label=_labels(source, records))
    if "feature" in records.columns:
        records = _widened(source, records)
    features, unused = _features(source, reader, records)
    records = _identified(source, _in_order(source, records), [*features.values()])

    table = pl.DataFrame([*records[KEY], *(records[role].alias(name) for name, role in features.items())])
    has_time = table["time"].is_not_null().any()
    own = {role: source.columns[role] for role in KEY[: 1 + has_time] if role in source.columns}
    ignored = (*settings.ignore_columns, source.columns["label"], *unused)
    columns = InputColumns(**{role: name for role, name in own.items() if folded(name) != role})
    return HistoryFile(
        table,
        records["label"],
        {name: reader.written(name) for name in features} | {role: own.get(role, role) for role in KEY},
        settings.model_copy(update={"columns": columns, "ignore_columns": ignored}),
        tuple(source.warnings),
        unit_of(source, "label"),
    )


def _accepted(source: InputFile, chunks: list[pl.DataFrame], rejected: pl.DataFrame) -> pl.DataFrame:
    """A few bad rows are left out, as on any night."""
    records = pl.concat(chunks, how="diagonal") if chunks else pl.DataFrame()
    if len(rejected):
        commonest = rejected.filter(reason=rejected["reason"].mode().sort()[0])
        line, reason, value = commonest.sort("line").row(0)
        fault = f"line {line}: {reason}" + (f": {quoted(value)}" if value else "")
        if len(rejected) > Validation().max_quarantined_share * (read := len(rejected) + len(records)):
            raise source.refusal(
                f"{len(rejected):,} of {counted(read, 'row')} cannot be read, such as {fault}."
            )
        source.warn(f"{counted(len(rejected), 'row')} cannot be read and will not be used, such as {fault}")
    if records.is_empty():
        raise source.refusal("holds no rows.")
    return records


def _check_names(source: InputFile, header: Sequence[str], named: Sequence[str]) -> None:
    for role, name in source.settings.columns.model_dump(exclude_none=True).items():
        if not folded(source.columns.get(role, "")).startswith(folded(name)):
            named = [*named, name]
    if unknown := [name for name in named if folded(name) not in set(map(folded, header))]:
        raise source.refusal(
            f"found no column {quoted(unknown[0])} among {abbreviate([*map(quoted, header)], 12)}."
        )


def _labels(source: InputFile, records: pl.DataFrame) -> pl.Series:
    written = records["label"].set(is_no_reading(records["label"], source.settings.no_reading), None)
    try:
        target = source.settings.target or target_of(written.drop_nulls())
    except InputError as error:
        raise source.refusal(str(error)) from error
    return (
        _classes(source, records["label"])
        if target == "class"
        else _numbers(source, written, records["line"])
    )


def _numbers(source: InputFile, written: pl.Series, lines: pl.Series) -> pl.Series:
    written = without_units(source, written, lines, lambda: pl.Series([source.columns["label"]] * len(lines)))
    name, numbers = quoted(source.columns["label"]), NumberReader(source).read(written, lines)
    words = [quoted(word) for word in written.filter(numbers.is_null()).drop_nulls().unique().sort()]
    if (labels := without_marks(source, numbers)).drop_nulls().n_unique() < 2:
        raise source.refusal(
            f"{name} must hold numbers that vary{f', and not {abbreviate(words)}' * bool(words)}."
        )
    if labels.null_count():
        taken = f", taking {abbreviate(words)} for none" if words else ""
        source.warn(f"found no label in {counted(labels.null_count(), 'row')}{taken}")
    return labels


def _classes(source: InputFile, written: pl.Series) -> pl.Series:
    """`none` may well be a class. The other marks for a missing value are taken to be just that."""
    is_missing = is_no_reading(written, ()) & (written.str.to_lowercase() != "none").fill_null(True)
    labels = without_placeholders(written.set(is_missing, None))
    name, known = quoted(source.columns["label"]), one_spelling(labels.drop_nulls())
    if (classes := known.n_unique()) < 2:
        raise source.refusal(f"{name} must hold two classes or more, and has {classes}.")
    if classes > min(MAX_CLASSES, max(len(known) // 2, 2)):
        raise source.refusal(
            f"{name} holds {classes:,} different values in {counted(len(known), 'row')}, so it is no "
            "column of classes. If it is a quantity, set `target` to number."
        )
    if labels.null_count():
        marks = [quoted(mark) for mark in written.filter(labels.is_null()).drop_nulls().unique().sort()]
        taken = f", taking {abbreviate(marks)} for none" if marks else ""
        source.warn(f"found no label in {counted(labels.null_count(), 'row')}{taken}")
    spellings = known.unique().sort()
    if len(alike := spellings.filter(spellings.str.to_lowercase().is_duplicated())):
        source.warn(f"the labels {abbreviate([*map(quoted, alike)])} look alike, but are separate classes")
    return labels.scatter(labels.is_not_null().arg_true(), known)


def _widened(source: InputFile, records: pl.DataFrame) -> pl.DataFrame:
    """From one reading to a line. The lines of a row share its id and its time."""
    key = [name for name in ("id", "time", "step") if name in records.columns]
    if all(records[name].null_count() for name in key):
        raise source.refusal("has one reading to a line, but no id or time to say which belong together.")
    label = pl.col("label").drop_nulls()
    rows = records.group_by(key).agg(
        pl.col("line").min(), label=pl.when(label.n_unique() == 1).then(label.first())
    )
    source.check_table(len(rows), records["feature"].n_unique(), len(records))
    readings = records.with_columns(feature=FEATURE + pl.col("feature").cast(pl.String)).pivot(
        "feature", index=key, values="value", aggregate_function="mean"
    )
    return rows.join(readings, key, nulls_equal=True).sort("line")


def _features(
    source: InputFile, reader: LabelledTableReader, records: pl.DataFrame
) -> tuple[dict[str, str], list[str]]:
    """Each feature's column in the records, and the file's columns that are no features."""
    features, unused = dict[str, str](), []
    for role in records.columns:
        name = role.partition(":")[2]
        if (
            not name
            or not records[role].count()
            or (role.startswith(WORDS) and FEATURE + name in features.values())
        ):
            continue
        if fault := _unfit(records[role], records["label"]):
            source.warn(f"the column {quoted(reader.written(name))} {fault} and is left out")
            unused.append(reader.written(name))
        else:
            features[name] = role
    if not features:
        raise source.refusal("has no column of readings beside its labels.")
    return features, unused


def _unfit(column: pl.Series, labels: pl.Series) -> str | None:
    different = column.drop_nulls().n_unique()
    if column.dtype == pl.String and different > min(_MOST_WORDS, max(len(column) // _ROWS_A_WORD, 2)):
        return f"holds {different:,} different words"
    if column.dtype != pl.String and different == len(column) > 2 and (column.sort().diff()[1:] == 1).all():
        return "only counts the rows"
    if different != labels.drop_nulls().n_unique():
        return None
    pairs = pl.DataFrame([column, labels]).drop_nulls()
    if labels.dtype.is_float():  # where all values differ, any column would pair with them
        return (
            "repeats the label" if column.dtype != pl.String and (pairs[:, 0] == pairs[:, 1]).all() else None
        )
    return "repeats the label" if len(pairs) == labels.count() and pairs.n_unique() == different else None


def _in_order(source: InputFile, records: pl.DataFrame) -> pl.DataFrame:
    if "step" in records.columns:
        source.warn(f"{quoted(source.columns['time'])} holds no dates, and only gives the order of the rows")
        return records.sort("step", "id", "line")
    if records["time"].is_not_null().any():
        return records.sort("time", "id", "line")
    labels = records["label"].drop_nulls()
    is_sorted = labels.is_sorted() or labels.is_sorted(descending=True)
    if is_sorted if labels.dtype.is_float() else len(labels.rle()) == labels.n_unique():
        source.warn("has no times and is sorted by label, so its rows are shuffled")
        return records.sample(fraction=1, shuffle=True, seed=0)
    source.warn("has no times, so its rows are taken to be in time order (see `columns.time`)")
    return records


def _identified(source: InputFile, records: pl.DataFrame, features: Sequence[str]) -> pl.DataFrame:
    """Gives every row an id and a time that no other has, as a stream's rows must."""
    has_id, has_time = (records[name].is_not_null().any() for name in KEY)
    if has_id and has_time:
        content = pl.DataFrame([records[name] for name in (*KEY, "label", *features)])
        if repeats := len(records) - len(
            kept := records.filter(content.select(pl.struct(pl.all()).is_first_distinct()).to_series())
        ):
            source.warn(f"left out {counted(repeats, 'row')} that repeated an earlier one")
        records = kept
    if has_id and not records[KEY].is_duplicated().any():
        return records
    number = pl.int_range(1, pl.len() + 1).cast(pl.String).str.zfill(len(str(len(records))))
    if has_id:
        source.warn("has rows with the same id and time, so each id is followed by its row's number")
    return records.with_columns(id=pl.col("id") + "/" + number if has_id else "row-" + number)
