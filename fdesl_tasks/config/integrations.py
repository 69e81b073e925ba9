"""The tools outside the store that follow a stream."""

from pydantic import Field, field_validator

from fdesl_tasks.config.base import Settings


class Publish(Settings):
    """Where the scores go besides the store."""

    delta: str | None = Field(default=None, min_length=1)
    """The folder or `s3://` prefix of a Delta table for this stream alone. Needs the extra `delta`."""

    @field_validator("delta")
    @classmethod
    def _one_table(cls, location: str | None) -> str | None:
        if location and "://" in location and not location.startswith("s3://"):
            raise ValueError("must be a folder or an s3:// address")
        if location and "{" in location:
            raise ValueError("is one table for all days, so it takes no {day} or other braces")
        return location
