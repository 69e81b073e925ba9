"""The whole of `fdesl.yaml`."""

import re
from pathlib import Path

from pydantic import Field, PrivateAttr, field_validator

from fdesl_tasks.common.text import abbreviate
from fdesl_tasks.config.base import Settings
from fdesl_tasks.config.stream import Device, StreamSettings
from fdesl_tasks.errors import ConfigError

STREAM_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}")


class S3Settings(Settings):
    """How to reach S3. Credentials come from boto3's usual chain, and never from this file."""

    endpoint_url: str | None = None
    """The address of an S3-compatible server. `AWS_ENDPOINT_URL` works too."""
    region: str | None = None
    """The region, where the environment names none."""
    connection_id: str | None = None
    """An Airflow connection of type `aws`, for tasks to use in place of the chain."""
    attempts: int = Field(default=6, ge=1)
    """Tries for each request. Six outlast a restart of the server of 7 seconds, and eight one of 30."""


class Config(Settings):
    """The keys beside `streams`."""

    store: str = Field(min_length=1)
    """The folder or `s3://` prefix that holds all state, models and scores."""
    streams: dict[str, StreamSettings] = Field(min_length=1)
    """The streams by name."""
    device: Device = "auto"
    """Where training and scoring run. By default a GPU is used if there is one."""
    expectations: str = "expectations"
    """The folder of your own suites."""
    s3: S3Settings = S3Settings()

    _path: Path = PrivateAttr(default=Path("fdesl.yaml"))

    @field_validator("streams")
    @classmethod
    def _usable_names(cls, streams: dict[str, StreamSettings]) -> dict[str, StreamSettings]:
        for name in streams:
            if not STREAM_NAME.fullmatch(name):
                raise ValueError(f"{name!r} cannot name a DAG and a folder: use letters, digits, - and _")
        return streams

    @property
    def path(self) -> Path:
        """The file that these settings came from."""
        return self._path

    def read_from(self, path: Path) -> "Config":
        self._path = path.absolute()
        return self

    def resolve(self, location: str) -> str:
        """Makes a folder absolute, starting at the settings file. URLs stay as they are."""
        return location if "://" in location else str(self._path.parent / Path(location).expanduser())

    def stream(self, name: str) -> StreamSettings:
        if name not in self.streams:
            raise ConfigError(
                f"{self._path} has no stream {name!r}. It has: {abbreviate(list(self.streams), 20)}."
            )
        return self.streams[name]
