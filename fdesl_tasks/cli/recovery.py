"""The commands that undo a mistake: `repair`, `forget` and `rebuild`."""

from datetime import date
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fdesl_tasks.cli.common import (
    VERDICT_STYLES,
    ConfigFile,
    StreamName,
    day_summary,
    logging_to_terminal,
    open_stream,
    parse_day,
    say,
)
from fdesl_tasks.cli.models import tell_live
from fdesl_tasks.cli.progress_bars import showing_progress
from fdesl_tasks.common.text import abbreviate, counted
from fdesl_tasks.errors import FdeslError

if TYPE_CHECKING:
    from fdesl_tasks.registry.ledger import Ledger
    from fdesl_tasks.stream import Stream


def repair(name: StreamName, config: ConfigFile = None) -> None:
    """Restore a lost or damaged ledger, with the live model, the pin and the history. Find missing files."""
    from fdesl_tasks.labels.stored import regraded
    from fdesl_tasks.registry.damage import find_damage
    from fdesl_tasks.registry.recovery import repair

    stream = open_stream(name, config)
    found = repair(stream.store, partial(regraded, stream.store))
    for line in found.done:
        say(line)
    for line in found.lost:
        say(f"Could not be restored: {line}", "yellow")
    if (damage := find_damage(stream, found.ledger)).first:
        raise FdeslError(damage.describe(stream))
    if not found.done:
        say("The ledger is sound, and the store has all its files. Nothing was changed.")
    tell_live(stream, found.ledger)


def forget(
    name: StreamName,
    day: Annotated[date, typer.Option(parser=parse_day, metavar="DAY", help="The mistaken day.")],
    config: ConfigFile = None,
) -> None:
    """Take a mistaken day out of a stream, and run again the nights that it made count as old."""
    from fdesl_tasks.monitoring.docs import refresh_index
    from fdesl_tasks.registry.forgetting import forget

    stream = open_stream(name, config)
    found = forget(stream.store, stream.kind, day)
    refresh_index(stream, ledger := found.ledger)
    say(f"{day} is forgotten. Its landed files are untouched: `{stream.command_for(day)}` brings it back.")
    if found.built_on:
        say(
            f"Later days built on it. `fdesl rebuild {name} --from {found.built_on[0]}` makes their "
            "verdicts, models and scores again without it.",
            "yellow",
        )
    if found.held_back:
        say(f"It made {counted(len(found.held_back), 'night')} count as old. They run again now.")
        try:
            ledger = _rebuild(stream, found.held_back[0])
        except FdeslError as error:
            again = f"fdesl rebuild {name} --from {found.held_back[0]}"
            raise FdeslError(f"{error} The day stays forgotten. `{again}` tries its nights again.") from None
    tell_live(stream, ledger)


def rebuild(
    name: StreamName,
    first: Annotated[
        date | None, typer.Option("--from", parser=parse_day, metavar="DAY", help="Default: the first day.")
    ] = None,
    same_rows: Annotated[
        bool,
        typer.Option(
            "--same-rows",
            help="Rebuild nothing: the files changed with the settings, and rows mean the same.",
        ),
    ] = False,
    config: ConfigFile = None,
) -> None:
    """Make the rows, models and scores again from the landed files, with today's settings and labels."""
    from fdesl_tasks.registry.row_settings import record_settings

    stream = open_stream(name, config)
    if same_rows:
        if first:
            raise typer.BadParameter("give --from or --same-rows, not both")
        record_settings(stream)
        say(f"The nights of {name} go on with the new settings, and with the rows and models that it has.")
    else:
        tell_live(stream, _rebuild(stream, first))


def _rebuild(stream: "Stream", first: date | None) -> "Ledger":
    from fdesl_tasks.night.running import rebuild
    from fdesl_tasks.registry.drafts import open_draft

    draft = open_draft(stream, first)
    if first and draft.days[0] < first:
        say(
            f"The store has lost files from before {first}, so the rebuild starts on {draft.days[0]}.",
            "yellow",
        )
    say(f"Rebuilding {counted(len(draft.days), 'day')}. Nothing changes for consumers until all are done.")
    with logging_to_terminal(verbose=False), showing_progress():
        ledger = rebuild(
            stream,
            draft,
            lambda day, entry: say(day_summary(day, entry), VERDICT_STYLES.get(entry.verdict, "")),
        )
    if draft.left:
        unused = " Their rows are no longer used." if draft.anew else ""
        left = abbreviate([str(day) for day in draft.left])
        say(f"These days were not made again, and keep their scores: {left}.{unused}", "yellow")
    if lost := [str(day) for day in draft.damage.days if day not in draft.days]:
        say(
            f"These days were not made again, so what they lost counts as pruned: {abbreviate(lost)}.",
            "yellow",
        )
    return ledger


def restore_for(stream: "Stream", days: list[date]) -> None:
    """Lets a forced run of some days make again what the store has lost of them.

    A lost model, label copy or record takes a rebuild. That is done only if it replaces no scores but those
    of these days and of the stream's last one.
    """
    from fdesl_tasks.ingest.landing import Listing
    from fdesl_tasks.registry.damage import find_damage, reopen_day
    from fdesl_tasks.registry.ledger import read_ledger
    from fdesl_tasks.registry.row_settings import check_settings

    damage = find_damage(stream, ledger := read_ledger(stream.store))
    if damage.first is None:
        return
    replaced = {day for day in list(ledger.accepted())[1:] if day >= damage.first and ledger.days[day].scores}
    if damage.needs_rebuild and replaced <= set(days) and days[-1] >= damage.first:
        check_settings(stream, ledger)
        say("The store has lost files that these days need.", "yellow")
        _rebuild(stream, damage.first)
        return
    for day in days:
        if day in damage.days and Listing.of(stream.input, day).files:
            reopen_day(stream, damage, ledger, day)
