"""What all groups of settings share."""

from collections.abc import Iterable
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
