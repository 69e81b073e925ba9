"""Which of the objects under a day's prefix hold data."""

from dataclasses import dataclass
from pathlib import Path

_MARKERS = {"_success", "_metadata", "_common_metadata", "_manifest", "thumbs.db", "desktop.ini"}
_MARKER_STARTS = ("_started_", "_committed_", "_success.", "~$")
_MARKER_ENDS = ("$folder$", ".crc", ".md5", ".sha1", ".sha256")
_UNFINISHED_ENDS = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "._copying_", "~")
_WORK_FOLDERS = {"_temporary", "_spark_metadata", "_delta_log", "__macosx"}


@dataclass(frozen=True)
class LandedFile:
    """A local copy of a landed object."""

    name: str
    """The key below the day's prefix."""
    path: Path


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
