"""Learns from labels: for `SupervisedClassifier`, and for the columns that survive a change.

Networks draw smooth boundaries through many columns, but follow a weak column far out of its range.
Trees do neither. So the two vote together, unless held-out rows show the trees to be clearly worse.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from fdesl_tasks.common.progress import track
from fdesl_tasks.learning import devices, frames, learners, tuning
from fdesl_tasks.learning.accuracy import (
    Baseline,
    LabelAccuracy,
    check_label_accuracy,
    from_held_out,
)
from fdesl_tasks.learning.arrays import one_hot, thinned
from fdesl_tasks.learning.classifier import Classifier
from fdesl_tasks.learning.descent import Descent, tapered
from fdesl_tasks.learning.encoding import fit_encoding
from fdesl_tasks.learning.fitted import FittedModel
from fdesl_tasks.learning.history import as_learnt
from fdesl_tasks.learning.learners import as_forest, fit_references
from fdesl_tasks.learning.long_stage import LongStage
from fdesl_tasks.learning.networks import Ensemble, draw_batches, lengthened, with_noise
from fdesl_tasks.learning.references import ReferenceModels
from fdesl_tasks.learning.stages import read_sample
from fdesl_tasks.model import forward
from fdesl_tasks.model.blueprint import Encoding, Floats, Forest, Indices, Layer, Mixture, Network, mixed


class SupervisedClassifier(Classifier):
    """Small networks and a small forest, trained to survive missing columns.

    `estimated_accuracy_` is cross-validated on the training rows, and `estimate` assesses later ones.
    """

    def fit(
        self, rows: frames.Frame, labels: frames.Labels, *, label_accuracy: LabelAccuracy | None = None
    ) -> Self:
        """Trains on `rows`, of numbers and words. NaN means no reading, and labels match rows by position.

        If the labels are another model's predictions, `label_accuracy` is its (accuracy, low, high).

        Raises:
            TrainingError: If the rows and labels cannot give a model.
            DeviceError: If the device is "cuda" and there is no GPU.
        """
        device, rng = self._begin()
        check_label_accuracy(label_accuracy)
        seen = as_learnt({"rows": self._timed(rows, "rows")}, labels)
        classes, codes = frames.encode_labels(seen.labels, len(seen.rows["rows"]))
        taken, columns, readings, alone, observed, whole = read_sample(
            seen.rows["rows"], codes, seen.context, rng, self.max_rows
        )
        codes = codes[taken]
        fitted, device = devices.train_on(
            device, self.device, rng, partial(_fit_both, readings, whole, alone, observed)
        )
        if seen.persistence:
            held_out = seen.persistence.decoded(fitted.held_out, seen.sequences("rows", taken))
            fitted = replace(fitted, baseline=from_held_out(held_out, codes, fitted.baseline.support))
        baseline = fitted.baseline.given_labels(label_accuracy)
        counts = {"labelled": len(seen.labels), "used": len(whole.codes)}
        summary = self._common_summary(
            "supervised", classes, columns, fitted.mixture, baseline, device.type, counts
        )
        model = FittedModel(
            fitted.mixture, columns.names, columns.words, summary, baseline, fitted.references
        )
        self._adopt(seen.completed(model, "rows"), device.type)
        return self


@dataclass(frozen=True)
class SupervisedFit:
    """A model, and each training row's probabilities [rows, classes] from the members that never saw it."""

    mixture: Mixture
    held_out: Floats
    references: ReferenceModels
    baseline: Baseline


def _fit_both(
    readings: Floats,
    whole: LongStage,
    alone: Indices,
    wide: Indices,
    rng: np.random.Generator,
    device: torch.device,
) -> SupervisedFit:
    """On the columns of each row `alone` and, if it has a context, on the `wide` ones too."""
    fitted = fit_supervised(readings, whole, alone, readings[:0], rng, device)
    if len(wide) == len(alone):
        return fitted
    other = fit_supervised(readings, whole, wide, readings[:0], rng, device)
    mixture, held_out = mixed(fitted.mixture, other.mixture, 0.5), (fitted.held_out + other.held_out) / 2
    agreed = fitted.references.support(mixture, thinned(readings))
    baseline = from_held_out(held_out, whole.codes[whole.sampled], agreed)
    return SupervisedFit(mixture, held_out, fitted.references, baseline)


def fit_supervised(
    readings: Floats,
    whole: LongStage,
    columns: Indices,
    unlabelled: Floats,
    rng: np.random.Generator,
    device: torch.device,
) -> SupervisedFit:
    """Trains on `columns` of the `whole` stage, whose sample has these `readings`.

    Every member leaves out one fold, so that validation costs no second run.
    """
    codes = whole.codes[whole.sampled]
    encoding = fit_encoding(readings, codes, unlabelled, columns, rng)
    inputs, few = whole.encoded(encoding), learners.spread_sample(whole.codes)
    damaged, origins = _outages(readings, columns, rng)
    references, votes = fit_references(encoding, inputs[few], whole.codes[few], int(codes.max()) + 1, rng)
    pool = np.vstack([inputs, _wandered(forward.encode(encoding, damaged), references.relevance, rng)])
    jobs: list[Callable[[], object]] = [
        partial(
            _networks, encoding, pool, whole, whole.sampled[origins], devices.spawn_generator(rng, device)
        )
    ]
    if dense := [block.columns for block in encoding if not block.unit_rows]:
        jobs.append(partial(_forest, readings, codes, np.concatenate(dense), damaged, origins, rng))
    (smooth, held_out), *trees = devices.side_by_side(jobs)
    # The simpler model bears drift better, so the networks have to win by about a standard error.
    has_few = len(unlabelled) and len(whole.codes) == len(codes) <= tuning.MOST_LINEAR_ROWS
    if has_few and _log_loss(votes[0], codes) < _log_loss(held_out, codes) + len(codes) ** -0.5:
        smooth, held_out = Network(encoding, (references.linear,)), votes[0]

    mixture: Mixture = (smooth,)
    for forest, by_forest in trees:
        lost = (held_out.argmax(axis=1) == codes).astype(float) - (by_forest.argmax(axis=1) == codes)
        # Trees need more rows than networks to find a rare class. Its recall is noisy, so it counts half.
        deficit = max(lost.mean(), (np.bincount(codes, lost) / np.bincount(codes)).mean() / 2)
        if share := float(np.interp(deficit, tuning.FOREST_DEFICIT, (tuning.FOREST_SHARE, 0))):
            mixture = replace(smooth, share=1 - share), replace(forest, share=share)
            held_out = (1 - share) * held_out + share * by_forest
    agreed = references.support(mixture, thinned(readings))
    return SupervisedFit(mixture, held_out, references, from_held_out(held_out, codes, agreed))


def _networks(
    encoding: Encoding, pool: Floats, whole: LongStage, origins: Indices, generator: torch.Generator
) -> tuple[Network, Floats]:
    """Trains on `pool`: the encoded rows, followed by damaged copies of the rows `origins`."""
    codes, device = whole.codes, generator.device
    fold, rows = learners.folds_of(codes), len(codes)
    # Rare classes are drawn more often than their share, and that is taken back out of the logits.
    boost = np.bincount(codes).astype(np.float32) ** -0.5
    odds = boost[codes] * (fold != np.arange(tuning.MEMBERS)[:, None])
    outage_odds = odds[:, origins] * rows / len(origins)
    odds = np.hstack([(1 - tuning.OUTAGE_SHARE) * odds, tuning.OUTAGE_SHARE * outage_odds])
    inputs, labels, chances, boosted = (
        torch.as_tensor(part, device=device)
        for part in (pool, np.append(codes, codes[origins]), odds, np.log(boost))
    )
    steps, size = lengthened(tuning.STEPS, tuning.BATCH, rows)
    noise = min(0.5, 2 * rows**-0.4)

    def train(chances: Tensor, generator: torch.Generator) -> tuple[tuple[Layer, ...], Floats]:
        network = Ensemble([pool.shape[1], tuning.WIDTH, len(boost)], len(chances), generator)
        optimiser = Descent(network.parameters(), weight_decay=0.3)
        batches = draw_batches(chances, steps, size, generator)
        for step, batch in zip(track(range(1, steps + 1), "training networks"), batches, strict=True):
            logits = network(with_noise(inputs[batch], noise, generator)) + boosted
            optimiser.step(cross_entropy(logits.mT, labels[batch]), tapered(tuning.RATE, step, steps))
        chunks = torch.split(torch.as_tensor(whole.sampled, device=device), forward.ROWS_IN_A_CHUNK)
        with torch.no_grad():
            return network.layers(), torch.cat([network(inputs[at]) for at in chunks], dim=1).numpy(
                force=True
            )

    # Long batches are worth a second core. On short ones, and on a GPU, one product serves all members best.
    groups = chances.chunk(2 if device.type == "cpu" and size > 2 * tuning.BATCH else 1)
    generators = [
        generator,
        *(torch.Generator().manual_seed(generator.initial_seed() + 1) for _ in groups[1:]),
    ]
    layers, logits = zip(
        *devices.side_by_side([partial(train, *each) for each in zip(groups, generators, strict=True)]),
        strict=True,
    )

    hidden, last = (
        Layer(np.vstack([one.weight for one in same]), np.vstack([one.bias for one in same]))
        for same in zip(*layers, strict=True)
    )
    held_out = np.vstack(logits)[fold[whole.sampled], np.arange(len(whole.sampled))]
    last, probabilities = learners.calibrated(last, held_out, one_hot(codes[whole.sampled], len(boost)))
    return Network(encoding, (hidden, last)), probabilities


def _forest(
    readings: Floats,
    codes: Indices,
    columns: Indices,
    damaged: Floats,
    origins: Indices,
    rng: np.random.Generator,
) -> tuple[Forest, Floats]:
    """Trains on raw readings, some of them damaged, so that each split learns where a gap should go."""
    extra = rng.permutation(len(origins))[: int(tuning.OUTAGE_SHARE * len(codes))]
    rows = np.append(np.arange(len(codes)), origins[extra])
    values = np.vstack([readings[:, columns], damaged[extra][:, columns]])
    trees, held_out = learners.fit_forest(
        values, codes[rows], int(codes.max()) + 1, learners.folds_of(codes)[rows], rng
    )
    return as_forest(trees, columns), held_out[: len(codes)]


def _outages(readings: Floats, columns: Indices, rng: np.random.Generator) -> tuple[Floats, Indices]:
    """Gives copies of rows with up to 60% of `columns` hidden, and the row each came from."""
    count = min(tuning.OUTAGE_ROWS, max(len(readings), tuning.OUTAGE_CELLS // readings.shape[1]))
    origins = np.arange(count) * len(readings) // count
    chance = rng.random((count, len(columns) + 1), np.float32)
    damaged = readings[origins]
    damaged[:, columns] = np.where(chance[:, 1:] < 0.6 * chance[:, :1], np.nan, damaged[:, columns])
    return damaged, origins


def _wandered(inputs: Floats, relevance: Floats, rng: np.random.Generator) -> Floats:
    """Moves some inputs far out of their range, the more so the less they matter to the classes."""
    reach = tuning.WANDER * np.maximum(1 - relevance / (0.5 * relevance.max()), 0)
    wanders = rng.random(inputs.shape, np.float32) < min(0.5, tuning.WANDERING_INPUTS / inputs.shape[1])
    return np.asarray(inputs + wanders * reach * rng.standard_normal(inputs.shape, np.float32), np.float32)


def _log_loss(probabilities: Floats, codes: Indices) -> float:
    return float(-np.log(probabilities[np.arange(len(codes)), codes] + 1e-6).mean())
