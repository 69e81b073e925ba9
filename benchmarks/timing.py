"""What the speed benchmarks share: fresh processes, peak memory, and the quickest of some tries."""

import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")


class Cost(NamedTuple):
    seconds: float
    peak_gb: float


def seconds(
    work: Callable[[], object], tries: int = 1, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The quickest of some tries."""
    taken = []
    for _ in range(tries):
        started = clock()
        work()
        taken.append(clock() - started)
    return min(taken)


def cpu_seconds(work: Callable[[], object], tries: int = 1) -> float:
    """Of all threads together. Other work on the machine sways this less."""
    return seconds(work, tries, time.process_time)


def cost(work: Callable[[], object]) -> Cost:
    """The time that the work takes, and the most memory that this process has ever held."""
    taken = seconds(work)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(taken, peak / 1e9)


def in_fresh_process(function: Callable[..., T], *arguments: Any) -> T:
    with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
        return fresh.submit(function, *arguments).result()
