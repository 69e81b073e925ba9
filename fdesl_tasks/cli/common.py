"""What the commands share: options, the terminal, and the way to a stream."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from fdesl_tasks.common.text import counted, printable

if TYPE_CHECKING:
    from fdesl_tasks.registry.entries import Day
    from fdesl_tasks.stream import Stream

StreamName = Annotated[str, typer.Argument(metavar="STREAM", help="A stream's name in the settings.")]
ConfigFile = Annotated[
    Path | None, typer.Option("--config", help="The settings. Else FDESL_CONFIG, else fdesl.yaml here.")
]

VERDICT_STYLES = {
    "no_data": "dim",
    "rejected": "red",
    "failed": "red",
    "degraded": "yellow",
    "evolving": "cyan",
    "evolved": "blue",
}

# Users' text is never read as markup.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def parse_day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise typer.BadParameter(f"{text!r} is not a day such as 2026-03-01") from None


FirstDay = Annotated[
    date | None, typer.Option("--from", parser=parse_day, metavar="DAY", help="A range's first day.")
]
LastDay = Annotated[
    date | None,
    typer.Option("--to", parser=parse_day, metavar="DAY", help="Its last day. Default: the latest."),
]


def open_stream(name: str, config: Path | None) -> "Stream":
    from fdesl_tasks.config import load_config
    from fdesl_tasks.stream import Stream

    return Stream(load_config(config), name)


def say(message: str, style: str = "") -> None:
    out.print(Text(printable(message), style), soft_wrap=True)


def complain(message: str) -> None:
    """Further lines are indented, so that a line break in a name cannot pass for a message of its own."""
    lines = "\n  ".join(printable(line.strip()) for line in message.split("\n"))
    err.print(Text.assemble(("error: ", "bold red"), lines), soft_wrap=True)


def table(*columns: str) -> Table:
    """A column whose name starts with `>` is aligned to the right."""
    made = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in columns:
        made.add_column(
            name.lstrip(">"), justify="right" if name.startswith(">") else "left", overflow="fold"
        )
    return made


def show(made: Table) -> None:
    """Into a pipe, a table takes the width that it needs."""
    (out if out.is_terminal else Console(width=200, markup=False, emoji=False)).print(made)


def cell(text: object, style: str = "") -> Text:
    return Text("" if text is None else printable(str(text)), style)


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"


class _Terminal(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"  {record.getMessage()}", "yellow" if record.levelno >= logging.WARNING else "dim")


@contextmanager
def logging_to_terminal(verbose: bool) -> Iterator[None]:
    logger, terminal = logging.getLogger("fdesl_tasks"), _Terminal()
    logger.setLevel(logging.INFO if verbose else logging.WARNING)
    logger.addHandler(terminal)
    try:
        yield
    finally:
        logger.removeHandler(terminal)


def day_summary(day: date, entry: "Day") -> str:
    words = [f"{day}  {entry.verdict:<9}"]
    if entry.accepted is None:
        return " ".join([*words, *entry.reasons])
    words.append(f"{entry.counts.rows:>7,} rows")
    if entry.counts.quarantined:
        words.append(f"{counted(entry.counts.quarantined, 'line')} quarantined")
    if attempt := entry.accepted.attempt:
        words.append(f"{attempt.method} candidate {attempt.fate}")
    words.append(
        f"scored by {entry.scores.version} on {entry.scores.device}" if entry.scores else "no model yet"
    )
    if attempt and attempt.outcome in {"refused", "held"}:
        words.append(attempt.reasons[0])
    return "  ".join([*words, *(entry.reasons if entry.verdict != "stable" else ())])
