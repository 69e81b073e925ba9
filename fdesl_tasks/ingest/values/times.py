"""Times in their many spellings, to UTC."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

import polars as pl
import pyarrow as pa

from fdesl_tasks.ingest.source import InputFile, quoted
from fdesl_tasks.ingest.values.dates import read_date, read_offset, zone_of_name
from fdesl_tasks.ingest.values.numbers import plain, small_numbers
from fdesl_tasks.ingest.values.text import as_text

TIME = pl.Datetime("us", "UTC")
CLOCK = pl.Datetime("us")
TIME_FAULT = "is not in a known spelling (see `time_format`)"

_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]{1,9})?"
_ISO_CLOCK = _ISO + "$"
_ISO_WITH_ZONE = _ISO + "(?:Z|[+-][0-9]{2}:?[0-9]{2})$"
_WRITTEN = (
    r"^(?P<date>.+?)"
    r"(?:(?:t|_|,? +(?:at )?)(?P<hour>\d\d?)[:.](?P<minute>\d\d)"
    r"(?:[:.](?P<second>\d\d)(?:[.,:](?P<fraction>\d+))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<zone>[a-z+-][^ ]*(?: ?[+-][\d:]+| utc)?)?(?P<year> \d{4})?)?$"
)
_COMPACT = (
    r"^(?P<y>(?:19|20)\d\d)-?(?P<m>0[1-9]|1[0-2])-?(?P<d>0[1-9]|[12]\d|3[01])[tT _:-]?(?P<H>[01]\d|2[0-4])"
    r"(?:(?P<M>[0-5]\d)(?:(?P<S>[0-5]\d)(?:\.?(?P<f>\d{3})|\.(?P<g>\d+))?)?)?(?P<z>[zZ]|[+-][\d:]+)?(?:\.0)?$"
)
"""A date and a clock without colons, from `2026030103` on."""
_COMPACT_DATE = r"^(?:19|20)\d\d[01]\d[0-3]\d$"
_NUMBER = r"^\d+(?:[.,]\d+)?(?:e\+?\d+)?$|^\d{1,3}(?:[,. ]\d{3})+(?:[.,]\d+)?$"
_ROUNDED_BY_SPREADSHEET = r"^\d(?:[.,]\d{1,5})?e"
_SERIAL_DAYS = (20_000, 80_000)
_SERIAL_OF_1970 = 25_569
_EPOCH_UNITS = ((1e11, "seconds", 1e6), (1e14, "milliseconds", 1e3), (1e17, "microseconds", 1.0))
_LAST_MICROSECOND = 7.3e15
"""About the year 2200."""


def _moments(utc: pl.Series | None = None, clock: pl.Series | None = None) -> pl.DataFrame:
    """Each time is known either in UTC, or only as a clock on the wall showed it."""
    length = max(len(values) for values in (utc, clock) if values is not None)
    return pl.DataFrame(
        [
            pl.Series(name, dtype=dtype).clear(length) if values is None else values.cast(dtype).alias(name)
            for name, values, dtype in (("utc", utc, TIME), ("clock", clock, CLOCK))
        ]
    )


def _spelled_out(cells: pl.Series) -> pl.Series:
    spelled = cells.str.replace(_COMPACT, "${y}-${m}-${d}T${H}:${M}:${S}.${f}${g}${z}")
    spelled = spelled.str.replace("::", ":00:").str.replace(r":\.", ":00.").str.replace(r"\.(\D|$)", "${1}")
    return spelled.zip_with(cells.str.contains(_COMPACT), cells)


class TimeReader:
    """Reads a file's times. `03/04/2026` is settled by the setting or the file's other dates, or refused."""

    def __init__(self, source: InputFile) -> None:
        self._source = source
        self._orders: set[str] = set()

    def read(self, cells: pl.Series, lines: pl.Series, named: str = "") -> pl.DataFrame:
        """The column `time`, and for times without a zone two more.

        `second_time` is the later meaning of a time that the clocks showed twice,
        and `skipped` marks a time that they never showed. `named` is the zone in the column's name.
        """
        moments = self._parse(cells, lines)
        if moments["clock"].null_count() == len(moments):
            self._source.assumed.setdefault("zone", "given by the times")
            return moments.select(time="utc")
        settings = self._source.settings
        zone = zone_of_name(named, settings.zone) if named else settings.timezone
        if zone is None:
            raise self._source.refusal(
                f"the times are in {quoted(named)}, which may be one of several zones. Set `timezone` to it."
            )
        self._source.assumed["zone"] = (
            f"{named}, from the column's name" if named else f"{zone} (`timezone`), as the times carry none"
        )
        if isinstance(zone, timedelta):
            return moments.select(time=pl.coalesce("utc", (pl.col("clock") - zone).cast(TIME)))
        first, second = (
            pl.col("clock").dt.replace_time_zone(zone, ambiguous=which, non_existent="null").cast(TIME)
            for which in (pl.lit("earliest"), pl.lit("latest"))
        )
        return moments.select(
            time=pl.coalesce("utc", first),
            second_time=pl.when(first != second).then(second),
            skipped=pl.col("clock").is_not_null() & first.is_null(),
        )

    def _parse(self, cells: pl.Series, lines: pl.Series) -> pl.DataFrame:
        if isinstance(cells.dtype, pl.Datetime) or cells.dtype == pl.Date:
            self._source.assumed["times"] = "ISO 8601" if self._source.delimiter else "typed"
            return _moments(cells) if getattr(cells.dtype, "time_zone", None) else _moments(clock=cells)
        cells = as_text(cells)
        if not self._source.settings.time_format and self._are_compact(cells.head(100).str.strip_chars()):
            cells = _spelled_out(cells.str.strip_chars())
        moments = self._usual(cells)
        unread = (moments["utc"].is_null() & moments["clock"].is_null() & cells.is_not_null()).arg_true()
        if len(unread):
            firsts = unread.gather((odd := cells.gather(unread)).arg_unique())
            others = self._unusual(cells.gather(firsts), lines.gather(firsts))
            others = others[odd.replace_strict(cells.gather(firsts), pl.int_range(len(firsts), eager=True))]
            moments = pl.DataFrame([column.scatter(unread, others[column.name]) for column in moments])
        return moments

    def _are_compact(self, sample: pl.Series) -> bool:
        """Ten digits can also be epoch seconds of the 2030s, and are so if that puts them beside the day."""
        alike = sample.filter(sample.str.contains(_COMPACT))
        days = alike.cast(pl.Float64, strict=False) / 86_400
        is_now = (days - ((self._source.day or datetime.now(UTC).date()) - date(1970, 1, 1)).days).abs() < 2
        return len(alike) > 0.9 * sample.count() and not is_now.any()

    def _usual(self, cells: pl.Series) -> pl.DataFrame:
        """The quick way through a column of ISO 8601 or epoch times. It leaves what it cannot read."""
        if pattern := self._source.settings.time_format:
            return self._by_pattern(cells, pattern)
        sample = cells.head(100).drop_nulls()
        if (has_zone := sample.str.contains(_ISO_WITH_ZONE).any()) or sample.str.contains(_ISO_CLOCK).any():
            self._source.assumed["times"] = "ISO 8601"
            is_other = ~cells.str.contains(_ISO_WITH_ZONE if has_zone else _ISO_CLOCK).fill_null(True)
            alike = (cells.set(is_other, None) if is_other.any() else cells).to_arrow()
            with suppress(pa.ArrowInvalid):
                times = pl.Series(alike.cast(pa.timestamp("ns", "UTC" if has_zone else None)))
                return _moments(times) if has_zone else _moments(clock=times)
        elif sample.str.contains(r"^1\d{9}").any():
            with_other_meaning = cells.str.len_bytes().is_in([8, 14]) & ~cells.str.contains(".", literal=True)
            rounded = cells.str.contains("[eE]")
            return self._counted(cells.set((with_other_meaning | rounded).fill_null(False), None))
        return _moments(pl.Series(dtype=TIME).clear(len(cells)))

    def _by_pattern(self, cells: pl.Series, pattern: str) -> pl.DataFrame:
        self._source.assumed["times"] = f"{pattern} (`time_format`)"
        cells, pattern = cells.str.strip_chars(), pattern.replace(".%f", "%.f")
        if re.search("%[HI]", pattern) and "%M" not in pattern:
            cells, pattern = cells.str.replace(r"( \d\d):00$", "${1}") + " 00", pattern + " %M"
        try:
            times = cells.str.to_datetime(pattern, time_unit="us", strict=False)
            if times.has_nulls() and ":" not in pattern:  # digits that were joined to their date
                digits, bare = cells.str.replace_all("[ :]", ""), pattern.replace(" ", "")
                times = times.fill_null(digits.str.to_datetime(bare, time_unit="us", strict=False))
        except pl.exceptions.PolarsError as error:
            raise self._source.refusal(f"cannot use `time_format`: {str(error).splitlines()[0]}") from None
        return _moments(clock=times) if times.dtype == CLOCK else _moments(times)

    def _unusual(self, cells: pl.Series, lines: pl.Series) -> pl.DataFrame:
        text = cells.str.normalize("NFKC").str.strip_chars().str.to_lowercase().str.replace_all("\u2212", "-")
        text = text.zip_with(text.str.contains(r"^\d{10}$"), _spelled_out(text).str.to_lowercase())
        for _ in "minute", "second":  # Zebra's readers write 0:7:2:943
            text = text.str.replace(r":(\d):", ":0${1}:")
        is_number = text.str.contains(_NUMBER) & ~text.str.contains(_COMPACT_DATE)
        numbers = text.set(~is_number | text.str.contains(_ROUNDED_BY_SPREADSHEET), None)
        ungrouped = plain(numbers).str.replace_all(r"^(\d+)\.(\d{3})\.(\d{3})$", "${1}${2}${3}")
        counted = self._counted(ungrouped, small_numbers(ungrouped))
        written = self._written(text.set(is_number, None), lines)
        return counted.select(pl.col(name).fill_null(written[name]) for name in counted.columns)

    def _counted(self, cells: pl.Series, numbers: pl.Series | None = None) -> pl.DataFrame:
        """Epoch times, whose unit shows in their size, and the serial days of spreadsheets."""
        counts = pl.DataFrame(
            {
                "number": cells.cast(pl.Float64, strict=False) if numbers is None else numbers,
                "whole": cells.cast(pl.Int64, strict=False),
            }
        )
        number = pl.col("number")
        is_serial = number.is_between(*_SERIAL_DAYS)
        micros = (pl.col("whole") // 1000).cast(pl.Float64).fill_null(number / 1000)
        for below, _, factor in reversed(_EPOCH_UNITS):
            micros = pl.when(number < below).then(number * factor).otherwise(micros)
        serial_millis = ((number - _SERIAL_OF_1970) * 86_400_000).round()
        if len(sample := counts["number"].drop_nulls()):
            unit = next((unit for below, unit, _ in _EPOCH_UNITS if sample[0] < below), "nanoseconds")
            serial = _SERIAL_DAYS[0] <= sample[0] <= _SERIAL_DAYS[1]
            self._source.assumed.setdefault("times", "spreadsheet days" if serial else f"epoch {unit}")
        return counts.select(
            utc=pl.when(~is_serial & micros.is_between(0, _LAST_MICROSECOND))
            .then(micros.round().cast(pl.Int64, strict=False))
            .cast(TIME),
            clock=pl.when(is_serial).then((serial_millis * 1000).cast(pl.Int64, strict=False)).cast(CLOCK),
        )

    def _written(self, text: pl.Series, lines: pl.Series) -> pl.DataFrame:
        parts = text.str.extract_groups(_WRITTEN).struct.unnest()
        days = self._days(parts["date"] + parts["year"].fill_null(""), lines)
        home = self._source.settings.zone
        zones = {zone: read_offset(zone, home) for zone in parts["zone"].drop_nulls().unique()}
        hour, minute, second = (
            pl.col(part).cast(pl.Int64, strict=False).fill_null(0) for part in ("hour", "minute", "second")
        )
        sound = (
            (hour < pl.when(pl.col("half").is_null()).then(24).otherwise(13)) & (minute < 60) & (second < 61)
        )
        sound |= (hour == 24) & (minute == 0) & (second == 0)
        hour = (hour % 12 + pl.col("half").eq("p") * 12).fill_null(hour)
        micros = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64, strict=False).fill_null(0)
        clock = pl.when(sound).then(
            pl.lit(days).cast(CLOCK)
            + pl.duration(hours=hour, minutes=minute, seconds=second, microseconds=micros)
        )
        offset = pl.col("zone").replace_strict(zones, default=None, return_dtype=pl.Duration("us"))
        return parts.select(
            utc=(clock - offset).cast(TIME),
            clock=pl.when(pl.col("zone").is_null()).then(clock),
        )

    def _order_by_day(self, both: dict[str, tuple[date | None, date | None]]) -> str | None:
        """The order in which every doubtful date lies beside the file's day, and not weeks from it."""
        doubtful = {text: (a, b) for text, (a, b) in both.items() if a and b and a != b}
        for at, order in enumerate(("day-first", "month-first")):
            day = self._source.day
            if day and doubtful and all(abs(dates[at] - day).days <= 1 for dates in doubtful.values()):
                if at or "." not in min(doubtful):
                    self._source.warn(
                        f"{quoted(min(doubtful))} is read {order}, to fit {day}; set `date_order`"
                    )
                return order
        return None

    def _days(self, written: pl.Series, lines: pl.Series) -> pl.Series:
        both = {text: read_date(text) for text in written.drop_nulls().unique(maintain_order=True)}
        is_doubtful = any(a and b and a != b for a, b in both.values())
        if is_doubtful and not self._source.settings.date_order and (len(both) > 1 or self._orders):
            self._source.weigh_whole_file()
        self._orders |= {"day-first" if a else "month-first" for a, b in both.values() if bool(a) != bool(b)}
        order = self._source.settings.date_order or (min(self._orders) if len(self._orders) == 1 else None)
        if not order and not self._orders:
            order = self._order_by_day(both)
        days = {}
        for text, (day_first, month_first) in both.items():
            if not order and day_first and month_first and day_first != month_first:
                if self._orders or "." not in text:
                    raise self._source.refusal(
                        f"the date {quoted(text)} may start with the day or with the month. "
                        "Set `date_order` to day-first or month-first.",
                        lines[written.index_of(text) or 0],
                    )
                self._source.assumed["date order"] = "day-first"
            elif order and day_first != month_first:
                self._source.assumed["date order"] = order
            days[text] = month_first if order == "month-first" or not (order or day_first) else day_first
            if days[text]:
                self._source.assumed.setdefault("times", f"written, with dates like {text}")
        return written.replace_strict(days, default=None, return_dtype=pl.Date)
