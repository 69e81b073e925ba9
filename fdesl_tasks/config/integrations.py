"""The tools outside the store that follow a stream."""

import re
from urllib.parse import urlsplit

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


class Mlflow(Settings):
    """An MLflow server that mirrors the stream's versions. Needs the extra `mlflow`."""

    tracking_uri: str
    """The server's `http://` or `https://` address. Credentials come from MLflow's own variables."""
    name: str | None = Field(default=None, pattern=r"^\w[\w .-]{0,199}$")
    """Of the experiment and the registered model, for this stream alone. By default `fdesl_STREAM`."""
    alias: str = Field(default="live", pattern=r"^[A-Za-z0-9_-]{1,255}$")
    """The alias that follows the live version."""

    @field_validator("tracking_uri")
    @classmethod
    def _a_server(cls, uri: str) -> str:
        parts = urlsplit(uri)
        if parts.scheme not in {"http", "https"} or not parts.hostname:
            raise ValueError("must be a server's address, such as http://localhost:5000")
        if "@" in parts.netloc:
            raise ValueError("must hold no login; set MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD")
        return uri

    @field_validator("alias")
    @classmethod
    def _not_reserved(cls, alias: str) -> str:
        if re.fullmatch(r"latest|v\d+", alias, re.IGNORECASE):
            raise ValueError("is reserved by MLflow; use a word such as live or champion")
        return alias

    def name_for(self, stream: str) -> str:
        return self.name or f"fdesl_{stream}"
