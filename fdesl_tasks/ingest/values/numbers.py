"""Numbers in the spellings of people and spreadsheets."""

from collections.abc import Sequence

import polars as pl

from fdesl_tasks.ingest.source import InputFile, quoted
from fdesl_tasks.ingest.values.text import as_text

_EXPONENT = r"(?:[eE][+-]?\d+)?$"
_WITH_POINT = (
    r"^[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:,\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.\d*)?|\.\d+)" + _EXPONENT
)
_WITH_COMMA = r"^[+-]?(?:(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d*)?|,\d+)" + _EXPONENT
_FLOAT32_MAX = 3.4028235e38
NO_READING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "\\n", "-", "?")


def plain(cells: pl.Series) -> pl.Series:
    """One minus sign, in front, ASCII digits, and no spaces or apostrophes between thousands."""
    return (
        cells.str.replace_all("[\u00b2\u00b3\u00b9\u2070-\u209f]", "^")  # or 10² would become 102
        .str.normalize("NFKC")
        .str.strip_chars()
        .str.replace("[\u2212\u2013]", "-")
        .str.replace("^'?([-+]) *", "${1}")  # the apostrophe is a guard against formulas
        .str.replace(r"^\(([\d.,' ]+)\)$", "-${1}")
        .str.replace(r"^([\d.,' ]+)-$", "-${1}")
        .str.replace_all("[ '\u2019](\\d{3})\\b", "${1}")
    )


def _both_ways(spelled: pl.Series) -> pl.DataFrame:
    """Each cell's value if the decimal mark is a point, and if it is a comma."""
    cell = pl.first()
    with_point = cell.str.replace_all(",", "", literal=True)
    with_comma = cell.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    return (
        plain(spelled)
        .to_frame()
        .select(
            point=pl.when(cell.str.contains(_WITH_POINT)).then(with_point.cast(pl.Float64, strict=False)),
            comma=pl.when(cell.str.contains(_WITH_COMMA)).then(with_comma.cast(pl.Float64, strict=False)),
        )
    )


def _finite(values: pl.Series) -> pl.Series:
    usable = values.abs() <= _FLOAT32_MAX
    return values if usable.all() else values.set(~usable.fill_null(False), None)


def _read(cells: pl.Series, choose: pl.Expr) -> pl.Series:
    """For columns where a number's size leaves no doubt about its marks."""
    if cells.dtype.is_numeric():
        return _finite(cells.cast(pl.Float64))
    spelled = as_text(cells)
    distinct = spelled.unique().drop_nulls()
    values = _finite(_both_ways(distinct).select(choose).to_series())
    return spelled.replace_strict(distinct, values, default=None, return_dtype=pl.Float64)


def _nearly_always_plain(cells: pl.Series, choose: pl.Expr) -> pl.Series:
    values = (cells if cells.dtype.is_numeric() else as_text(cells)).cast(pl.Float64, strict=False)
    return _finite(values) if values.null_count() == cells.null_count() else _read(cells, choose)


def small_numbers(cells: pl.Series) -> pl.Series:
    """Signal strengths and ratings, in which `4,125` is no thousands."""
    point, comma = pl.col("point"), pl.col("comma")
    return _nearly_always_plain(
        cells, pl.when(comma.abs() < point.abs()).then(comma).otherwise(point.fill_null(comma))
    )


def large_numbers(cells: pl.Series) -> pl.Series:
    """Counts and hundredths, in which `1.204` is no fraction."""
    point, comma = pl.col("point"), pl.col("comma")
    return _read(cells, pl.when(comma.abs() > point.abs()).then(comma).otherwise(point.fill_null(comma)))


def is_no_reading(cells: pl.Series, marks: Sequence[float | str]) -> pl.Series:
    words = [*NO_READING, *(mark.strip().lower() for mark in marks if isinstance(mark, str))]
    return as_text(cells).str.strip_chars().str.to_lowercase().is_in(words).fill_null(True)


class NumberReader:
    """Numbers of any size. `1,234` is settled by the setting or by the file's other numbers, or refused."""

    def __init__(self, source: InputFile) -> None:
        self._source = source
        self._marks_seen: set[str] = set()
        self._taken_as_point: tuple[str, int] | None = None

    def read(self, cells: pl.Series, lines: pl.Series) -> pl.Series:
        """Reads text cells: one or more columns end to end, each as long as `lines`."""
        setting = self._source.settings.decimal
        if self._source.is_bundle and not setting and self._leaves_doubt(cells):
            self._source.weigh_whole_file()
        values = cells.cast(pl.Float64, strict=False)
        if values.null_count() == cells.null_count() and "comma" not in {setting, *self._marks_seen}:
            if not self._marks_seen and cells.str.contains(r"\.(?:\d\d?|\d{4,})$").any():
                self._marks_seen.add("point")
            if setting or self._marks_seen or not cells.str.contains(".", literal=True).any():
                self._source.assumed["decimal mark"] = "point"
                return _finite(values)

        distinct = cells.unique(maintain_order=True).drop_nulls()
        ways = _both_ways(distinct)
        if self._source.has_typed_numbers:
            ways = ways.with_columns(comma=pl.coalesce(distinct.cast(pl.Float64, strict=False), "comma"))
        if setting:
            chosen = ways[setting]
        else:
            self._note_marks(ways)
            doubtful = distinct.filter(ways["point"] != ways["comma"])
            mark = self._settle(doubtful, cells, lines) if len(doubtful) else "point"
            chosen = ways.select(pl.coalesce(mark, "point", "comma")).to_series()
        self._source.assumed["decimal mark"] = setting or " and ".join(sorted(self._marks_seen)) or "point"
        return cells.replace_strict(distinct, _finite(chosen), default=None, return_dtype=pl.Float64)

    def _leaves_doubt(self, cells: pl.Series) -> bool:
        """Whether some cell's value could turn on which others share its file."""
        has_commas = self._source.delimiter == ";" or "comma" in self._marks_seen
        if not has_commas and not cells.str.contains(",", literal=True).any():
            return False
        return bool(plain(cells.unique()).str.contains(r"[.,]\d{3}(\D|$)").any())

    def _note_marks(self, ways: pl.DataFrame) -> None:
        for mark, other in (("point", "comma"), ("comma", "point")):
            if (ways[mark].is_not_null() & ways[other].is_null()).any():
                self._marks_seen.add(mark)
        if self._taken_as_point and "comma" in self._marks_seen:
            raise self._doubt(*self._taken_as_point)

    def _settle(self, doubtful: pl.Series, cells: pl.Series, lines: pl.Series) -> str:
        if len(self._marks_seen) == 1:
            return next(iter(self._marks_seen))
        with_comma = doubtful.filter(doubtful.str.contains(","))
        example = (with_comma if len(with_comma) else doubtful)[0]
        line = lines[(cells.index_of(example) or 0) % len(lines)]
        # Semicolons are how spreadsheets save in the places where 1.234 is over a thousand.
        if self._marks_seen or len(with_comma) or self._source.delimiter == ";":
            raise self._doubt(example, line)
        self._taken_as_point = self._taken_as_point or (example, line)
        return "point"

    def _doubt(self, example: str, line: int) -> Exception:
        return self._source.refusal(
            f"the mark in {quoted(example)} may stand for decimals or for thousands. "
            "Set `decimal` to point or comma.",
            line,
        )
