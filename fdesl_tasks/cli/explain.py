"""`fdesl explain`."""

from datetime import date, timedelta
from typing import Annotated

import typer

from fdesl_tasks.cli.common import ConfigFile, StreamName, cell, open_stream, parse_day, say, show, table
from fdesl_tasks.common.text import counted
from fdesl_tasks.errors import FdeslError


def explain(
    name: StreamName,
    thing: Annotated[str, typer.Option("--id", metavar="ID", help="The thing, as the scores name it.")],
    day: Annotated[
        date | None, typer.Option(parser=parse_day, metavar="DAY", help="Default: the last day with scores.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print it as JSON, with times in UTC.")] = False,
    config: ConfigFile = None,
) -> None:
    """Show one thing's predictions on a day, and the sensors that decided them."""
    from fdesl_tasks.registry.ledger import read_ledger
    from fdesl_tasks.scoring import thing_days

    stream = open_stream(name, config)
    ledger, zone = read_ledger(stream.store), stream.settings.zone
    if (day := day or ledger.last_scored) is None:
        raise FdeslError(f"{name} has no scores. `fdesl status {name}` lists its days.")
    found = thing_days.explain(stream.store, ledger, day, thing)
    if as_json:
        typer.echo(found.model_dump_json(indent=2, ensure_ascii=True))
        return
    say(f"{thing} on {day}: {counted(found.row_count, 'row')}, with times in {zone}.", "bold")
    if found.flags:
        say(f"The day's scores are flagged: {', '.join(found.flags)}.", "yellow")
    if found.stays and found.row_count > 1:
        stays = table("stay", "from", "to", ">duration", "decided by")
        for stay in found.stays:
            times = (f"{end.astimezone(zone):%T}" for end in (stay.start, stay.end))
            texts = stay.prediction, *times, timedelta(seconds=round(stay.seconds))
            stays.add_row(*map(cell, (*texts, found.show_effects(stay.decided_by))))
        show(stays)
        if more := found.stay_count - len(found.stays):
            say(f"And {counted(more, 'more stay')}, which `fdesl stays` lists.", "dim")
        say("")
    rows = table("time", "prediction", "decided by", "readings")
    for row in found.rows:
        told = found.show_prediction(row), found.show_reasons(row), found.show_readings(row)
        rows.add_row(*map(cell, (f"{row.time.astimezone(zone):%T}", *told)))
    show(rows)
    say(found.legend, "dim")
