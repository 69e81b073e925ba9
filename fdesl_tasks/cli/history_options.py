"""What `fdesl rehearse` and `fdesl init` share: the flags that say how to read a file of labelled history."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from fdesl_tasks.cli.common import cell, err
from fdesl_tasks.common.text import sentence
from fdesl_tasks.errors import InputError

if TYPE_CHECKING:
    from fdesl_tasks.rehearsal.history_file import HistoryFile

_FLAGS = {
    "columns.id": "--id",
    "columns.time": "--time",
    "ignore_columns": "--ignore",
    "categories": "--category",
    **{
        name: f"--{name.replace('_', '-')}"
        for name in ("timezone", "date_order", "time_format", "decimal", "encoding", "no_reading", "target")
    },
}


def _option(flag: str, description: str, metavar: str | None = None) -> Any:
    return typer.Option(flag, help=description, metavar=metavar, rich_help_panel="How to read the file")


Id = Annotated[str | None, _option("--id", "The column that names each row's thing.", "COLUMN")]
Time = Annotated[str | None, _option("--time", "The column of times, if there are several.", "COLUMN")]
Ignore = Annotated[list[str] | None, _option("--ignore", "Columns that are no features.", "A,B")]
Category = Annotated[list[str] | None, _option("--category", "Columns of codes to take as words.", "A,B")]
Timezone = Annotated[str | None, _option("--timezone", "The zone of times that carry none.", "ZONE")]
DateOrder = Annotated[
    Literal["day-first", "month-first"] | None, _option("--date-order", "Settles 03/04/2026.")
]
TimeFormat = Annotated[str | None, _option("--time-format", "A strftime pattern.", "PATTERN")]
Decimal = Annotated[Literal["point", "comma"] | None, _option("--decimal", "Settles 1,234.")]
Encoding = Annotated[str | None, _option("--encoding", "Such as cp1251 or gb18030.", "NAME")]
Target = Annotated[Literal["class", "number"] | None, _option("--target", "What the labels are.")]
NoReading = Annotated[
    list[str] | None, _option("--no-reading", "A mark for no reading, such as -200.", "MARK")
]


def read_file(
    file: Path,
    label: str,
    id_column: str | None,
    time_column: str | None,
    ignore: Sequence[str] | None,
    categories: Sequence[str] | None,
    **flags: object,
) -> "HistoryFile":
    """The readers' messages name settings. Here they name the flags that stand for those."""
    from fdesl_tasks.config.loading import input_settings
    from fdesl_tasks.rehearsal.history_file import read_history

    settings = input_settings(
        kind="table",
        columns={"id": id_column, "time": time_column},
        ignore_columns=_split(ignore),
        **{name: value for name, value in flags.items() if value},
    )
    try:
        history = read_history(file, label, settings, _split(categories))
    except InputError as error:
        raise InputError(_with_flags(str(error))) from error
    return replace(history, notes=tuple(map(_with_flags, history.notes)))


def show_notes(notes: Sequence[str]) -> None:
    for note in notes:
        err.print(cell(f"note: {sentence(note)}", "yellow"), soft_wrap=True)


def _split(lists: Sequence[str] | None) -> list[str]:
    return [name.strip() for text in lists or () for name in text.split(",") if name.strip()]


def _with_flags(message: str) -> str:
    return re.sub(r"`([\w.]+)`", lambda found: _FLAGS.get(found[1], found[0]), message)
