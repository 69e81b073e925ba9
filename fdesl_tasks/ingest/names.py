"""Which of the objects under a day's prefix hold data."""

import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

_MARKERS = {"_success", "_metadata", "_common_metadata", "_manifest", "manifest", "thumbs.db", "desktop.ini"}
_MARKER_STARTS = ("_started_", "_committed_", "_success.", "~$")
_MARKER_ENDS = ("$folder$", ".crc", ".md5", ".sha1", ".sha256", ".metadata")
_UNFINISHED_ENDS = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "._copying_", "~")
_WORK_FOLDERS = {"_temporary", "_spark_metadata", "_delta_log", "__macosx"}

FIREHOSE_NAME = re.compile(r"(?P<stream>[^/]+)-\d+-(?P<time>\d{4}(-\d\d){5})-[0-9A-Za-z-]{8,}[^/]*$")
"""The delivery stream, its version, a time and a random suffix."""


@dataclass(frozen=True)
class LandedFile:
    """A local copy of a landed object."""

    name: str
    """The key below the day's prefix."""
    path: Path

    @property
    def is_manifest(self) -> bool:
        """Whether it is a list of other files, as Athena leaves one beside its results."""
        if "manifest" not in self.name.lower() or not self.path.is_file():
            return False
        with self.path.open("rb") as file:
            return file.read(5) in (b"s3://", b"")


def is_data_file(name: str) -> bool:
    """False for markers, checksums, folder placeholders, and hidden or unfinished files."""
    *folders, base = name.lower().split("/")
    return not (
        not base
        or any(part.startswith(".") for part in (*folders, base))
        or _WORK_FOLDERS.intersection(folders)
        or base in _MARKERS
        or base.startswith(_MARKER_STARTS)
        or base.endswith(_MARKER_ENDS + _UNFINISHED_ENDS)
    )


def partitions(name: str) -> dict[str, str | None]:
    """The columns that Hive and Spark put into folder names, as in `reader=dock1/shift=early/part-0.csv`."""
    pairs = (map(unquote, folder.split("=", 1)) for folder in name.split("/")[:-1] if "=" in folder)
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}
