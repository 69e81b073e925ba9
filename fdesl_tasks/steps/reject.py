"""Ends the run of a day whose files or rows are unfit."""

from typing import NoReturn

from fdesl_tasks.errors import DayFailedError
from fdesl_tasks.registry.results import Delivery
from fdesl_tasks.registry.transitions import record_rejection
from fdesl_tasks.steps.report import close_night
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream


def reject(stream: Stream, run: keys.Run, files: Delivery, reasons: tuple[str, ...]) -> NoReturn:
    record_rejection(stream.store, run, files, reasons)
    close_night(stream, run.day)
    raise DayFailedError(
        f"{run.day} is rejected. {' '.join(reasons)} Mend the files or the suite, then run "
        f"`{stream.command_for(run.day)}`."
    )
