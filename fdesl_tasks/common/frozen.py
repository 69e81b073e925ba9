"""The base of the small records that decisions are made from."""

from typing import Any, Self

from pydantic import BaseModel, ConfigDict


class Frozen(BaseModel):
    """Fields that a later release added are kept, so that reading and writing a record loses none."""

    model_config = ConfigDict(frozen=True, extra="allow")

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields replaced."""
        if unknown := changes.keys() - type(self).model_fields.keys():
            raise TypeError(f"{type(self).__name__} has no field {unknown.pop()!r}")
        return self.model_copy(update=changes)
