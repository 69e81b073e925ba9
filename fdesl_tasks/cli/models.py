"""The commands that move or hold the live model. They need the store, and not Airflow."""

from datetime import date
from typing import TYPE_CHECKING, Annotated

import typer

from fdesl_tasks.cli.common import ConfigFile, FirstDay, LastDay, StreamName, open_stream, parse_day, say
from fdesl_tasks.cli.progress_bars import showing_progress
from fdesl_tasks.cli.upkeep import catch_up
from fdesl_tasks.common.progress import track
from fdesl_tasks.errors import FdeslError

if TYPE_CHECKING:
    from fdesl_tasks.registry.ledger import Ledger
    from fdesl_tasks.stream import Stream

Reason = Annotated[str, typer.Option(help="Why, for the history.")]
Target = Annotated[
    str | None, typer.Option("--to", metavar="VERSION", help="A version from `fdesl history`.")
]


def rollback(
    name: StreamName,
    to: Target = None,
    hold: Annotated[bool, typer.Option("--pin/--no-pin", help="Keep later nights from replacing it.")] = True,
    reason: Reason = "",
    config: ConfigFile = None,
) -> None:
    """Go back to the version that was live before, and pin it."""
    from fdesl_tasks.registry import controls

    stream = open_stream(name, config)
    tell_live(stream, controls.rollback(stream.store, to, hold=hold, reason=reason))


def pin(name: StreamName, to: Target = None, reason: Reason = "", config: ConfigFile = None) -> None:
    """Hold the live version, or a chosen one. Candidates are still trained, and kept."""
    from fdesl_tasks.registry import controls

    stream = open_stream(name, config)
    tell_live(stream, controls.pin(stream.store, to, reason=reason))


def unpin(name: StreamName, reason: Reason = "", config: ConfigFile = None) -> None:
    """Let the nights replace the live model again."""
    from fdesl_tasks.registry import controls

    stream = open_stream(name, config)
    tell_live(stream, controls.unpin(stream.store, reason=reason))


def promote(
    name: StreamName,
    version: Annotated[str, typer.Argument(help="A version from `fdesl history`.")],
    reason: Reason = "",
    config: ConfigFile = None,
) -> None:
    """Make a held or refused candidate live."""
    from fdesl_tasks.registry import controls

    stream = open_stream(name, config)
    tell_live(stream, controls.promote(stream.store, version, reason=reason))


def rescore(
    name: StreamName,
    day: Annotated[
        date | None, typer.Option(parser=parse_day, metavar="DAY", help="A day that has been run.")
    ] = None,
    first: FirstDay = None,
    last: LastDay = None,
    version: Annotated[str | None, typer.Option(help="Default: the live version.")] = None,
    config: ConfigFile = None,
) -> None:
    """Score the stored rows of a day, or of a range of days, again with a chosen version."""
    from fdesl_tasks.night import score
    from fdesl_tasks.registry.ledger import read_ledger

    if bool(day) == bool(first) or (last and not first):
        raise typer.BadParameter("give --day, or --from with or without --to")
    stream = open_stream(name, config)
    stored = sorted(read_ledger(stream.store).stored())
    days = [day] if day else [each for each in stored if first and first <= each <= (last or date.max)]
    if not days:
        raise FdeslError(f"No day in that range has stored rows. `fdesl status {name}` lists the days.")
    with showing_progress():
        for each in track(days, "rescoring"):
            scores = score.rescore(stream, each, version)
            say(f"{each}: {scores.rows.count:,} rows scored by {scores.version} on {scores.device}.")
            if scores.saw_labels:
                say(
                    "That version learned from this day's labels: the scores are flagged, and left out of "
                    "accuracy.",
                    "yellow",
                )
    catch_up(stream)


def tell_live(stream: "Stream", ledger: "Ledger") -> None:
    """How a command that changed the ledger ends. A slow mirror does not hold up the answer."""
    from fdesl_tasks.monitoring.rules.days import old_hardware_needed

    name = stream.name
    held = f" It is pinned until `fdesl unpin {name}`." if ledger.pinned else ""
    say(f"The live model of {name} is {ledger.live or 'still to come'}.{held}")
    for problem in old_hardware_needed(stream, ledger, date.max):
        say(f"{problem.detail} Next: {problem.command}", "yellow")
    catch_up(stream)
