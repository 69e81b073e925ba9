"""Makes a model's rows from files as they land, by the recipe in its metadata."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, datetime, timedelta
from typing import Any

import polars as pl

from fdesl_tasks.common import progress
from fdesl_tasks.common.text import counted, printable
from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.config.stream import Validation
from fdesl_tasks.errors import InputError
from fdesl_tasks.features.faults import SensorFault, column_of
from fdesl_tasks.features.maintenance import of_recipe
from fdesl_tasks.features.repairs import apply_aliases, repair
from fdesl_tasks.ingest.batch import ReadSummary
from fdesl_tasks.ingest.names import LandedFile, is_data_file
from fdesl_tasks.ingest.source import quoted
from fdesl_tasks.kinds import kind_of
from fdesl_tasks.kinds.reading import make_rows, read_records
from fdesl_tasks.model.routing import Router
from fdesl_tasks.rows.tables import Rows
from fdesl_tasks.scoring.locations import DatedFile

_NO_DAY = date(1900, 1, 1)
_ANY_TIME = 100 * 525_600
"""Minutes of spill. A night sets rows of another day aside, and here they are that day's."""


class RawRows:
    """Gives the rows a part at a time. Once all are taken, `notes` says what the user should know."""

    def __init__(
        self,
        files: Sequence[DatedFile],
        recipe: Mapping[str, Any],
        settings: InputSettings,
        day: date | None,
        device: str,
    ) -> None:
        self._files, self._settings, self._day = files, settings, day
        self._kind = kind_of(settings)
        self._kind.device = device
        self._vocabulary = self._kind.vocabulary_of(recipe)
        self.notes: list[str] = []
        self.no_time = settings.day_span(_NO_DAY)[0]
        """What the rows of a file have for a time if it has neither times nor a day."""

    def __iter__(self) -> Iterator[Rows]:
        kind = self._kind
        for day, observations, history in self._with_history() if kind.history_days else self._alone():
            yield make_rows(kind, observations, day, history, self._vocabulary)[0]

    def _alone(self) -> Iterator[tuple[date, pl.DataFrame, list[pl.DataFrame]]]:
        return ((day, part, []) for day, part in self._observations() if self._day in (None, day))

    def _with_history(self) -> Iterator[tuple[date, pl.DataFrame, list[pl.DataFrame]]]:
        parts: dict[date, list[pl.DataFrame]] = defaultdict(list)
        for day, part in self._observations():
            parts[day].append(part)
        needed = timedelta(days=self._kind.history_days)
        days = sorted(day for day in parts if self._day in (None, day))
        if short := [day for day in days if day - needed < min(parts)]:
            self.notes.append(
                f"A row of a {self._settings.kind} stream also takes in the {counted(needed.days, 'day')} "
                f"before its own, and the files begin on {min(parts)}. Unless the stream began then too, the "
                f"scores up to {short[-1]} differ from the night's. Add the files from {days[0] - needed} "
                "on, and pick the day to score with --day"
            )
        for day in progress.track(days, "scoring days"):
            earlier = (pl.concat(parts[past]) for past in sorted(parts) if day - needed <= past < day)
            yield day, pl.concat(parts[day]), list(earlier)

    def _observations(self) -> Iterator[tuple[date, pl.DataFrame]]:
        """A folder's files are read together, as its night reads them."""
        folders: dict[date | None, list[LandedFile]] = defaultdict(list)
        for each in self._files:
            folders[each.day or self._day].append(each.file)
        lenient = kind_of(self._settings.model_copy(update={"spill_minutes": _ANY_TIME}))
        for day, files in progress.track(folders.items(), "reading"):
            _check_names(files)
            reader = read_records(lenient, files, day)
            for part in reader.observations(day):
                yield from self._by_day(part, day)
            self._account_for(reader.summary())

    def _by_day(self, observations: pl.DataFrame, folder: date | None) -> Iterator[tuple[date, pl.DataFrame]]:
        settings, time = self._settings, pl.col("time")
        day = time.dt.convert_time_zone(settings.timezone).dt.date().fill_null(_NO_DAY)
        if folder:
            (start, end), spill = settings.day_span(folder), timedelta(minutes=settings.spill_minutes)
            day = pl.when(time.is_between(start - spill, end + spill, "left")).then(folder).otherwise(day)
        dated = observations.with_columns(time.fill_null(self.no_time), day.alias(""))
        for (own,), part in dated.partition_by("", as_dict=True, include_key=False).items():
            yield own, part

    def _account_for(self, read: ReadSummary) -> None:
        self.notes += read.warnings
        if not read.quarantined:
            return
        file, line, reason, value = read.quarantine.row(0)
        first = printable(f"{file}, line {line}: {reason}" + (f": {quoted(value)}" if value else ""))
        if read.quarantined > Validation().max_quarantined_share * read.read:
            raise InputError(
                f"{read.quarantined:,} of {counted(read.read, 'line')} cannot be read, such as {first}. "
                f"`fdesl inspect FILE --kind {self._settings.kind}` lists them."
            )
        self.notes.append(f"{counted(read.quarantined, 'line')} could not be read, such as {first}")


def _check_names(files: Sequence[LandedFile]) -> None:
    """Readers know a file by its name, and pass over markers without a word."""
    for name, count in Counter(file.name for file in files).items():
        if count > 1:
            raise InputError(
                printable(f"Two files are named {name}. Give the folder that holds both instead.")
            )
        if not is_data_file(name):
            raise InputError(
                printable(f"{name}: the name is that of a marker or an unfinished file. Rename it.")
            )


def maintenance_of(router: Router) -> list[SensorFault]:
    """The entries about features that the models read. The live one's recipe is kept up to date."""
    read = {*router.feature_names, *map(column_of, router.feature_names)}
    return [fault for fault in of_recipe(router.live.row_recipe) if fault.feature in read]


def columns_for(router: Router, features: Sequence[str]) -> list[str]:
    """The names under which a file may have them."""
    aliases = router.live.row_recipe.get("aliases", {})
    names = dict.fromkeys([*features, *map(column_of, features)])
    return [*names, *(other for other in aliases if aliases[other] in names)]


def corrected(rows: Rows, router: Router, no_time: datetime | None = None) -> Rows:
    """`no_time` is the time of a row whose file gave none."""
    rows = apply_aliases(rows, router.live.row_recipe.get("aliases", {}))
    faults = [fault for fault in maintenance_of(router) if column_of(fault.feature) in rows.columns]
    for fault in faults:
        about = f"The model's `maintenance` corrects {fault.feature} from {fault.start:%F %R} UTC"
        if "time" not in rows.columns or (no_time and (rows.get_column("time") == no_time).any()):
            raise InputError(printable(f"{about}, and the rows have no times. Give their day with --day."))
        if fault.ids and "id" not in rows.columns:
            raise InputError(printable(f"{about} for some ids, and the rows have no column `id`."))
    return repair(rows, faults)
