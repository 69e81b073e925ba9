"""Draws the work that reports to `fdesl_tasks.common.progress`, on standard error and only in a terminal."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from fdesl_tasks.cli.common import cell, err, out
from fdesl_tasks.common import progress

_QUIET_SECONDS = 0.5
"""Work that ends sooner is never drawn."""


@contextmanager
def showing_progress() -> Iterator[None]:
    """What is said meanwhile goes above the bars, which leave no trace at the end."""
    if not err.is_interactive:
        yield
        return
    with Live(console=err, get_renderable=_bars, transient=True, redirect_stdout=False) as live:
        if shares_the_screen := out.is_interactive:
            out.push_render_hook(live)
        try:
            yield
        finally:
            if shares_the_screen:
                out.pop_render_hook()


def _bars() -> RenderableType:
    now, grid = time.monotonic(), Table.grid(padding=(0, 1))
    grid.add_column(min_width=24, max_width=40, no_wrap=True)
    for depth, task in enumerate(progress.running()):
        if (seconds := now - task.started) >= _QUIET_SECONDS:
            grid.add_row(
                cell("  " * depth + task.description),
                ProgressBar(task.total or None, task.done, width=24),
                cell(f"{min(task.done / task.total, 1):4.0%}" if task.total else ""),
                cell(timedelta(seconds=int(seconds)), "dim"),
            )
    return grid if grid.row_count else Group()
