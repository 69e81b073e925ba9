"""`fdesl stays`."""

import sys
from datetime import date, timedelta
from typing import Annotated

import typer

from fdesl_tasks.cli.common import (
    ConfigFile,
    StreamName,
    cell,
    open_stream,
    parse_day,
    percent,
    say,
    show,
    table,
)
from fdesl_tasks.common.text import counted
from fdesl_tasks.errors import FdeslError

_SHOWN = 200


def stays(
    name: StreamName,
    day: Annotated[
        date | None, typer.Option(parser=parse_day, metavar="DAY", help="Default: the last day with scores.")
    ] = None,
    last: Annotated[
        date | None, typer.Option("--to", parser=parse_day, metavar="DAY", help="The last day of a range.")
    ] = None,
    only: Annotated[str | None, typer.Option("--id", metavar="ID", help="Only this thing's.")] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print all of them as CSV, with times in UTC.")] = False,
    config: ConfigFile = None,
) -> None:
    """Show where each thing was, and for how long."""
    from fdesl_tasks.common.spreadsheets import to_csv
    from fdesl_tasks.registry.ledger import read_ledger
    from fdesl_tasks.scoring.stays import read_stays

    if last and (day is None or last < day):
        raise typer.BadParameter("--to needs a --day that is not after it")
    stream = open_stream(name, config)
    ledger = read_ledger(stream.store)
    first = day or ledger.last_scored or date.min
    days = [each for each in ledger.days if first <= each <= (last or first)]
    if (found := read_stays(stream.store, ledger, days, only)) is None:
        when = f" from {day} to {last}" if last else f" on {day}" if day else ""
        raise FdeslError(f"{name} has no scores{when}. `fdesl status {name}` lists its days.")
    if only is not None and found.is_empty():
        raise FdeslError(f"No row of those days has the id {only!r}.")
    if csv:
        sys.stdout.write(to_csv(found))
        return
    zone = stream.settings.zone
    shown = table("id", "prediction", f"start ({zone})", "end", ">duration", ">confidence")
    for stay in found.head(_SHOWN).iter_rows(named=True):
        times = (f"{stay[end].astimezone(zone):%F %T}" for end in ("start", "end"))
        texts = stay["id"], stay["prediction"], *times, timedelta(seconds=round(stay["seconds"]))
        shown.add_row(*map(cell, (*texts, percent(stay["confidence"]))))
    show(shown)
    if found.height > _SHOWN:
        say(f"And {counted(found.height - _SHOWN, 'more stay')}. Choose with --id, or get all with --csv.")
