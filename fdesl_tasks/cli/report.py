"""`fdesl report`."""

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fdesl_tasks.cli.common import ConfigFile, StreamName, open_stream, say
from fdesl_tasks.errors import FdeslError

if TYPE_CHECKING:
    from fdesl_tasks.stream import Stream


def report(
    name: StreamName,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: STREAM.html here.")] = None,
    config: ConfigFile = None,
) -> None:
    """Write a stream's page as one HTML file that needs no network."""
    say(f"Wrote {write_report(open_stream(name, config), out or Path(f'{name}.html'))}.")


def write_report(stream: "Stream", file: Path, now: datetime | None = None) -> Path:
    from fdesl_tasks.monitoring.pages import stream_page

    return write_page(stream_page(stream, now=now), file)


def write_page(page: str, file: Path) -> Path:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(page, "utf-8")
    except OSError as error:
        raise FdeslError(f"Cannot write {file}: {error.strerror}. Name another file with --out.") from None
    return file
