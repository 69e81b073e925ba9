"""`fdesl init`."""

import re
import shlex
from pathlib import Path
from typing import Annotated

import typer

from fdesl_tasks.cli import history_options as reading
from fdesl_tasks.cli.common import say
from fdesl_tasks.cli.progress_bars import showing_progress
from fdesl_tasks.common import progress
from fdesl_tasks.common.text import abbreviate, counted


def init(
    file: Annotated[Path, typer.Argument(help="A table of labelled rows.")],
    label: Annotated[str, typer.Option(metavar="COLUMN", help="Its column of labels.")],
    folder: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the project goes. Nothing is overwritten.")
    ],
    stream: Annotated[str | None, typer.Option(metavar="NAME", help="Default: after the file.")] = None,
    id_column: reading.Id = None,
    time_column: reading.Time = None,
    ignore: reading.Ignore = None,
    category: reading.Category = None,
    timezone: reading.Timezone = None,
    date_order: reading.DateOrder = None,
    time_format: reading.TimeFormat = None,
    decimal: reading.Decimal = None,
    encoding: reading.Encoding = None,
    no_reading: reading.NoReading = None,
    target: reading.Target = None,
) -> None:
    """Turn a file of labelled history into a project: fdesl.yaml, and each day's rows and labels."""
    from fdesl_tasks.config.project import STREAM_NAME

    stream = (
        stream
        or re.sub(r"[^a-z0-9]+", "-", file.name.partition(".")[0].lower()).strip("-")[:100]
        or "history"
    )
    if not STREAM_NAME.fullmatch(stream):
        raise typer.BadParameter("use letters, digits, - and _", param_hint="--stream")
    with showing_progress(), progress.task("reading"):
        from fdesl_tasks.rehearsal.project import SETTINGS, create

        history = reading.read_file(
            file,
            label,
            id_column,
            time_column,
            ignore,
            category,
            timezone=timezone,
            date_order=date_order,
            time_format=time_format,
            decimal=decimal,
            encoding=encoding,
            no_reading=no_reading,
            target=target,
        )
        project = create(history, folder, stream)
    reading.show_notes([*history.notes, *project.notes])
    days, (first, last) = project.days, project.to_run
    say(
        f"Wrote {folder / SETTINGS}, with {counted(history.table.height, 'row')} and "
        f"{counted(history.labels.count(), 'label')} on {counted(len(days), 'day')}, up to {days[-1]}."
    )
    say(f"The features are {abbreviate([history.written[name] for name in history.features], 8)}.")
    say("To train a model and score those days:")
    say(
        f"  fdesl run {stream} --from {first} --to {last} --config {shlex.quote(str(folder / SETTINGS))}",
        "bold",
    )
