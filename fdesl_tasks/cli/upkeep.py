"""`fdesl check`, `fdesl sync` and `fdesl prune`."""

from datetime import UTC, date, datetime, timedelta
from itertools import chain
from typing import TYPE_CHECKING, Annotated

import typer
from rich.filesize import decimal

from fdesl_tasks.cli.common import (
    ConfigFile,
    StreamName,
    complain,
    logging_to_terminal,
    open_stream,
    out,
    parse_day,
    say,
)
from fdesl_tasks.cli.progress_bars import showing_progress
from fdesl_tasks.common.text import counted
from fdesl_tasks.errors import ConfigError

if TYPE_CHECKING:
    from fdesl_tasks.stream import Stream


def check(
    name: Annotated[str | None, typer.Argument(metavar="[STREAM]", help="Default: every stream.")] = None,
    day: Annotated[
        date | None, typer.Option(parser=parse_day, metavar="DAY", help="Look for this day's files.")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Try the settings, the buckets, conditional writes and the devices, before a night needs them."""
    from fdesl_tasks.config import load_config
    from fdesl_tasks.stream import Stream

    settings = load_config(config)
    say(f"ok    {settings.path}: {counted(len(settings.streams), 'stream')}")
    faults = 0
    with out.status("Checking"):
        from fdesl_tasks.integrations.syncing import check_mirrors
        from fdesl_tasks.monitoring.preflight import preflight

        for stream in (Stream(settings, each) for each in ([name] if name else settings.streams)):
            own = preflight(stream, day or stream.settings.last_ended_day(datetime.now(UTC)))
            for found in chain(own, check_mirrors(stream)):
                faults += not found.ok
                say(
                    f"{'ok  ' if found.ok else 'FAIL'}  {stream.name} {found.subject}: {found.detail}",
                    "" if found.ok else "red",
                )
    if faults:
        complain(f"{counted(faults, 'check')} failed.")
        raise typer.Exit(1)


def prune(
    name: StreamName,
    keep_days: Annotated[int, typer.Option(min=1, help="Keep this many of the latest days with data.")] = 90,
    grace_hours: Annotated[
        float, typer.Option(min=0, help="Keep what unfinished runs wrote this recently.")
    ] = 48,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what would go, and remove nothing.")
    ] = False,
    config: ConfigFile = None,
) -> None:
    """Remove old rows, scores and models. What the live model or the next training needs stays."""
    from fdesl_tasks.registry import retention
    from fdesl_tasks.registry.failures import TITLES

    stream = open_stream(name, config)
    if not dry_run:  # a mirror that is new, or was never reached, has no outage on record
        catch_up(stream)
    pruning = retention.prune(
        stream.store, stream.settings, keep_days, timedelta(hours=grace_hours), dry_run=dry_run
    )
    for entry in pruning.objects if dry_run else ():
        say(stream.store.url(entry.key), "dim")
    for mirror in pruning.behind:
        say(f"{TITLES[mirror]} is behind, so all days are kept.", "yellow")
    size = decimal(sum(entry.size for entry in pruning.objects))
    verb = "Would remove" if dry_run else "Removed"
    say(
        f"{verb} {counted(len(pruning.objects), 'object')} ({size}), with the rows and scores of "
        f"{counted(len(pruning.days), 'day')}."
    )


def sync(name: StreamName, config: ConfigFile = None) -> None:
    """Bring the Delta table and MLflow up to date now. Every night does the same."""
    stream = open_stream(name, config)
    if not stream.settings.mirrors:
        raise ConfigError(f"{name} has neither `publish.delta` nor `mlflow` in {stream.config.path}.")
    raise typer.Exit(0 if catch_up(stream) else 1)


def catch_up(stream: "Stream") -> bool:
    """For every command that changes the scores or the live model. Says whether all mirrors followed."""
    from fdesl_tasks.integrations.syncing import sync_mirrors

    with logging_to_terminal(verbose=False), showing_progress():
        results = sync_mirrors(stream)
    for result in results:
        if result.ok:
            say(f"Up to date: {result.detail}.", "dim")
    return all(result.ok for result in results)
