"""Finds the kinds of stream, and the settings that each adds."""

from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, cast

from fdesl_tasks.config.base import Settings

GROUP = "fdesl.kinds"
BUILT_IN = {
    name: EntryPoint(name, f"fdesl_tasks.kinds.{name}:{name.title()}Kind", GROUP)
    for name in ("rfid", "reviews", "table", "documents")
}
"""Not left to the package's metadata, so that they also work in a checkout that is not installed."""
added_keys: set[str] = set()
"""The settings of the kinds that have been loaded, among which to suggest one for a misspelled key."""


@cache
def kind_class(name: str) -> Any:
    """The subclass of `fdesl_tasks.kinds.Kind` that is registered under a name."""
    points = BUILT_IN if name in BUILT_IN else BUILT_IN | {p.name: p for p in entry_points(group=GROUP)}
    if name not in points:
        raise ValueError(
            f"{name!r} is not a kind; use one of {', '.join(points)}, or install the package that adds it"
        )
    try:
        return points[name].load()
    except (ImportError, AttributeError) as error:
        raise ValueError(f"the kind {name!r} cannot be loaded from {points[name].value}: {error}") from None


@cache
def kind_settings_class(name: str) -> type[Settings]:
    """A kind's own settings. The built-in kinds accept each other's, as a shared YAML anchor needs."""
    groups = {kind_class(kind).settings_class: None for kind in (BUILT_IN if name in BUILT_IN else [name])}
    groups.pop(Settings, None)
    merged = cast(type[Settings], type("KindSettings", (*groups, Settings), {}))
    added_keys.update(merged.model_fields)
    return merged
