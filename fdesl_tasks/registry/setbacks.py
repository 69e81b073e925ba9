"""Why a run's candidate is not ready. A task that is killed cannot say so, so each says it beforehand."""

from collections.abc import Iterator
from contextlib import contextmanager

from fdesl_tasks.errors import StoreError
from fdesl_tasks.registry.failures import cause_of
from fdesl_tasks.registry.results import Setback
from fdesl_tasks.storage import Store, keys

_KILLED = "Its process ended without a word, as when it is killed for want of memory."
_NOT_STARTED = "A task did not start. No worker may serve its queue, or all were busy for too long."


@contextmanager
def noting_setback(store: Store, run: keys.Run) -> Iterator[None]:
    """Leaves a cause in the run's `Setback` unless the block comes to its end."""
    Setback(cause=_KILLED).save(store, run)
    try:
        yield
    except StoreError:
        raise
    except BaseException as error:  # Airflow's time-out is no `Exception`
        Setback(cause=cause_of(error)).save(store, run)
        raise
    Setback(cause="").save(store, run)  # a worker need not be allowed to delete


def setback_of(store: Store, run: keys.Run) -> str:
    """In words, for a run that planned a candidate and has none."""
    found = Setback.find(store, run)
    return f"The training did not finish. {found.cause if found and found.cause else _NOT_STARTED}"
