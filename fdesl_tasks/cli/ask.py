"""`fdesl ask`."""

from datetime import date
from pathlib import Path
from typing import Annotated

import typer

from fdesl_tasks.cli.common import ConfigFile, StreamName, open_stream, parse_day, say
from fdesl_tasks.cli.common import out as terminal
from fdesl_tasks.common.text import counted
from fdesl_tasks.errors import FdeslError


def ask(
    name: StreamName,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write.")],
    day: Annotated[
        date | None, typer.Option(parser=parse_day, metavar="DAY", help="Default: the last day with rows.")
    ] = None,
    rows: Annotated[
        int | None, typer.Option(min=1, max=10_000, help="Default: `labelling.rows`, which is 50.")
    ] = None,
    predictions: Annotated[
        bool, typer.Option("--show-prediction", help="Show the model's answer, which may sway the person.")
    ] = False,
    config: ConfigFile = None,
) -> None:
    """Write the rows whose labels would help most. Filled in, the file is a label file for that day."""
    from fdesl_tasks.labels.requests import holds_labels, where_to_answer
    from fdesl_tasks.night.labels import ask_for_labels
    from fdesl_tasks.registry.ledger import read_ledger

    stream = open_stream(name, config)
    rules = stream.settings.labelling
    day = day or next(iter(read_ledger(stream.store).stored()), None)
    if day is None:
        raise FdeslError(f"{name} has no rows yet. Start with `fdesl run {name} --day DAY`.")
    if out.is_file() and holds_labels(stream, day, out):
        raise FdeslError(f"{out} holds labels, which would be lost. Give --out another name.")
    with terminal.status("Choosing rows"):
        data, count = ask_for_labels(
            stream, day, rows or rules.rows or 50, predictions=predictions or rules.show_prediction
        )
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_bytes(data)
    except OSError as error:
        raise FdeslError(f"Cannot write {out}: {error.strerror}. Name another file with --out.") from None
    say(f"Wrote {counted(count, 'row')} of {day} to {out}, the most useful first.")
    say(where_to_answer(stream, day))
