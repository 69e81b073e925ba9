"""Long work says here how far it has come. A command in a terminal shows that, and nothing else reads it."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypeVar

T = TypeVar("T")


@dataclass(eq=False)
class Task:
    """The work changes its fields as it goes, which costs nothing."""

    description: str
    total: float | None = None
    """In any unit. None if the end is not known."""
    done: float = 0
    started: float = field(default_factory=time.monotonic)


_running: list[Task] = []


def running() -> list[Task]:
    """The tasks under way in all threads, the oldest first."""
    return _running.copy()


@contextmanager
def task(description: str, total: float | None = None) -> Iterator[Task]:
    _running.append(started := Task(description, total))
    try:
        yield started
    finally:
        _running.remove(started)


def track(items: Collection[T], description: str) -> Iterator[T]:
    """For a loop, as in `for step in track(range(steps), "training")`."""
    with task(description, len(items)) as looping:
        for item in items:
            yield item
            looping.done += 1
