"""Keeps the garbage collector from going over the large libraries again and again."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def large_imports() -> Iterator[None]:
    """For the imports of torch or Great Expectations, whose million objects live as long as the process.

    Whatever exists at the end is left out of all later collections. So this is only for fdesl's own
    processes, and does nothing once the modules are loaded.
    """
    modules, was_enabled = len(sys.modules), gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules:
            gc.freeze()
        if was_enabled:
            gc.enable()
