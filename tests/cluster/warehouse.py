"""Four simulated days that end yesterday, on the third of which all aerials are replaced."""

import io
import json
import os
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import polars as pl
import yaml

from fdesl_tasks.demo.warehouse import NEW, OLD, simulate

_READERS = (OLD, OLD, OLD + NEW, NEW)
_LANDING = {
    "kind": "rfid",
    "input": "s3://acme-raw/dock/{day}/",
    "labels": "s3://acme-raw/dock-labels/{day}/",
}
_IMPATIENT = {"poll_minutes": 0.25, "retry_minutes": 0}


class Warehouse:
    """Three streams read the same files: `dock` and `yard` under Airflow, and `plain` by `fdesl run`."""

    def __init__(self, s3, user, folder):
        self._s3, self._user, self._folder = s3.client, user, folder
        today = datetime.now(UTC).date()
        self.days = [today - timedelta(days=back) for back in (4, 3, 2, 1)]
        self.streams = {
            "dock": {"schedule": _IMPATIENT, "split": {"ingest_mb": 1, "score_cells": 6000}},
            "yard": {"schedule": _IMPATIENT | {"start": self.days[2]}, "gate": {"approval": True}},
        }

    def land(self, sites=_READERS):
        for bucket in ("acme-raw", "acme-ml"):
            self._s3.create_bucket(Bucket=bucket)
        for number, (day, readers) in enumerate(zip(self.days, sites, strict=True)):
            simulated = date(2026, 3, 1 + number)  # the same readings whenever this runs
            shift, moved = simulate(simulated, readers), pl.col(pl.Datetime) + (day - simulated)
            for (reader,), reads in shift.reads.with_columns(moved).group_by("reader"):
                self._land(f"dock/{day}/{reader}.csv", reads.write_csv())
            if number < 2:
                self._land(f"dock-labels/{day}/labels.csv", shift.labels.with_columns(moved).write_csv())

    def land_backlog(self, rows):
        rows.write_parquet(file := io.BytesIO())
        self._land("dock/backlog.parquet", file.getvalue())

    def airflow_settings(self):
        return _settings(**self.streams)

    def fdesl(self, *arguments):
        """The command, on settings with no more than the needed keys."""
        config = self._folder / "fdesl.yaml"
        config.write_text(_settings(dock={}, yard={}, plain={}))
        command = [Path(sys.executable).with_name("fdesl"), *map(str, arguments), "--config", config]
        done = subprocess.run(command, env=os.environ | self._user, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def status(self, stream):
        return json.loads(self.fdesl("status", stream, "--json"))

    def manifest(self, stream, day, area="scores"):
        return json.loads(self._read(f"{stream}/{area}/day={day}/_SUCCESS"))

    def table(self, stream, day, area="scores"):
        files = self.manifest(stream, day, area)["files"]
        return pl.concat(pl.read_parquet(self._read(f"{stream}/{area}/day={day}/{name}")) for name in files)

    def models(self, stream):
        """The keys of all that training has stored."""
        listing = self._s3.list_objects_v2(Bucket="acme-ml", Prefix=f"fdesl/{stream}/models/")
        return [entry["Key"] for entry in listing.get("Contents", [])]

    def _land(self, key, data):
        self._s3.put_object(Bucket="acme-raw", Key=key, Body=data)

    def _read(self, key):
        return self._s3.get_object(Bucket="acme-ml", Key=f"fdesl/{key}")["Body"].read()


def _settings(**streams):
    streams = {name: _LANDING | settings for name, settings in streams.items()}
    return yaml.safe_dump({"store": "s3://acme-ml/fdesl", "device": "cpu", "streams": streams})
