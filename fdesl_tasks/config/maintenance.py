"""What a person knows about a stream's sensors."""

from datetime import datetime
from typing import Any, Literal, Self

from pydantic import field_validator, model_validator

from fdesl_tasks.config.base import Name, Settings


class Maintenance(Settings):
    """A list of what you know about the sensors. Each entry has a `state`, or a `scale` and an `offset`."""

    feature: Name
    """The sensor's column, or its `READER:PORT`."""
    since: datetime
    """The first day or moment for which the entry holds, in the stream's zone."""
    until: datetime | None = None
    """The first day or moment for which it no longer holds."""
    ids: tuple[Name, ...] = ()
    """The things for which it holds. By default, all."""
    state: Literal["broken"] | None = None
    """The readings of a broken sensor are left out."""
    scale: float = 1
    """Each reading is multiplied by this."""
    offset: float = 0
    """Then this is added."""

    @field_validator("since", "until", mode="before")
    @classmethod
    def _no_bare_number(cls, moment: Any) -> Any:
        """pydantic would take 20260309 for seconds since 1970."""
        if str(moment).replace(".", "").isdigit():
            raise ValueError(f"write it as 2026-03-09 or 2026-03-09 14:00, not {moment}")
        return moment

    @field_validator("ids", mode="before")
    @classmethod
    def _one_or_more(cls, ids: Any) -> Any:
        return [ids] if isinstance(ids, str | int) else ids

    @model_validator(mode="after")
    def _says_one_thing(self) -> Self:
        if bool(self.state) == ((self.scale, self.offset) != (1, 0)):
            raise ValueError(f"give {self.feature} either `state: broken`, or a `scale` or an `offset`")
        if not self.scale:
            raise ValueError("a `scale` of 0 leaves no reading; use `state: broken`")
        if self.until and self.until.replace(tzinfo=None) <= self.since.replace(tzinfo=None):
            raise ValueError("`until` is when the entry stops holding, so it must be later than `since`")
        return self
