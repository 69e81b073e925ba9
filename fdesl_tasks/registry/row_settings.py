"""Notices settings that have changed what a stream's rows mean, so that two sorts of rows never mix."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

from pydantic import ValidationError

from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.errors import InputError, SettingsChangedError
from fdesl_tasks.ingest.landing import Listing, fetch
from fdesl_tasks.kinds import kind_of
from fdesl_tasks.kinds.reading import read_batch
from fdesl_tasks.registry.days import source_names
from fdesl_tasks.registry.ledger import Ledger, update_ledger
from fdesl_tasks.registry.versions import find_card
from fdesl_tasks.stream import Stream

# They name things or set limits. An alias is there precisely to keep a feature's meaning.
_HARMLESS = {"aliases", "label_columns", "max_file_gb", "spill_minutes", "target"}
# They decide how any kind's files are parsed.
_PARSING = {
    "columns",
    "header",
    "encoding",
    "decimal",
    "date_order",
    "time_format",
    "ignore_columns",
    "no_reading",
}


@dataclass(frozen=True)
class SettingChange:
    name: str
    before: Any
    now: Any

    def __str__(self) -> str:
        return f"`{self.name}` from {_spelled(self.before)} to {_spelled(self.now)}"


def reading_of(settings: InputSettings) -> dict[str, Any]:
    """The settings of reading that differ from their defaults, as the ledger keeps them."""
    return settings.model_dump(mode="json", include=set(InputSettings.model_fields), exclude_defaults=True)


def changed_settings(stream: Stream, ledger: Ledger, *, try_files: bool = True) -> list[SettingChange]:
    """What has changed since the stored rows were made.

    A kind's `row_settings` always count. Others, such as `decimal` or `columns`, often just follow a new
    layout of the files. They count if they read any file of the latest landed day differently.
    """
    recorded, now = _recorded(stream, ledger), reading_of(stream.settings)
    if recorded is None or recorded == now:
        return []
    if recorded["kind"] != now["kind"]:
        return [SettingChange("kind", recorded["kind"], now["kind"])]
    known = _flat(stream.settings).keys()
    kept = {key: value for key, value in recorded.items() if key in known and key not in _HARMLESS}
    try:
        earlier = InputSettings(**kept, **{key: now[key] for key in _HARMLESS & now.keys()})
    except ValidationError:
        return _differences(recorded, now)
    if changes := _differences(kind_of(earlier).row_settings, stream.kind.row_settings):
        return changes
    changes = _differences(_flat(earlier), _flat(stream.settings))
    if not (changes and try_files):
        return []
    landed = ((day, files) for day in ledger.accepted() if (files := Listing.of(stream.input, day).files))
    if (latest := next(landed, None)) is None:  # so nothing shows that the rows would be the same
        return [change for change in changes if change.name in _PARSING]
    day, files = latest
    each = (Listing(stream.input, {name: file}) for name, file in files.items())
    return changes if any(_read_differently(stream, earlier, day, file) for file in each) else []


def describe(changes: list[SettingChange]) -> str:
    return (
        f"The settings have changed {', and '.join(map(str, changes))}. The stored rows and the models were "
        "made the earlier way, and new rows would mean something else."
    )


def check_settings(stream: Stream, ledger: Ledger) -> None:
    if changes := changed_settings(stream, ledger):
        raise SettingsChangedError(
            f"{describe(changes)} Put the settings back, or run `fdesl rebuild {stream.name}` to make all "
            "days again from the landed files. Add --same-rows if the files changed to match, so that rows "
            "mean what they did."
        )


def adopt_settings(stream: Stream, ledger: Ledger) -> None:
    """Called before rows are made. Raises `SettingsChangedError` unless they would mean what they did."""
    if ledger.reading != reading_of(stream.settings):
        check_settings(stream, ledger)
        record_settings(stream)


def record_settings(stream: Stream) -> Ledger:
    """Takes today's settings as those of the stored rows."""
    reading = reading_of(stream.settings)
    return update_ledger(stream.store, lambda ledger: ledger.replace(reading=reading))


def _recorded(stream: Stream, ledger: Ledger) -> dict[str, Any] | None:
    """None if no rows are at stake. Where the ledger does not say, the live model's card does."""
    day = next(iter(ledger.accepted()), None)
    if day is None:
        return None
    if ledger.reading is not None:
        return ledger.reading
    entry = ledger.days[day]
    if entry.seen and ledger.accepted()[day].rows.source in source_names(stream, ledger, day, entry.seen):
        return None
    card = find_card(stream.store, ledger.live) if ledger.live else None
    return card.settings if card else None


def _read_differently(stream: Stream, earlier: InputSettings, day: date, file: Listing) -> bool:
    """A file that only one of the two can read shows that the files have changed with the settings."""
    with fetch(file) as fetched:
        try:
            one, other = (
                read_batch(kind, fetched.files, day).observations.select("id", "time", "feature", "value")
                for kind in (kind_of(earlier), stream.kind)
            )
        except InputError:
            return False
    before, now = (set(table.hash_rows()) for table in map(_as_text, (one, other)))
    return bool(now) and not before <= now


def _as_text(table: Any) -> Any:
    """Categories have other codes in each reading."""
    return table.cast({"id": str, "feature": str})


def _flat(settings: InputSettings) -> dict[str, Any]:
    return settings.model_dump(mode="json", include=set(InputSettings.model_fields))


def _differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> list[SettingChange]:
    return [
        SettingChange(key, before.get(key), value) for key, value in now.items() if before.get(key) != value
    ]


def _spelled(value: Any) -> str:
    if isinstance(value, dict):
        value = {key: each for key, each in value.items() if each is not None}
    return "nothing" if value in (None, [], {}) else json.dumps(value, ensure_ascii=False).strip('"')
