"""Files with a column for each feature: their cells, and a file of rows to score."""

from collections.abc import Sequence

import polars as pl

from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.ingest.layouts import FEATURE, Layout, LayoutSet, feature_name
from fdesl_tasks.ingest.names import LandedFile
from fdesl_tasks.ingest.quarantine import QuarantineFilter
from fdesl_tasks.ingest.reader import FileReader
from fdesl_tasks.ingest.source import InputFile, quoted
from fdesl_tasks.ingest.values.numbers import NumberReader, is_no_reading
from fdesl_tasks.ingest.values.text import as_text

_LAYOUTS = (Layout("rows", needs={}, may_have={"id": ["id"], "time": ["time"]}),)
_TRUTH_VALUES = {
    spell(word): bit for word, bit in (("true", "1"), ("false", "0")) for spell in (str, str.title, str.upper)
}


def read_features(
    source: InputFile,
    numbers: NumberReader,
    cells: pl.DataFrame,
    quarantine: QuarantineFilter,
    remedy: str = "",
) -> list[pl.Series]:
    """The feature columns as numbers, with null for no reading."""
    marks = source.settings.no_reading
    roles = [role for role in cells.columns if role.startswith(FEATURE)]
    typed = [role for role in roles if cells[role].dtype.is_numeric()]
    values = {role: cells[role].cast(pl.Float64).fill_nan(None) for role in typed}
    faults = {role: values[role].cast(pl.Float32).is_infinite() for role in typed}
    if written := [role for role in roles if role not in values]:
        text = pl.concat([as_text(cells[role]).alias("") for role in written], rechunk=True)
        text = without_marks(text, marks)
        read = numbers.read(text, cells["line"])
        unread = read.is_null() & text.is_not_null()
        for at, role in enumerate(written):
            values[role], faults[role] = (
                column.slice(at * len(cells), len(cells)) for column in (read, unread)
            )
    for role in roles:
        quarantine.reject(faults[role], f"{quoted(role.removeprefix(FEATURE))} is not a number{remedy}", role)
    numeric_marks = (
        pl.Series([str(mark) for mark in marks], dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls()
    )
    if len(numeric_marks):
        marked = numeric_marks.cast(pl.Float32).implode()
        values = {
            role: v.set(v.cast(pl.Float32).is_in(marked).fill_null(False), None) for role, v in values.items()
        }
    return [values[role].alias(role) for role in roles]


def without_marks(text: pl.Series, marks: Sequence[float | str]) -> pl.Series:
    """Turns the marks for no reading into null, and true and false into 1 and 0."""
    words = text.filter(text.cast(pl.Float64, strict=False).fill_nan(None).is_null()).unique().drop_nulls()
    meanings: dict[str, str | None] = dict.fromkeys(words.filter(is_no_reading(words, marks)))
    meanings |= {word: _TRUTH_VALUES[word.strip()] for word in words if word.strip() in _TRUTH_VALUES}
    return text.replace(meanings) if meanings else text


class _WideReader(FileReader):
    def __init__(self, source: InputFile, features: Sequence[str]) -> None:
        super().__init__(source)
        self._features = features
        self.found: dict[str, None] = {}

    def layouts(self) -> LayoutSet:
        return LayoutSet(_LAYOUTS, {}, features=self._find, verbatim=True)

    def _find(self, columns: Sequence[str]) -> dict[int, str]:
        """A column is a feature by its exact name, or else by any spelling of it."""
        exact, present = set(self._features), set(columns)
        loose = {feature_name(name): name for name in self._features if name not in present}
        matches = (column if column in exact else loose.get(feature_name(column)) for column in columns)
        found = {at: name for at, name in enumerate(matches) if name}
        self.found |= dict.fromkeys(found.values())
        return found

    def parse(self, cells: pl.DataFrame, quarantine: QuarantineFilter) -> pl.DataFrame:
        features = read_features(self.source, self.number_reader, cells, quarantine)
        return cells.select(pl.exclude(f"^{FEATURE}.*$")).with_columns(f.cast(pl.Float32) for f in features)


def read_wide(
    file: LandedFile, features: Sequence[str], settings: InputSettings | None = None
) -> pl.DataFrame:
    """Every row in order: `id` and `time` as written, and those of `features` that the file has.

    Nothing is quarantined, since the scores must line up with the rows. A bad cell raises `InputError`.
    """
    source = InputFile(file, settings or InputSettings(kind="table"))
    reader = _WideReader(source, features)
    records, rejected = reader.read()
    if len(rejected):
        line, reason, value = rejected.sort("line").row(0)
        raise source.refusal(f"{reason}: {quoted(value or '')}. Mend the row or remove it.", line)
    if not records:
        raise source.refusal("holds no rows.")
    rows = pl.concat(records, how="diagonal")
    passed = [rows[name] for name in ("id", "time") if name in rows.columns]
    return pl.DataFrame(
        [*passed, *(rows[FEATURE + name].alias(name) for name in features if name in reader.found)]
    )
