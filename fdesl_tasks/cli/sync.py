"""`fdesl sync`."""

from typing import TYPE_CHECKING

import typer

from fdesl_tasks.cli.common import ConfigFile, StreamName, open_stream, say
from fdesl_tasks.cli.progress_bars import showing_progress
from fdesl_tasks.cli.run import logging_to_terminal
from fdesl_tasks.errors import ConfigError

if TYPE_CHECKING:
    from fdesl_tasks.stream import Stream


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
