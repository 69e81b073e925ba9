"""What settings share: their base class, and locations with the day in them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from string import Formatter
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

Name = Annotated[str, Field(coerce_numbers_to_str=True)]


def choices(annotation: Any) -> list[Any]:
    """The keywords that a setting's type allows."""
    if get_origin(annotation) is Literal:
        return list(get_args(annotation))
    return [choice for inner in get_args(annotation) for choice in choices(inner)]


def keyword(typed: str, keywords: Iterable[Any]) -> str:
    """The keyword that was typed in whatever letter case, or else the text as it is."""
    return next((word for word in keywords if isinstance(word, str) and word.lower() == typed.lower()), typed)


class Settings(BaseModel):
    """A frozen group of settings that refuses keys it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _any_letter_case(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, str) and info.field_name:
            return keyword(value, choices(cls.model_fields[info.field_name].annotation))
        return value


# Days that a format without a year, a month, a day or zero padding cannot keep apart.
_PROBES = [date(2021, month, day) for month in (1, 10, 11) for day in (1, 10, 11)] + [date(2022, 1, 1)]


@dataclass(frozen=True)
class DayLocation:
    """A location such as `s3://raw/dock/{day}/`, split into its fixed root and the part that varies."""

    root: str
    pattern: str

    @classmethod
    def parse(cls, template: str) -> "DayLocation":
        try:
            fields = {field for _, field, _, _ in Formatter().parse(template) if field is not None}
        except ValueError:
            fields = set()
        if fields != {"day"}:
            raise ValueError("must hold {day} or {day:%Y/%m/%d}, and no other braces")
        cut = template.rfind("/", 0, template.index("{")) + 1
        location = cls(template[:cut] or "./", template[cut:])
        if location.root == "s3://":
            raise ValueError("cannot have the day in the bucket's name")
        prefixes = [location.prefix(day) for day in _PROBES]
        if any(sum(other.startswith(prefix) for other in prefixes) > 1 for prefix in prefixes):
            raise ValueError("must give each day a place of its own: use the year, the month and the day")
        return location

    def prefix(self, day: date) -> str:
        """What the keys of a day's files start with, below the root."""
        return self.pattern.format(day=day)

    def show(self, day: date) -> str:
        return self.root + self.prefix(day)
