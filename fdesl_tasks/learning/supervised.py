"""Plain supervised training, for a stream's first model and for nights that bring labels."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from fdesl_tasks.errors import TrainingError
from fdesl_tasks.learning import devices, frames, inference, tuning
from fdesl_tasks.learning.encoding import Encoding, fit_encoding
from fdesl_tasks.learning.estimation import accuracy
from fdesl_tasks.learning.model import Model
from fdesl_tasks.learning.networks import Ensemble, descend, draw_batches, folds_of, tapered, with_noise
from fdesl_tasks.serving.blueprint import Expert, Floats, Indices


class SupervisedClassifier(Model):
    """A small ensemble of networks that is trained to survive missing columns.

    `estimated_accuracy_` is cross-validated on the training rows, so it knows nothing of later drift.

    Args:
        random_state: The same seed gives the same model.
        device: "auto", "cuda" or "cpu".
    """

    def __init__(self, *, random_state: int | None = None, device: str = "auto") -> None:
        self.random_state = random_state
        self.device = device

    def fit(self, rows: pd.DataFrame, labels: frames.Labels) -> Self:
        """Trains on `rows`, in which NaN means no reading. Labels match rows by position.

        Raises:
            TrainingError: If the rows and labels cannot give a model.
            DeviceError: If the device is "cuda" and there is no GPU.
        """
        device = devices.choose_device(self.device)
        rng = np.random.default_rng(self.random_state)
        names = frames.column_names(rows, "rows")
        classes, codes = frames.encode_labels(labels, len(rows))
        taken = frames.bounded_sample(rows, rng, codes)
        readings, codes = frames.readings(rows.iloc[taken], names, "rows"), codes[taken]
        observed = frames.by_name(frames.observed(readings), names)
        if not len(observed):
            raise TrainingError("The labelled rows hold no readings. Check that the features are numeric.")

        with devices.one_thread():
            trained = train_expert(readings, codes, observed, readings[:0], rng, device)
        estimate = accuracy.from_held_out(
            float(np.mean(trained.held_out.argmax(axis=1) == codes)), len(codes)
        )
        mixture = (trained.expert,)
        summary = self._common_facts("supervised", classes, mixture, estimate, device)
        summary["rows"] = {"labelled": len(rows), "used": len(codes)}
        self._adopt(mixture, names, summary, device.type)
        return self


@dataclass(frozen=True)
class TrainedExpert:
    """An expert, and each training row's probabilities [rows, classes] from the member that never saw it."""

    expert: Expert
    held_out: Floats


def train_expert(
    readings: Floats,
    codes: Indices,
    columns: Indices,
    unlabelled: Floats,
    rng: np.random.Generator,
    device: torch.device,
) -> TrainedExpert:
    """Trains an ensemble whose members each leave out one fold, so that validation costs no second run."""
    generator = devices.spawn_generator(rng, device)
    encoding = fit_encoding(readings, codes, unlabelled, columns, rng)
    rows, labels = torch.tensor(readings, device=device), torch.tensor(codes, device=device)
    inputs = inference.encode(encoding, rows)
    damaged, origins = _outages(encoding, rows, columns, generator)
    pool, pool_labels = torch.cat([inputs, damaged]), torch.cat([labels, labels[origins]])

    # Rare classes are drawn more often than their share. Half of that is taken back out of the logits, and
    # half stays, since a later day's class mix may be far from this one.
    boost = labels.bincount().float().rsqrt()
    fold = folds_of(labels, tuning.MEMBERS)
    odds = boost[labels] * (fold != torch.arange(tuning.MEMBERS, device=device).unsqueeze(1))
    outage_odds = odds[:, origins] * len(rows) / len(origins)
    odds = torch.cat([(1 - tuning.OUTAGE_SHARE) * odds, tuning.OUTAGE_SHARE * outage_odds], dim=1)
    batches = draw_batches(odds, tuning.STEPS, tuning.BATCH, generator)

    network = Ensemble([inputs.shape[1], tuning.WIDTH, len(boost)], tuning.MEMBERS, generator)
    optimiser = torch.optim.AdamW(network.parameters(), tuning.RATE, weight_decay=0.3, fused=True)
    noise = min(0.5, 2 * len(rows) ** -0.4)
    for step, batch in enumerate(batches, start=1):
        logits = network(with_noise(pool[batch], noise, generator)) + boost.log() / 2
        descend(
            optimiser, cross_entropy(logits.mT, pool_labels[batch]), tapered(tuning.RATE, step, tuning.STEPS)
        )

    with torch.no_grad():
        held_out = network(inputs)[fold, torch.arange(len(rows), device=device)].softmax(dim=1)
    return TrainedExpert(Expert(encoding, network.layers()), held_out.cpu().numpy())


def _outages(
    encoding: Encoding, rows: Tensor, columns: Indices, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Gives encoded copies of rows with up to 60% of `columns` silenced, and the row each came from."""
    count = min(tuning.OUTAGE_ROWS, max(len(rows), tuning.OUTAGE_CELLS // rows.shape[1]))
    origins = torch.arange(count, device=rows.device) * len(rows) // count
    chance = torch.rand(count, len(columns) + 1, generator=generator, device=rows.device)
    silenced = torch.zeros(count, rows.shape[1], dtype=torch.bool, device=rows.device)
    silenced[:, columns.tolist()] = chance[:, 1:] < 0.6 * chance[:, :1]
    return inference.encode(encoding, rows[origins].masked_fill(silenced, torch.nan)), origins
