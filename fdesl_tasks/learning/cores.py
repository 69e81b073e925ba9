"""Shares work out among the cores, without torch."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from fdesl_tasks.model.runtime import usable_cpus

Jobs = Sequence[Callable[[], Any]]


def on_all_cores(jobs: Jobs, set_up_thread: Callable[[], None] | None = None) -> list[Any]:
    """Runs jobs on the cores that the task may use. The first stays in this thread, with its GPU.

    Each job keeps to one core and to random numbers of its own, so no result depends on the number of cores.
    """
    if len(jobs) == 1 or (cores := usable_cpus()) == 1:
        return [job() for job in jobs]
    pool = ThreadPoolExecutor(cores, initializer=set_up_thread)
    try:
        others = [pool.submit(job) for job in jobs[1:]]
        return [jobs[0](), *(each.result() for each in others)]
    finally:
        pool.shutdown(cancel_futures=True)
