"""The `fdesl` command. Each command imports what it needs when it runs, so that the others start fast."""

import atexit
import gc
import sys
from collections.abc import Callable

import typer

from fdesl_tasks.cli import (
    ask,
    demo,
    explain,
    init,
    inspect,
    models,
    recovery,
    rehearse,
    run,
    score,
    status,
    stays,
    upkeep,
)
from fdesl_tasks.cli.common import complain
from fdesl_tasks.errors import FdeslError

app = typer.Typer(
    help="Carries a classifier across changes of its features.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
_PANELS: dict[str, list[Callable[..., None]]] = {
    "First steps": [demo.demo, rehearse.rehearse, init.init],
    "Every day": [
        demo.up,
        run.run,
        status.status,
        status.report,
        stays.stays,
        explain.explain,
        ask.ask,
        inspect.inspect,
        score.score,
    ],
    "Models": [status.history, models.rollback, models.pin, models.unpin, models.promote, models.rescore],
    "Upkeep": [upkeep.check, upkeep.prune, upkeep.sync, recovery.repair, recovery.forget, recovery.rebuild],
}
for panel, commands in _PANELS.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)


def main() -> None:
    atexit.register(gc.freeze)  # or Python spends a second on collecting the libraries' objects as it ends
    try:
        app()
    except FdeslError as error:
        complain(str(error))
        sys.exit(1)
