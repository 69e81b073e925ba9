"""Answers to a request that people give one at a time, as in the browser.

They make one label file a day in the store, which nights read as if it had landed. Each change to it is a
conditional write, so two people never overwrite each other. Skips have a file of their own.
"""

import math
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from fdesl_tasks.common.spreadsheets import to_csv_file, unguarded
from fdesl_tasks.errors import ConflictError, InputError
from fdesl_tasks.ingest.names import LandedFile
from fdesl_tasks.labels.files import ROW_KEY, read_labels
from fdesl_tasks.model.target import TargetName
from fdesl_tasks.registry.ledger import Ledger
from fdesl_tasks.registry.versions import find_card
from fdesl_tasks.storage import Blob, keys
from fdesl_tasks.stream import Stream

Line = dict[str, str]

_COLUMNS = dict.fromkeys(("id", "label", ROW_KEY, "answered_by", "answered_at"), pl.String)
_ROUNDS, _LONGEST = 20, 100


@dataclass(frozen=True)
class Sheet:
    """A day's request, and how far it has been answered."""

    stream: Stream
    day: date
    things: list[Line]
    answers: list[Line]
    skips: list[Line]
    classes: list[str]
    unit: str | None
    """Of a number. None for classes."""

    @property
    def answered(self) -> int:
        return len(self.things) - len(self._without(self.answers))

    @property
    def obstacle(self) -> str | None:
        return (
            None
            if self.stream.labels
            else "No night would read answers, since the stream lacks the setting `labels`."
        )

    def left_for(self, person: str) -> list[Line]:
        """What one person has skipped is still shown to the others."""
        return self._without([*self.answers, *_of(person, self.skips)])

    def skipped_by(self, person: str) -> int:
        return len(self.things) - self.answered - len(self.left_for(person))

    def last_of(self, person: str) -> Line | None:
        return max(
            _of(person, [*self.answers, *self.skips]), key=lambda line: line["answered_at"], default=None
        )

    def answer(self, row_key: str, label: str, person: str) -> None:
        """Raises `InputError` for a label that no night could read, and `ConflictError` if it is late."""
        line = self._line(row_key, person) | {"label": self._written(label.strip())}

        def change(lines: list[Line]) -> list[Line]:
            for other in lines:
                if other[ROW_KEY] == row_key and other["answered_by"] != person:
                    raise ConflictError(
                        f"{other['answered_by']} has answered {line['id']} already. That stands."
                    )
            return [*(other for other in lines if other[ROW_KEY] != row_key), line]

        self._check_readable(line)
        self._update(keys.answers(self.day), change)

    def skip(self, row_key: str, person: str) -> None:
        line = self._line(row_key, person)
        self._update(keys.skips(self.day), lambda lines: [*_but(row_key, person, lines), line])

    def undo(self, row_key: str, person: str) -> None:
        """Takes back the person's own answer or skip."""
        for key in keys.answers(self.day), keys.skips(self.day):
            self._update(key, lambda lines: _but(row_key, person, lines))

    def unskip(self, person: str) -> None:
        self._update(
            keys.skips(self.day), lambda lines: [one for one in lines if one["answered_by"] != person]
        )

    def _without(self, lines: list[Line]) -> list[Line]:
        done = {line[ROW_KEY] for line in lines}
        return [thing for thing in self.things if thing[ROW_KEY] not in done]

    def _line(self, row_key: str, person: str) -> Line:
        if self.obstacle:
            raise InputError(self.obstacle)
        if (thing := next((thing for thing in self.things if thing[ROW_KEY] == row_key), None)) is None:
            raise ConflictError("The request has changed, and no longer asks for that row.")
        now = datetime.now(UTC).isoformat(timespec="microseconds")
        return {"id": thing["id"], "label": "", ROW_KEY: row_key, "answered_by": person, "answered_at": now}

    def _written(self, label: str) -> str:
        if label in self.classes:
            return label
        if not 0 < len(label) <= _LONGEST or not label.isprintable():
            raise InputError(f"An answer is one line of 1 to {_LONGEST} characters.")
        if self.unit is None:
            # A phone's keyboard adds a capital, which must not make a new class.
            return {name.casefold(): name for name in self.classes}.get(label.casefold(), label)
        with suppress(ValueError):
            if math.isfinite(number := float(label)):
                text = re.sub(r"(\.\d{3})$", r"\g<1>0", f"{number:.12g}")  # 1.234 could be over a thousand
                return text.replace(".", ",") if self.stream.settings.decimal == "comma" else text
        raise InputError(f"{label} is not a number such as 12.5.")

    def _check_readable(self, line: Line) -> None:
        with TemporaryDirectory(prefix="fdesl-") as folder:
            (path := Path(folder, "answer")).write_bytes(_file([line]))
            target: TargetName = "class" if self.unit is None else "number"
            read = read_labels(self.stream.kind, [LandedFile("answer.csv", path)], self.day, target)
        if read.table.is_empty():
            why = read.quarantine["reason"][0] if read.quarantine.height else "it stands for no value"
            raise InputError(
                f"A night would not take that for a label: {why}. Skip the row if you cannot tell."
            )

    def _update(self, key: str, change: Callable[[list[Line]], list[Line]]) -> None:
        for _ in range(_ROUNDS):
            seen = self.stream.store.get(key)
            lines = change(before := _lines(seen))
            with suppress(ConflictError):
                if lines != before:
                    self.stream.store.swap(key, _file(lines), seen)
                return
        raise ConflictError("Too many people are answering at once. Try again.")


def read_sheet(stream: Stream, ledger: Ledger, day: date) -> Sheet | None:
    """None if the day has no request."""
    store, entry = stream.store, ledger.days.get(day)
    if not (entry and entry.request and (things := _lines(store.get(keys.request(day))))):
        return None
    answers, skips = (_lines(store.get(key)) for key in (keys.answers(day), keys.skips(day)))
    card = find_card(store, ledger.live) if ledger.live else None
    if not card.classes if card else ledger.unit is not None or stream.settings.target == "number":
        return Sheet(stream, day, things, answers, skips, [], ledger.unit or "")
    classes = {*(card.classes if card else ()), *(line["label"] for line in answers)}
    return Sheet(stream, day, things, answers, skips, sorted(classes), None)


def _of(person: str, lines: list[Line]) -> list[Line]:
    return [line for line in lines if line["answered_by"] == person]


def _but(row_key: str, person: str, lines: list[Line]) -> list[Line]:
    return [line for line in lines if (line[ROW_KEY], line["answered_by"]) != (row_key, person)]


def _lines(file: Blob | None) -> list[Line]:
    if not (file and file.data):
        return []
    table = pl.read_csv(file.data, infer_schema=False).fill_null("")
    return pl.DataFrame([unguarded(column) for column in table]).to_dicts()


def _file(lines: list[Line]) -> bytes:
    return to_csv_file(pl.DataFrame(lines, _COLUMNS)) if lines else b""
