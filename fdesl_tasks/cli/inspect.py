"""`fdesl inspect`: shows how one file would be read."""

import sys
from collections.abc import Iterator
from datetime import datetime
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from fdesl_tasks.cli.progress_bars import showing_progress
from fdesl_tasks.common.text import counted, printable
from fdesl_tasks.errors import ConfigError, InputError

if TYPE_CHECKING:
    import polars as pl

    from fdesl_tasks.config.inputs import InputSettings
    from fdesl_tasks.ingest.batch import ReadSummary

SHOWN_ROWS = 10
SHOWN_REJECTS = 20


def _setting(description: str, metavar: str | None = None) -> Any:
    return typer.Option(help=description, metavar=metavar, rich_help_panel="Settings, as in fdesl.yaml")


def inspect(
    file: Annotated[Path, typer.Argument(help="An input file, or with --labels a label file.")],
    kind: Annotated[str, typer.Option(help="The stream's kind, such as rfid, reviews, table or documents.")],
    as_csv: Annotated[bool, typer.Option("--csv", help="Print only what was accepted, as CSV.")] = False,
    labels: Annotated[bool, typer.Option("--labels", help="Read the file as labels.")] = False,
    day: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m-%d"], help="Check the times against this day.")
    ] = None,
    timezone: Annotated[str | None, _setting("The zone of times that carry none.", "ZONE")] = None,
    date_order: Annotated[Literal["day-first", "month-first"] | None, _setting("Settles 03/04/2026.")] = None,
    decimal: Annotated[Literal["point", "comma"] | None, _setting("Settles 1,234.")] = None,
    encoding: Annotated[str | None, _setting("Such as cp1251 or gb18030.", "NAME")] = None,
    time_format: Annotated[str | None, _setting("A strftime pattern.", "PATTERN")] = None,
    column: Annotated[list[str] | None, _setting("Names a column, such as id=TagCode.", "ROLE=NAME")] = None,
    header: Annotated[str | None, _setting("The columns of a file without a header.", "A,B,...")] = None,
    no_reading: Annotated[list[str] | None, _setting("A mark for no reading.", "MARK")] = None,
    ignore_column: Annotated[list[str] | None, _setting("A column that is no feature.", "NAME")] = None,
    reader: Annotated[str | None, _setting("The reader of a file that names none.", "NAME")] = None,
    other: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="Any other setting, such as rssi_scale=0.01.",
            rich_help_panel="Settings, as in fdesl.yaml",
        ),
    ] = None,
) -> None:
    """Show what is read from a file, what was assumed about it, and which rows would be rejected."""
    from fdesl_tasks.ingest.names import LandedFile, is_data_file
    from fdesl_tasks.kinds import kind_of
    from fdesl_tasks.kinds.reading import read_batch
    from fdesl_tasks.labels.files import read_labels

    flags = {
        "kind": kind,
        "timezone": timezone,
        "date_order": date_order,
        "decimal": decimal,
        "encoding": encoding,
        "time_format": time_format,
        "label_columns" if labels else "columns": _pairs("--column", column),
        "header": header and [name.strip() for name in header.split(",")],
        "no_reading": no_reading,
        "ignore_columns": ignore_column,
        "reader": reader,
    }
    settings = _settings({key: value for key, value in flags.items() if value}, _pairs("--set", other))
    if not file.is_file():
        raise InputError(printable(f"{file}: there is no such file."))
    if not is_data_file(file.name):
        raise InputError(
            printable(f"{file.name}: the name is that of a marker or an unfinished file, which runs ignore.")
        )

    folders = takewhile(lambda folder: "=" in folder, reversed(file.absolute().parts[:-1]))
    key = "/".join([*reversed(list(folders)), file.name])  # with its partitions
    files, date = [LandedFile(key, file)], day.date() if day else None
    summary: ReadSummary
    with showing_progress():
        if labels:
            summary = read = read_labels(kind_of(settings), files, date)
            table = read.table
        else:
            summary = batch = read_batch(kind_of(settings), files, date)
            table = batch.observations.select("id", "time", "feature", "value").sort(
                "time", "id", "feature", "value"
            )
    if as_csv:
        _print_csv(table)
        _print(_problems(summary), error=True)
    else:
        _print(_report(summary, table))
    if summary.quarantined and not summary.accepted:
        reason = summary.quarantine["reason"].mode().sort()[0]
        raise InputError(printable(f"{file.name}: every row was rejected, most often for this: {reason}."))


def _pairs(flag: str, written: list[str] | None) -> dict[str, str]:
    for pair in written or []:
        if "=" not in pair:
            raise ConfigError(printable(f"{flag} {pair}: write it as NAME=VALUE."))
    return {key.strip(): value for key, _, value in (pair.partition("=") for pair in written or [])}


def _settings(flags: dict[str, Any], others: dict[str, str]) -> "InputSettings":
    from fdesl_tasks.config.inputs import InputSettings
    from fdesl_tasks.config.loading import input_settings

    own = type(input_settings(kind=flags["kind"]).kind_settings)
    for key, value in others.items():
        known = (InputSettings.model_fields | own.model_fields).get(key)
        flags[key] = value.strip("[]").split(",") if known and isinstance(known.default, tuple) else value
    return input_settings(**flags)


def _as_csv(table: "pl.DataFrame") -> str:
    """Times have milliseconds, or microseconds where they need them."""
    import polars as pl

    from fdesl_tasks.common.spreadsheets import to_csv

    times = pl.col(pl.Datetime).dt.to_string("%FT%T%.6fZ").str.replace("000Z$", "Z")
    spelled = pl.col(pl.String, pl.Categorical).cast(pl.String)
    table = table.with_columns(spelled)
    for name in table.select(spelled).columns:
        odd = table[name].filter(table[name].str.contains(r"[\p{Cc}\p{Cf}]")).unique()
        if len(odd) and sys.stdout.isatty():
            table = table.with_columns(pl.col(name).replace({text: printable(text) for text in odd}))
    return to_csv(table.with_columns(times))


def _print_csv(table: "pl.DataFrame") -> None:
    """As UTF-8, whatever the locale."""
    typer.echo(_as_csv(table).encode(), nl=False)


def _print(lines: Iterator[str], *, error: bool = False) -> None:
    for line in lines:
        typer.echo(printable(line).encode(), err=error)


def _report(summary: "ReadSummary", table: "pl.DataFrame") -> Iterator[str]:
    for name, assumed in summary.assumed.items():
        yield name
        yield from (f"  {topic:<13} {choice}" for topic, choice in assumed.items())
    yield ""
    yield (
        f"{counted(summary.read, 'row')} read: {summary.accepted:,} accepted, "
        f"{summary.quarantined:,} rejected, {counted(summary.duplicates, 'duplicate')}"
    )
    if len(table):
        column, noun = ("label", "different label") if "label" in table.columns else ("feature", "feature")
        ids, others = table["id"].n_unique(), table[column].drop_nulls().n_unique()
        yield f"{counted(ids, 'id')}, {counted(others, noun)}"
        yield ""
        yield from _as_csv(table.head(SHOWN_ROWS)).removesuffix("\n").split("\n")
        if len(table) > SHOWN_ROWS:
            yield f"... and {len(table) - SHOWN_ROWS:,} more; --csv prints them all"
    if summary.warnings or summary.quarantined:
        yield ""
        yield from _problems(summary)


def _problems(summary: "ReadSummary") -> Iterator[str]:
    yield from (f"Warning: {warning}" for warning in summary.warnings)
    for _, line, reason, value in summary.quarantine.head(SHOWN_REJECTS).iter_rows():
        yield f"Rejected line {line}: {reason}" + (f": {value}" if value else "")
    if summary.quarantined > SHOWN_REJECTS:
        yield f"... and {counted(summary.quarantined - SHOWN_REJECTS, 'more row')}"
