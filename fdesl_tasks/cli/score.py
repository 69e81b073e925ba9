"""`fdesl score`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from fdesl_tasks.cli.common import out as terminal
from fdesl_tasks.cli.common import say
from fdesl_tasks.text import abbreviate, counted


def score(
    model: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="A model.onnx.")],
    file: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="Rows, with a column for each feature.")
    ],
    out: Annotated[Path, typer.Option(help="The .csv or .parquet file to write.")],
    device: Annotated[
        Literal["auto", "cuda", "cpu"], typer.Option(help="`cuda` fails without a GPU.")
    ] = "auto",
    decimal: Annotated[Literal["point", "comma"] | None, typer.Option(help="Settles 1,234.")] = None,
    encoding: Annotated[
        str | None, typer.Option(help="Such as cp1251, if it is not found by itself.")
    ] = None,
) -> None:
    """Score a wide CSV or Parquet file with one ONNX file, and no settings."""
    with terminal.status("Scoring"):
        from fdesl_tasks.cli.score_file import score_file
        from fdesl_tasks.config.loading import input_settings

        scored = score_file(
            model, file, out, device, input_settings(kind="table", decimal=decimal, encoding=encoding)
        )
    say(f"Scored {counted(scored.rows, 'row')} on {scored.device}, into {out}.")
    if scored.missing:
        say(f"Not in the file, and taken as no reading: {abbreviate(scored.missing)}.", "yellow")
    if scored.blind_rows:
        say(f"{counted(scored.blind_rows, 'row')} had no reading that the model knows.", "yellow")
