"""Tag reads. An observation is a tag's RSSI, in dBm, at the feature `reader:antenna`."""

import base64
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise
from typing import Any

import polars as pl

from fdesl_tasks.config.inputs import InputSettings
from fdesl_tasks.ingest.layouts import Layout, LayoutSet, folded
from fdesl_tasks.ingest.names import FIREHOSE_NAME, partitions
from fdesl_tasks.ingest.quarantine import QuarantineFilter
from fdesl_tasks.ingest.reader import TIME_NAMES, FileReader
from fdesl_tasks.ingest.values.numbers import large_numbers, small_numbers
from fdesl_tasks.ingest.values.text import (
    NAME_FAULT,
    as_text,
    by_distinct,
    epcs,
    joined,
    names,
    whole_names,
    without_placeholders,
)

EPC_FAULT = "is damaged, or was turned into a number by a spreadsheet"
EPC_NAMES = ("epc", "epc_hex", "id_hex", "tag_epc", "tag_id", "tag", "id")

_READER_NAMES = ("reader", "reader_name", "hostname", "reader_id", "host")
_ANTENNA_NAMES = (
    "antenna",
    "antenna_port",
    "antenna_id",
    "ant",
    "port",
    "AntennaPortNumber",
    "antenna_number",
    "antenna_no",
)
_TIME_NAMES = (
    "first_seen_timestamp",
    "first_seen_timestamp_utc",
    *TIME_NAMES,
    "read_time",
    "first_seen",
    "FirstSeenTime",
    "FirstSeenTime.LocalDateTime",
    "LastSeenTime",
    "last_seen_timestamp",
)
_HEARTBEAT = {"heartbeat": ["isHeartBeat"]}
_LARGEST_RSSI = 255
PART_READS = 4_000_000
"""About how many tag reads are worked on at once, which bounds the memory beyond the reads themselves."""
_ALWAYS = timedelta(days=1000)
_HINTS = {"id": "category", "reader": "category", "antenna": "category", "rssi": "number", "time": "time"}

LAYOUTS = (
    Layout(
        "Impinj IoT events",
        needs={
            "time": ["timestamp"],
            "antenna": ["tagInventoryEvent.antennaPort"],
            "rssi": ["tagInventoryEvent.peakRssiCdbm"],
        },
        may_have={
            "id": ["tagInventoryEvent.epcHex"],
            "base64 id": ["tagInventoryEvent.epc"],
            "reader": ["hostname"],
        },
    ),
    Layout(
        "Zebra IoT Connector",
        needs={"id": ["data.idHex"], "time": ["timestamp"], "rssi": ["data.peakRssi"]},
        may_have={"antenna": ["data.antenna"], "reader": ["data.hostName", *_READER_NAMES]},
    ),
    Layout(
        "Speedway Connect",
        needs={"id": ["epc"], "time": _TIME_NAMES, "antenna": ["antenna_port"], "rssi": ["peak_rssi"]},
        may_have={"reader": [*_READER_NAMES, "mac_address"], **_HEARTBEAT},
    ),
    Layout(
        "Impinj Octane SDK",
        needs={"id": EPC_NAMES, "time": _TIME_NAMES, "rssi": ["PeakRssiInDbm"]},
        may_have={"antenna": _ANTENNA_NAMES, "reader": [*_READER_NAMES, "ReaderIdentity", "reader_address"]},
    ),
    Layout(
        "tag reads",
        needs={
            "id": EPC_NAMES,
            "time": _TIME_NAMES,
            "rssi": ["rssi", "peak_rssi", "rssi_dbm", "peakRssiCdbm", "PeakRssiInDbm"],
        },
        may_have={"antenna": _ANTENNA_NAMES, "reader": _READER_NAMES, "date": ["date"], **_HEARTBEAT},
    ),
)

_ZEBRA_OTHER_EVENTS = {"heartbeat", "gpi", "gpo", "error", "warning", "firmwareupdateprogress", "userapp"}
_STAMP = re.compile(r"(^|[-_ .]+)(\d{4}-\d\d-\d\d|\d{8}T|\d{5,}(?![^-_ .])).*")
_EXTENSIONS = re.compile(
    r"(\.(csv|tsv|txt|log|jsonl?|ndjson|parquet|gz|bz2|xz|zst|snappy|zip))+$", re.IGNORECASE
)
_PARTITION = re.compile(r"[\d:_T-]*|(year|month|day|date|dt|hour|minute|shift)=.*", re.IGNORECASE)
_DEVICE = re.compile(r"\w*(reader|device|host|gate|portal|door|dock)\w*=", re.IGNORECASE)
_COUNTER = re.compile(r"[-_.]?(0\d{2,}|\d{4,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}.*)$")
_PIECE = re.compile(r"^(part|chunk|batch|shard)[-_. ]?\d+$", re.IGNORECASE)
_YES = (True, "true", "True", "TRUE", "1")


def _reads_in(record: dict[str, Any]) -> Sequence[Any]:
    """A post wraps its reads in a list. Status events and heartbeats come among the reads, and are none."""
    if "tagInventoryEvent" in record:
        return (record,)
    for wrapper in ("tag_reads", "tagReads", "Tags"):
        if (
            type(record.get(wrapper)) is list
            and all(type(read) is dict for read in record[wrapper])
            and (record[wrapper] or wrapper != "Tags")
        ):
            reads = record.pop(wrapper)
            return [record | read for read in reads if _reads_in(read)]
    is_other = (
        ("eventType" in record and f"{record['eventType']}Event" in record)
        or ("data" in record and folded(str(record.get("type"))) in _ZEBRA_OTHER_EVENTS)
        or record.get("isHeartBeat", record.get("isHeartbeat")) in _YES
    )
    return () if is_other else (record,)


def reader_in_key(key: str, *, is_one_record: bool = False) -> str:
    """The file's folder or else its name, without the dates and counters that change from file to file."""
    *folders, base = key.split("/")
    if named := [folder for folder in folders if not _PARTITION.fullmatch(folder)]:
        return max(named[::-1], key=lambda folder: bool(_DEVICE.match(folder))).rpartition("=")[2]
    if found := FIREHOSE_NAME.match(base):
        return found["stream"]
    name = _PIECE.sub(r"\1", _STAMP.sub("", _EXTENSIONS.sub("", base)))
    return (_COUNTER.sub("", name) if is_one_record else name) or "reader"


def _from_base64(cells: pl.Series) -> pl.Series:
    def as_hex(text: str) -> str | None:
        bare = text.strip().rstrip("=")
        try:
            return base64.b64decode(bare + "=" * (-len(bare) % 4), b"-_", validate=True).hex().upper() or None
        except ValueError:
            return None

    return pl.Series([as_hex(text or "") for text in cells], dtype=pl.String)


def _antennas(cells: pl.Series) -> pl.Series:
    return without_placeholders(whole_names(cells))


class RfidReader(FileReader):
    known_layouts = LAYOUTS
    id_names = EPC_NAMES
    reads_bundles = True
    earliest = datetime(2001, 1, 1, tzinfo=UTC)  # a reader that has lost the time starts from 1970 or 2000

    @classmethod
    def parts(
        cls, records: pl.DataFrame, settings: InputSettings, day: date | None
    ) -> Iterator[pl.DataFrame]:
        """Very many reads come in parts of whole windows, in order of time."""
        count = -(-len(records) // PART_READS)
        if day is None or count == 1:
            yield records
            return
        midnight, window = settings.day_span(day)[0], timedelta(seconds=settings.kind_settings.window_seconds)
        sample = records["time"].gather_every(max(PART_READS // 1000, 1)).sort()
        marks = (sample[len(sample) * number // count] for number in range(1, count))
        edges = sorted({midnight + (mark - midnight) // window * window for mark in marks})
        # Files are mostly in order of time, so most blocks lie wholly inside a part or wholly outside it.
        blocks = [
            (block, block["time"].min(), block["time"].max())
            for block in records.iter_slices(PART_READS // 32 + 1)
        ]
        for start, end in pairwise([sample[0] - _ALWAYS, *edges, sample[-1] + _ALWAYS]):
            inside = [
                block
                if start <= first and last < end
                else block.filter(pl.col("time").is_between(start, end, "left"))
                for block, first, last in blocks
                if first < end and start <= last
            ]
            if inside:
                yield pl.concat(inside, rechunk=False)

    @classmethod
    def origins(cls, records: pl.DataFrame) -> list[str]:
        return [f"reader {feature.rpartition(':')[0]}" for feature in records["feature"].unique()]

    @classmethod
    def ids(cls, cells: pl.DataFrame, quarantine: QuarantineFilter) -> pl.Series:
        return quarantine.require(by_distinct(cells["id"], epcs), "id", EPC_FAULT)

    def layouts(self) -> LayoutSet:
        hints = {} if self.settings.time_format else _HINTS
        return replace(super().layouts(), records_in=_reads_in, hints=hints)

    def parse(self, cells: pl.DataFrame, quarantine: QuarantineFilter) -> pl.DataFrame:
        if "heartbeat" in cells.columns:
            quarantine.skip(as_text(cells["heartbeat"]).is_in(_YES[1:]))
        if "id" in cells.columns and cells["id"].dtype in (pl.String, pl.Categorical):
            quarantine.skip(cells["id"] == "*****")  # Speedway Connect's heartbeat
        return self.times(cells, quarantine).with_columns(
            id=self._tags(cells, quarantine),
            feature=self.count_features(self._features(cells, quarantine), "antenna", "antenna"),
            value=self._rssi(cells, quarantine),
        )

    def _tags(self, cells: pl.DataFrame, quarantine: QuarantineFilter) -> pl.Series:
        tags = by_distinct(cells["id"], epcs) if "id" in cells.columns else None
        if "base64 id" in cells.columns:
            decoded = by_distinct(cells["base64 id"], _from_base64)
            return quarantine.require(
                decoded if tags is None else tags.fill_null(decoded), "base64 id", "is damaged"
            )
        if tags is None:
            raise self.source.refusal("its events hold no EPC. Have the reader report `epc` or `epcHex`.")
        return quarantine.require(tags, "id", EPC_FAULT)

    def _features(self, cells: pl.DataFrame, quarantine: QuarantineFilter) -> pl.Series:
        if "antenna" in cells.columns:
            antennas = by_distinct(cells["antenna"], _antennas)
            quarantine.require(antennas, "antenna", "is no port or name")
        else:
            antennas = pl.repeat(self._only_antenna(), len(cells), dtype=pl.Categorical, eager=True)
        readers = by_distinct(cells["reader"], names) if "reader" in cells.columns else None
        is_set = "reader" in self.source.constants and (self.own.reader or self.own.reader_pattern)
        if is_set or readers is None or readers.null_count() == len(readers):
            unnamed = pl.Series(list(map(self._unnamed_reader, self.source.names)), dtype=pl.Categorical)
            return joined(unnamed.gather(self.source.places(cells["line"])[0]), ":", antennas)
        quarantine.require(readers, "reader", NAME_FAULT)
        return joined(readers, ":", antennas)

    def _only_antenna(self) -> str:
        if self.own.antenna is None:
            if self.settings.columns.antenna:
                raise self.source.refusal(
                    "has no column for the antenna. Check `columns.antenna`, or set `antenna`."
                )
            self.source.warn_of_columns(
                "names no antenna, so all reads count for antenna 1 (see `columns.antenna` and `antenna`)"
            )
        return str(self.own.antenna or 1)

    def _unnamed_reader(self, key: str) -> str:
        if self.own.reader_pattern:
            if not ((found := re.search(self.own.reader_pattern, key)) and found[1]):
                raise self.source.refusal("names no reader, and `reader_pattern` finds none in its key.")
            reader, origin = found[1], "`reader_pattern`"
        elif self.own.reader:
            reader, origin = self.own.reader, "`reader`"
        elif found := re.search(r"ReaderName=([^,;\n]+)", self.source.title):
            reader, origin = found[1].strip(), "the title lines"
        else:
            reader = reader_in_key(key, is_one_record=bool(self.source.joined_names))
            origin = "the file's key; see `reader` and `reader_pattern`"
            folders = [name for name in partitions(key) if not _PARTITION.fullmatch(f"{name}=")]
            if len(folders) > 1 and not any(_DEVICE.match(f"{name}=") for name in folders):
                self.source.warn_of_columns(
                    f"the partition {folders[-1]} is taken for the reader (see `columns.reader`)"
                )
        self.source.assumed["reader"] = f"{reader} (from {origin})"
        return reader

    def _rssi(self, cells: pl.DataFrame, quarantine: QuarantineFilter) -> pl.Series:
        scale = 0.01 if folded(self.source.columns["rssi"]).endswith("rssicdbm") else self.own.rssi_scale
        self.source.assumed["unit"] = "dBm" if scale == 1 else f"{scale:g} dBm"
        rssi = small_numbers(cells["rssi"]) if scale == 1 else (large_numbers(cells["rssi"]) * scale).round(6)
        if scale == 1 and rssi.has_nulls():
            rssi = small_numbers(as_text(cells["rssi"]).str.replace(r"(?i)\s*dBm\s*$", ""))
        quarantine.require(rssi, "rssi", "is not a number")
        quarantine.reject(rssi.abs() > _LARGEST_RSSI, "rssi is too large for dBm (see `rssi_scale`)", "rssi")
        return rssi
