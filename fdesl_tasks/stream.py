"""A configured stream, with its stores opened."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from fdesl_tasks.config import Config, S3Settings, StreamSettings
from fdesl_tasks.config.base import DayLocation
from fdesl_tasks.config.stream import Device
from fdesl_tasks.errors import ConfigError
from fdesl_tasks.features.faults import SensorFault
from fdesl_tasks.features.maintenance import declared
from fdesl_tasks.ingest.landing import Landing
from fdesl_tasks.kinds import Kind, kind_of
from fdesl_tasks.storage import Store, keys, open_store
from fdesl_tasks.storage.overlay import OverlaidStore
from fdesl_tasks.storage.records import fingerprint

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

ClientFactory = Callable[[S3Settings], "S3Client"]


def default_client(settings: S3Settings) -> "S3Client":
    from fdesl_tasks.storage import s3

    return s3.default_client(settings)


class Stream:
    """Nothing is contacted until it is used."""

    def __init__(self, config: Config, name: str, client_factory: ClientFactory = default_client) -> None:
        self.config = config
        self.name = name
        self.settings: StreamSettings = config.stream(name)
        self._client_factory = client_factory

    @cached_property
    def kind(self) -> Kind:
        kind = kind_of(self.settings)
        kind.base_folder, kind.device = self.config.path.parent, self.scoring_device
        return kind

    @cached_property
    def store(self) -> Store:
        """The stream's own part of the store."""
        return self._open(f"{self.config.store.rstrip('/')}/{self.name}")

    @cached_property
    def input(self) -> Landing:
        landing, theirs = self._landing(self.settings.input, must_exist=True), self.settings.folder_timezone
        return replace(landing, zones=(ZoneInfo(theirs), self.settings.zone)) if theirs else landing

    @cached_property
    def labels(self) -> Landing | None:
        """With the answers given in the browser. They lie in the store, as a landing is only ever read."""
        if not self.settings.labels:
            return None
        landing = self._landing(self.settings.labels, must_exist=False)

        def place(key: str) -> str | None:
            day = keys.day_of_answers(key)
            return landing.location.prefix(day) + keys.ANSWERS if day else None

        return replace(landing, store=OverlaidStore(landing.store, self.store, keys.REQUESTS, place))

    @cached_property
    def label_reading(self) -> str:
        """A fingerprint of the settings that label files are read with."""
        return fingerprint([self.settings.reading, self.settings.validation.max_quarantined_share])

    @cached_property
    def maintenance(self) -> list[SensorFault]:
        """The setting, as repairs of the stored rows."""
        kind, entries = self.kind, self.settings.maintenance
        if not entries:
            return []
        if not kind.has_sensors:
            raise ConfigError(f"`maintenance` is about sensors, and a {self.settings.kind} stream has none.")
        aliases, offsets = kind.aliases, kind.row_recipe({}).get("offsets", {})
        faults = declared(
            entries,
            self.settings.zone,
            lambda written: aliases.get(name := kind.feature_name(written), name),
            {kind.feature_name(name): by for name, by in offsets.items()},
        )
        if words := [
            fault.feature for fault in faults if fault.conversion and fault.feature in kind.categories
        ]:
            raise ConfigError(f"`maintenance` cannot scale {words[0]}, which holds words.")
        return faults

    @property
    def training_device(self) -> Device:
        return self.settings.training.device or self.settings.device or self.config.device

    @property
    def scoring_device(self) -> Device:
        return self.settings.scoring.device or self.settings.device or self.config.device

    @property
    def delta_location(self) -> str | None:
        written = self.settings.publish.delta
        return written and self.config.resolve(written).rstrip("/")

    def with_store(self, store: Store) -> "Stream":
        twin = copy(self)
        twin.store, twin.kind, twin._client_factory = store, self.kind, lambda _: self.client
        return twin

    def read_file(self, location: str) -> tuple[str, bytes | None]:
        """A file that the settings name: its full address, and its content if it exists."""
        folder, _, name = (url := self.config.resolve(location)).rpartition("/")
        blob = self._open(folder).get(name)
        return url, blob.data if blob else None

    def command_for(self, day: date) -> str:
        """The command that runs a day again, as messages quote it."""
        return f"fdesl run {self.name} --day {day}"

    def _landing(self, template: str, *, must_exist: bool) -> Landing:
        location = DayLocation.parse(template)
        return Landing(
            self._open(location.root, must_exist=must_exist), location, self.settings.complete.marker
        )

    def _open(self, location: str, *, must_exist: bool = False) -> Store:
        return open_store(self.config.resolve(location), lambda: self.client, must_exist=must_exist)

    @cached_property
    def client(self) -> "S3Client":
        return self._client_factory(self.config.s3)
