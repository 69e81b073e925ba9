"""Mirrors a stream's versions into MLflow: a run for each, a registered model, and an alias on the live one.

A tag on each run and model version names the stream's version, so MLflow itself says what it still lacks.
"""

import json
import os
from collections.abc import Callable, Iterator
from functools import partial
from importlib.metadata import version as installed
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fdesl_tasks.common import timeouts
from fdesl_tasks.model.target import NUMBER_OUTPUTS

# Left alone, the client tries a dead server for many minutes, prints links, and reports its use.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", f"{timeouts.SECONDS:.0f}")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")

import mlflow.onnx
import numpy as np
import onnx
from mlflow import MlflowClient, MlflowException
from mlflow.entities import Metric, Param, Run
from mlflow.models import ModelSignature
from mlflow.types import Schema, TensorSpec

from fdesl_tasks.common.progress import track
from fdesl_tasks.config.outputs import Mlflow
from fdesl_tasks.errors import ConflictError, ModelError
from fdesl_tasks.registry.ledger import Ledger, read_ledger
from fdesl_tasks.registry.versions import Card, find_card, read_onnx
from fdesl_tasks.storage import keys
from fdesl_tasks.stream import Stream

_VERSION, _OUTCOME = "fdesl.version", "fdesl.outcome"
_ROUNDS = 10


def check(stream: Stream) -> str:
    settings = _settings(stream)
    MlflowClient(settings.tracking_uri).get_experiment_by_name(settings.name_for(stream.name))
    return f"{settings.tracking_uri} answers"


def sync(stream: Stream) -> str:
    """The ledger is read again after the alias has moved, so a slow writer cannot undo a rollback."""
    mirror = _Mirror(stream, settings := _settings(stream))
    ledger = read_ledger(stream.store)
    for _ in range(_ROUNDS):
        number = mirror.follow(ledger)
        followed, ledger = ledger, read_ledger(stream.store)
        if ledger.live == followed.live:
            alias = f"models:/{mirror.name}@{settings.alias}"
            return f"{alias} is version {number}, {ledger.live}" if number else f"{alias} has no model yet"
    raise ConflictError("The live model keeps changing under this run.")


def _settings(stream: Stream) -> Mlflow:
    assert stream.settings.mlflow
    return stream.settings.mlflow


class _Mirror:
    def __init__(self, stream: Stream, settings: Mlflow) -> None:
        self.name, self._alias = settings.name_for(stream.name), settings.alias
        self._stream = stream
        self._client = client = MlflowClient(settings.tracking_uri, settings.tracking_uri)
        experiment = client.get_experiment_by_name(self.name)
        self._experiment = experiment.experiment_id if experiment else client.create_experiment(self.name)
        try:
            client.get_registered_model(self.name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            client.create_registered_model(self.name, description=f"The fdesl stream {stream.name}.")

    def follow(self, ledger: Ledger) -> str | None:
        """Adds what is missing, moves the alias, and gives MLflow's number of the live version."""
        client = self._client
        runs = {run.data.tags.get(_VERSION): run for run in _all(client.search_runs, [self._experiment])}
        registered = _all(client.search_model_versions, f"name = '{self.name}'")
        numbers = {found.tags.get(_VERSION): str(found.version) for found in registered}
        for version, outcome in track(list(_outcomes(ledger).items()), "writing to MLflow"):
            run, is_live = runs.get(version), version == ledger.live
            if run is None or run.info.status != "FINISHED" or (is_live and version not in numbers):
                if (card := find_card(self._stream.store, version)) is None:
                    continue
                run = run or self._start(card)
                self._log(run, card)
                if version not in numbers and (number := self._register(run, card, needed=is_live)):
                    numbers[version] = number
                client.set_terminated(run.info.run_id)  # last, so that it vouches for the rest
            if run.data.tags.get(_OUTCOME) != outcome:
                client.set_tag(run.info.run_id, _OUTCOME, outcome)

        if ledger.live and ledger.live not in numbers:
            raise ModelError(f"The live version, {ledger.live}, has no card in the store.")
        wanted = numbers[ledger.live] if ledger.live else None
        aliased = client.get_registered_model(self.name).aliases.get(self._alias)
        if wanted and str(aliased) != wanted:
            client.set_registered_model_alias(self.name, self._alias, wanted)
        elif aliased and not wanted and ledger.history:  # a ledger that was begun anew withdraws nothing
            client.delete_registered_model_alias(self.name, self._alias)
        return wanted

    def _start(self, card: Card) -> Run:
        tags = {_VERSION: card.version, "fdesl.stream": self._stream.name}
        return self._client.create_run(self._experiment, tags=tags, run_name=card.version)

    def _log(self, run: Run, card: Card) -> None:
        facts = card.model_dump(include={"day", "method", "cause", "parent", "seed", "device"})
        facts |= {"features": len(card.features), "classes": len(card.classes)}
        low, high = card.metrics.quality.interval
        figures = dict(card.metrics) | {"estimated_accuracy_low": low, "estimated_accuracy_high": high}
        if estimate := card.metrics.estimated_error:
            figures = {"estimated_error": estimate.error, "guessing_error": estimate.guessing}
            figures |= dict(
                zip(("estimated_error_low", "estimated_error_high"), estimate.interval, strict=True)
            )
            figures |= {name: getattr(card.metrics.error, name, None) for name in ("error", "bias")}
            facts |= {"classes": None, "unit": estimate.unit or None}
        self._client.log_batch(
            run.info.run_id,
            [Metric(name, x, run.info.start_time, 0) for name, x in figures.items() if isinstance(x, float)],
            [Param(name, str(fact)) for name, fact in facts.items() if fact is not None],
        )
        text = self._stream.store.read(keys.ModelFiles(card.version).card).decode()
        self._client.log_text(run.info.run_id, text, "card.json")

    def _register(self, run: Run, card: Card, *, needed: bool) -> str | None:
        """A version that could not go live, being pruned, damaged or unlike its weights, gets none."""
        if card.metrics.onnx_difference is None:
            return None
        try:
            data = read_onnx(self._stream.store, card)
        except ModelError:
            if needed:
                raise
            return None
        with TemporaryDirectory() as folder:
            _save_model(data, card, Path(folder, "model"))
            self._client.log_artifacts(run.info.run_id, folder)
        source, tags = f"{run.info.artifact_uri}/model", {_VERSION: card.version}
        made = self._client.create_model_version(
            self.name, source, run.info.run_id, tags, await_creation_for=0
        )
        return str(made.version)


def _outcomes(ledger: Ledger) -> dict[str, str]:
    """What has become of each version. Their names start with their day, so they are in order."""
    attempts = (found.attempt for found in ledger.accepted().values() if found.attempt)
    outcomes: dict[str, str] = {attempt.version: attempt.outcome for attempt in attempts}
    outcomes |= {move.version: "withdrawn" for move in ledger.history if move.version}
    outcomes |= {version: "live" if version == ledger.live else "replaced" for version in ledger.lineage}
    return dict(sorted(outcomes.items()))


def _save_model(data: bytes, card: Card, folder: Path) -> None:
    model = onnx.load_from_string(data)
    features, classes = len(card.features), len(card.classes)
    floats = np.dtype("float32")
    outputs = [TensorSpec(floats, (-1,), name) for name in NUMBER_OUTPUTS]
    if classes:
        outputs = [
            TensorSpec(floats, (-1, classes), "probabilities"),
            TensorSpec(np.dtype("int64"), (-1,), "label"),
        ]
    signature = ModelSignature(Schema([TensorSpec(floats, (-1, features), "features")]), Schema([*outputs]))
    own = {entry.key: entry.value for entry in model.metadata_props}
    mlflow.onnx.save_model(
        model,
        folder,
        signature=signature,
        metadata={name: json.loads(own[name]) for name in ("feature_names", "classes")},
        pip_requirements=[f"onnx=={installed('onnx')}", "onnxruntime>=1.23"],
        save_as_external_data=False,
    )


def _all(search: Callable[..., Any], *arguments: Any) -> Iterator[Any]:
    """The results on every page of a search."""
    search = partial(search, *arguments, max_results=1000)
    yield from (page := search())
    while page.token:
        yield from (page := search(page_token=page.token))
