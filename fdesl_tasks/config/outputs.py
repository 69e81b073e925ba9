"""What leaves a stream besides its store: alerts, a Delta table and MLflow's mirror."""

import re
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from fdesl_tasks.config.base import Settings


class Alerts(Settings):
    """Alerts through Airflow's notifiers. Without a destination they go only to the task's log."""

    webhook: str | None = None
    """The id of an Airflow connection of type `http`. Each alert is posted to it as JSON."""
    slack: str | None = None
    """The id of an Airflow connection of type `slackwebhook`."""
    email: tuple[str, ...] = ()
    """The addresses to write to."""
    smtp: str = "smtp_default"
    """The id of the Airflow connection of type `smtp` that sends the e-mail."""
    notices: bool = True
    """Whether to tell of an overlap that has begun, which calls for no action."""
    missing_days: int = Field(default=1, ge=1)
    """Days in a row without data that make an alert. A site that closes at weekends wants 3."""
    accuracy_drop: float = Field(default=0.1, gt=0, le=1)
    """How far accuracy or skill must fall below its recent median, beyond chance, to make an alert."""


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
