"""A limit on how long a page waits for a store."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

from fdesl_tasks.errors import StoreError

T = TypeVar("T")

SECONDS = 20.0


def begin(work: Callable[[], T], stream: str) -> Callable[[], T]:
    """Starts the work, and gives a function that waits for it until the time is up.

    A read from a hung mount cannot be interrupted, so its thread is left behind, and holds up no exit.
    """
    answer, end = Future[T](), time.monotonic() + SECONDS

    def attempt() -> None:
        try:
            answer.set_result(work())
        except Exception as error:
            answer.set_exception(error)

    def wait() -> T:
        try:
            return answer.result(max(end - time.monotonic(), 0))
        except TimeoutError:
            raise StoreError(f"The store of {stream} has not answered in {SECONDS:g} seconds.") from None

    Thread(target=attempt, daemon=True).start()
    return wait
