"""`fdesl run`."""

from datetime import UTC, date, datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fdesl_tasks.cli.common import (
    VERDICT_STYLES,
    ConfigFile,
    FirstDay,
    LastDay,
    StreamName,
    complain,
    day_summary,
    logging_to_terminal,
    open_stream,
    parse_day,
    say,
)
from fdesl_tasks.cli.progress_bars import showing_progress
from fdesl_tasks.cli.recovery import restore_for
from fdesl_tasks.common import progress
from fdesl_tasks.common.packages import large_imports
from fdesl_tasks.common.text import abbreviate, counted
from fdesl_tasks.errors import FdeslError, LedgerError, SettingsChangedError

if TYPE_CHECKING:
    pass


def run(
    name: StreamName,
    day: Annotated[
        date | None, typer.Option(parser=parse_day, metavar="DAY", help="Default: the last that ended.")
    ] = None,
    first: FirstDay = None,
    last: LastDay = None,
    force: Annotated[
        bool,
        typer.Option("--force", help="Wait neither for files nor for earlier days, and remake lost files."),
    ] = False,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="Say what each step did.")] = False,
    config: ConfigFile = None,
) -> None:
    """Run a day, or a range of days, through the DAG's steps without a scheduler."""
    if day and (first or last):
        raise typer.BadParameter("give --day, or --from and --to, not both")
    if last and not first:
        raise typer.BadParameter("--to needs --from")
    stream = open_stream(name, config)
    last = day or last or stream.settings.last_ended_day(datetime.now(UTC))
    first = first or last
    if first > last:
        raise typer.BadParameter(f"the range starts on {first}, after its end on {last}")
    from fdesl_tasks.ingest.completeness import check_day

    for end in (first, last):
        check_day(stream.settings, end, datetime.now(UTC))
    days = [first + timedelta(days=step) for step in range((last - first).days + 1)]

    if force:
        restore_for(stream, days)

    failed, empty = [], 0
    with logging_to_terminal(verbose), showing_progress(), progress.task("loading") as task:
        with large_imports():
            from fdesl_tasks.night.running import run_day
            from fdesl_tasks.registry.failures import noting_process

        task.total = len(days) if len(days) > 1 else None

        def show_step(current: date, step: str) -> None:
            task.description = f"{current} {step}"

        for current in days:
            try:
                with noting_process(stream.store, current):
                    entry = run_day(stream, current, force=force, on_step=partial(show_step, current))
            except FdeslError as error:
                complain(str(error))
                if isinstance(
                    error, LedgerError | SettingsChangedError
                ):  # every later day would say the same
                    raise typer.Exit(1) from None
                failed.append(str(current))
            else:
                empty += entry.verdict == "no_data"
                if entry.verdict != "no_data" or len(days) == 1:
                    say(day_summary(current, entry), VERDICT_STYLES.get(entry.verdict, ""))
            task.done += 1
    if len(days) > 1:
        say(
            f"{counted(len(days), 'day')}: {len(days) - empty - len(failed)} done, {empty} without "
            f"data, {len(failed)} failed."
        )
        if failed:
            complain(f"These days failed: {abbreviate(failed, 10)}.")
    raise typer.Exit(1 if failed else 0)
