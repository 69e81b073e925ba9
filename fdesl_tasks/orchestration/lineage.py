"""What each task reads and writes, for Airflow's OpenLineage provider. Only the provider imports this."""

from datetime import date
from typing import Any
from urllib.parse import urlsplit

from airflow.providers.openlineage.extractors import OperatorLineage
from openlineage.client.event_v2 import Dataset, InputDataset, OutputDataset
from openlineage.client.facet_v2 import dataset_version_dataset, output_statistics_output_dataset

from fdesl_tasks.config.base import DayLocation
from fdesl_tasks.registry.ledger import Ledger, read_ledger
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream

_TRAINING = (("rows", "labels"), ("models",))
_SCORING = (("rows", "live"), ("scores",))
_FLOWS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "ingest": (("input",), ("rows",)),
    "validate": (("rows",), ()),
    "take_labels": (("label files",), ("labels",)),
    "detect": (("rows",), ()),
    "train_edm": _TRAINING,
    "train_supervised": _TRAINING,
    "train_refine": _TRAINING,
    "train_on_cpu": _TRAINING,
    "export": (("rows",), ("models",)),
    "gate": (("models", "rows", "labels"), ()),
    "promote": (("models",), ("live",)),
    "score": _SCORING,
    "score_on_cpu": _SCORING,
    "announce_scores": (("scores",), ("delta",)),
    "report": (("models", "live"), ("mlflow",)),
}


def planned(stream: Stream, task_id: str) -> "OperatorLineage[Dataset, Any]":
    """From the settings alone. A mirror is named only once it is known to have been written."""
    return _lineage(task_id, _places(stream), {}, {})


def completed(stream: Stream, task_id: str, day: date) -> "OperatorLineage[Dataset, Any]":
    """With the versions and the counts of rows that the ledger knows by now."""
    ledger = read_ledger(stream.store)
    versions = {"live": ledger.live}
    rows = {}
    if (entry := ledger.days.get(day)) and entry.scores:
        versions |= {"scores": entry.scores.run}
        rows = {"scores": entry.scores.rows.count, "delta": entry.scores.rows.count}
        if _FLOWS.get(task_id) == _SCORING:  # an old day keeps the model that it had
            versions |= {"live": entry.scores.version}
    return _lineage(task_id, _places(stream) | _mirrors(stream, ledger), versions, rows)


def _lineage(
    task_id: str, places: dict[str, str], versions: dict[str, str | None], rows: dict[str, int]
) -> "OperatorLineage[Dataset, Any]":
    def dataset(role: str, kind: type[InputDataset | OutputDataset]) -> Dataset:
        found = kind(*_identity(places[role]), facets={})
        if version := versions.get(role):
            found.facets = {"version": dataset_version_dataset.DatasetVersionDatasetFacet(version)}
        if isinstance(found, OutputDataset) and role in rows:
            statistics = output_statistics_output_dataset.OutputStatisticsOutputDatasetFacet(rows[role])
            found.outputFacets = {"outputStatistics": statistics}
        return found

    reads, writes = _FLOWS.get(task_id, ((), ()))
    return OperatorLineage(
        inputs=[dataset(role, InputDataset) for role in reads if role in places],
        outputs=[dataset(role, OutputDataset) for role in writes if role in places],
    )


def _places(stream: Stream) -> dict[str, str]:
    """A dataset is all of its days, so that the graph keeps its shape from night to night."""
    own = {
        "rows": keys.ROWS,
        "labels": keys.LABELS,
        "models": keys.MODELS,
        "live": keys.LIVE,
        "scores": keys.SCORES,
    }
    landed = {"input": stream.settings.input, "label files": stream.settings.labels}
    places = {role: f"{stream.config.store.rstrip('/')}/{stream.name}/{key}" for role, key in own.items()}
    places |= {role: DayLocation.parse(template).root for role, template in landed.items() if template}
    return {role: stream.config.resolve(place) for role, place in places.items()}


def _mirrors(stream: Stream, ledger: Ledger) -> dict[str, str]:
    places = {"delta": stream.delta_location}
    if mlflow := stream.settings.mlflow:
        places["mlflow"] = f"mlflow://{urlsplit(mlflow.tracking_uri).netloc}/{mlflow.name_for(stream.name)}"
    return {role: place for role, place in places.items() if place and role not in ledger.outages}


def _identity(place: str) -> tuple[str, str]:
    """OpenLineage's namespace and name: `s3://BUCKET` and the key, or `file` and the path."""
    scheme, found, rest = place.partition("://")
    if not found:
        return "file", place
    host, _, path = rest.partition("/")
    return f"{scheme}://{host}", path.strip("/") or "/"
