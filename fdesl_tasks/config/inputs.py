"""Settings that say how a stream's files become observations and rows, with those that its kind adds."""

import codecs
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal, Self, cast
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    Field,
    SerializerFunctionWrapHandler,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from fdesl_tasks.config.base import Name, Settings, keyword

GROUP = "fdesl.kinds"
BUILT_IN = {
    name: EntryPoint(name, f"fdesl_tasks.kinds.{name}:{name.title()}Kind", GROUP)
    for name in ("rfid", "reviews", "table", "documents")
}
"""Not left to the package's metadata, so that they also work in a checkout that is not installed."""
added_keys: set[str] = set()
"""The settings of the kinds that have been loaded, among which to suggest one for a misspelled key."""


@cache
def kind_class(name: str) -> Any:
    """The subclass of `fdesl_tasks.kinds.Kind` that is registered under a name."""
    points = BUILT_IN if name in BUILT_IN else BUILT_IN | {p.name: p for p in entry_points(group=GROUP)}
    if name not in points:
        raise ValueError(
            f"{name!r} is not a kind; use one of {', '.join(points)}, or install the package that adds it"
        )
    try:
        return points[name].load()
    except (ImportError, AttributeError) as error:
        raise ValueError(f"the kind {name!r} cannot be loaded from {points[name].value}: {error}") from None


@cache
def kind_settings_class(name: str) -> type[Settings]:
    """A kind's own settings. The built-in kinds accept each other's, as a shared YAML anchor needs."""
    kinds = [name, *(BUILT_IN if name in BUILT_IN else ())]  # its own defaults come first
    groups = {kind_class(kind).settings_class: None for kind in kinds}
    groups.pop(Settings, None)
    merged = cast(type[Settings], type("KindSettings", (*groups, Settings), {}))
    added_keys.update(merged.model_fields)
    return merged


class InputColumns(Settings):
    """Your files' names for the columns that are not recognised. A nested JSON key is `outer.inner`."""

    id: str | None = None
    """The tag's EPC, the product, the document or the table row's id."""
    time: str | None = None
    """The time of the observation."""
    reader: str | None = None
    """`rfid`: the reader's name."""
    antenna: str | None = None
    """`rfid`: the antenna's port or name."""
    rssi: str | None = None
    """`rfid`: the signal strength."""
    reviewer: str | None = None
    """`reviews`: the reviewer's id."""
    rating: str | None = None
    """`reviews`: the rating."""
    helpful: str | None = None
    """`reviews`: the number of helpful votes, or the pair `[helpful, all]`."""
    votes: str | None = None
    """`reviews`: the number of all votes."""
    language: str | None = None
    """`documents`: the language."""
    text: str | None = None
    """`documents`: the text."""
    sensor: str | None = None
    """`table` with one reading to a line: the name of the feature."""
    value: str | None = None
    """`table` with one reading to a line: the reading."""


class LabelColumns(Settings):
    """Your label files' names for the columns that are not recognised."""

    id: str | None = None
    """The id of the labelled thing."""
    label: str | None = None
    """Its class or its number. A unit in brackets may follow the name."""
    time: str | Literal[False] | None = None
    """A moment, to label only the row that holds it. `false` if the files' times mean something else."""
    start: str | None = None
    """The first moment at which the label holds."""
    end: str | None = None
    """The first moment at which it no longer holds."""


class InputSettings(Settings):
    """The keys of a stream that reading needs. `fdesl inspect` works from these alone."""

    kind: str
    """What the files hold: `rfid`, `reviews`, `table`, `documents`, or a kind that another package adds."""
    timezone: str = "UTC"
    """The zone of the stream's days, and of times that carry none."""
    spill_minutes: int = Field(default=60, ge=0, le=525_600)
    """How far outside its day a time may lie. Rows beyond that are quarantined."""

    columns: InputColumns = InputColumns()
    """Names for the columns of the input files."""
    label_columns: LabelColumns = LabelColumns()
    """Names for the columns of the label files."""
    target: Literal["class", "number"] | None = None
    """What the labels are. By default, a number if they have decimals or are many different numbers."""
    header: tuple[str, ...] = ()
    """The column names, in order, for delimited input files that have no header line."""
    encoding: str | None = None
    """The encoding of files that are neither UTF-8, UTF-16 nor Windows-1252, such as `gb18030`."""
    decimal: Literal["point", "comma"] | None = None
    """The decimal mark, which settles `1,234` where the file itself does not."""
    date_order: Literal["day-first", "month-first"] | None = None
    """Settles `03/04/2026` where the file itself does not."""
    time_format: str | None = None
    """A strftime pattern, such as `%y%m%d %H%M%S`, for times in a spelling that is not recognised."""
    no_reading: tuple[float | str, ...] = ()
    """`table`: more marks for "no reading", such as `100`, besides an empty cell, NA, NaN and null."""
    keep_sentinels: bool = False
    """`table`: takes 9.9e37, -9999 and the like as readings, and gives no warning of values such as 9999."""
    ignore_columns: tuple[str, ...] = ()
    """`table`: columns that are not features."""
    keep_columns: tuple[str, ...] = ()
    """`table`: columns that are features although they look like a row counter or a part of the time."""
    aliases: dict[str, str] = Field(default_factory=dict)
    """Other names of features, each with its usual name, as in `{lux: light}` after a column was renamed."""
    max_file_gb: float = Field(default=32, gt=0)
    """The most that one file may hold once it is decompressed."""

    kind_settings: Any = Field(default={}, validate_default=True)
    """The keys that the kind adds. In `fdesl.yaml` and in dumps they stand among the others."""

    @model_validator(mode="before")
    @classmethod
    def _nest(cls, keys: Any) -> Any:
        if not isinstance(keys, dict):
            return keys
        common = {key: keys[key] for key in keys if key in cls.model_fields and key != "kind_settings"}
        return common | {"kind_settings": {key: keys[key] for key in keys if key not in common}}

    @model_serializer(mode="wrap")
    def _flatten(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        keys: dict[str, Any] = dump(self)
        keys.update(keys.pop("kind_settings", {}))
        return keys

    @field_validator("kind")
    @classmethod
    def _known_kind(cls, name: str) -> str:
        name = keyword(name, BUILT_IN)
        kind_class(name)
        return name

    @field_validator("kind_settings", mode="before")
    @classmethod
    def _fit_the_kind(cls, keys: dict[str, Any], info: ValidationInfo) -> Settings:
        return kind_settings_class(info.data["kind"])(**keys) if "kind" in info.data else Settings()

    @field_validator("aliases")
    @classmethod
    def _one_step(cls, aliases: dict[str, str]) -> dict[str, str]:
        for other, usual in aliases.items():
            if {other.lower(), usual.lower()} & {"", "id", "time"}:
                raise ValueError(f"{other}: {usual} does not name two features")
            if usual in aliases:
                raise ValueError(f"{usual!r} is itself an alias; give each name the feature's usual one")
        return aliases

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"{name!r} is not a time zone; use a name such as Europe/Madrid") from None
        return name

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        if name is None:
            return None
        try:
            "a".encode(name)
        except (LookupError, ValueError):
            raise ValueError(f"{name!r} is not a text encoding; use a name such as cp1251") from None
        return codecs.lookup(name).name

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def label_names(self) -> tuple[str, ...]:
        """An input's column of one of these names holds the labels."""
        return ("label", self.label_columns.label) if self.label_columns.label else ("label",)

    def day_span(self, day: date) -> tuple[datetime, datetime]:
        """The first moment of a day and of the next one, in UTC. They are not always 24 hours apart."""
        start, end = (datetime.combine(day + timedelta(days=n), time(), self.zone) for n in (0, 1))
        return start.astimezone(UTC), end.astimezone(UTC)


class Maintenance(Settings):
    """A list of what you know about the sensors. Each entry has a `state`, or a `scale` and an `offset`."""

    feature: Name
    """The sensor's column, or its `READER:PORT`."""
    since: datetime
    """The first day or moment for which the entry holds, in the stream's zone."""
    until: datetime | None = None
    """The first day or moment for which it no longer holds."""
    ids: tuple[Name, ...] = ()
    """The things for which it holds. By default, all."""
    state: Literal["broken", "replaced"] | None = None
    """The readings of a `broken` sensor are left out. Those of a `replaced` one are a new feature."""
    scale: float = 1
    """Each reading is multiplied by this."""
    offset: float = 0
    """Then this is added."""

    @field_validator("since", "until", mode="before")
    @classmethod
    def _no_bare_number(cls, moment: Any) -> Any:
        """pydantic would take 20260309 for seconds since 1970."""
        if str(moment).replace(".", "").isdigit():
            raise ValueError(f"write it as 2026-03-09 or 2026-03-09 14:00, not {moment}")
        return moment

    @field_validator("ids", mode="before")
    @classmethod
    def _one_or_more(cls, ids: Any) -> Any:
        return [ids] if isinstance(ids, str | int) else ids

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if bool(self.state) == ((self.scale, self.offset) != (1, 0)):
            raise ValueError(
                f"give {self.feature} either `state: broken` or `replaced`, or a `scale` or an `offset`"
            )
        if not self.scale:
            raise ValueError("a `scale` of 0 leaves no reading; use `state: broken`")
        if self.until and self.until.replace(tzinfo=None) <= self.since.replace(tzinfo=None):
            raise ValueError("`until` is when the entry stops holding, so it must be later than `since`")
        return self
