"""Calls a step with the stored results that its signature names."""

from collections.abc import Callable
from typing import Any, TypeVar, get_args, get_type_hints

from fdesl_tasks.registry.results import StepResult
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream

T = TypeVar("T")


def call(step: Callable[..., T], stream: Stream, run: keys.Run, **options: Any) -> T:
    """A parameter that may be None gets None if the run has no such result."""
    for name, hint in get_type_hints(step).items():
        result, *optional = get_args(hint) or (hint,)
        if name != "return" and isinstance(result, type) and issubclass(result, StepResult):
            options[name] = (result.find if optional else result.load)(stream.store, run)
    return step(stream, run, **options)
