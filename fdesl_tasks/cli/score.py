"""`fdesl score`."""

from datetime import date
from pathlib import Path
from typing import Annotated, Literal

import typer

from fdesl_tasks.cli.common import parse_day, say
from fdesl_tasks.cli.progress_bars import showing_progress
from fdesl_tasks.common import progress
from fdesl_tasks.common.text import counted


def score(
    model: Annotated[str, typer.Argument(help="A model.onnx, or a stream's live.json.")],
    file: Annotated[
        list[str],
        typer.Argument(
            help="Raw files or folders of the model's kind, or one file with a column for each feature."
        ),
    ],
    out: Annotated[str, typer.Option(metavar="FILE", help="The .csv or .parquet file to write.")],
    day: Annotated[
        date | None, typer.Option(parser=parse_day, metavar="DAY", help="Score only this day's rows.")
    ] = None,
    raw: Annotated[
        bool, typer.Option("--raw", help="Read a file of rows as a night does, and set bad lines aside.")
    ] = False,
    device: Annotated[
        Literal["auto", "cuda", "cpu"], typer.Option(help="`cuda` fails without a GPU.")
    ] = "auto",
    decimal: Annotated[Literal["point", "comma"] | None, typer.Option(help="Settles 1,234.")] = None,
    date_order: Annotated[
        Literal["day-first", "month-first"] | None, typer.Option(help="Settles 03/04/2026.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="Such as cp1251, if it is not found by itself.")
    ] = None,
) -> None:
    """Score files with one ONNX file, and no settings. Each path may be an s3:// address."""
    for place in model, *file:
        if "://" not in place and not Path(place).exists():
            raise typer.BadParameter(f"{place!r} does not exist")
    flags = {"decimal": decimal, "date_order": date_order, "encoding": encoding}
    with showing_progress(), progress.task("scoring"):
        from fdesl_tasks.scoring import files

        files.check_target(out, file)
        overrides = {name: value for name, value in flags.items() if value}
        scored = files.score(model, file, day, device, overrides, raw=raw)
        files.write_scores(scored.table, out)
    say(f"Scored {counted(scored.table.height, 'row')} on {scored.device}, into {out}.")
    for note in scored.notes:
        say(note, "yellow")
