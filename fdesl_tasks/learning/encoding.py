"""Fits the filling, scaling and projection that turn readings into a network's inputs.

Two things cannot be told from readings alone: whether a gap means "too faint" or "unknown", and whether
thousands of sparse columns carry the signal or drown it. Labels decide both, by leave-one-out error.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import RidgeCV
from sklearn.utils.extmath import randomized_svd

from fdesl_tasks.learning import tuning
from fdesl_tasks.learning.arrays import has_readings
from fdesl_tasks.model.blueprint import Block, Encoding, Floats, Indices
from fdesl_tasks.model.forward import encode


def fit_encoding(
    labelled: Floats,
    codes: Indices,
    unlabelled: Floats,
    columns: Indices,
    rng: np.random.Generator,
    *,
    compress: bool = True,
) -> Encoding:
    """Fits an encoding of `columns` on both sets of rows. Each of those columns must have a reading.

    With `compress`, skewed columns go by their logarithm. That would bend a number's linear relation.
    """
    readings = np.vstack([labelled, unlabelled])
    readings = readings[_fitting_rows(readings[:, columns], rng)]
    trial = rng.permutation(len(labelled))[: tuning.MOST_TRIAL_ROWS]
    labelled, codes = labelled[trial], codes[trial]

    busy = (np.nan_to_num(readings[:, columns]) != 0).mean(axis=0)
    is_sparse = (busy < tuning.RARE_COLUMN).sum() >= tuning.FEWEST_RARE_COLUMNS
    common = columns[busy >= tuning.RARE_COLUMN] if is_sparse else columns
    dense: Encoding = ()
    if len(common):
        gappy = np.isnan(readings[:, common]).mean(axis=0).max() > tuning.USUAL_GAPS
        fillings = [
            dense_encoding(readings, common, faint, rng, compress)
            for faint in ((True, False) if gappy else (False,))
        ]
        dense = _best(fillings, labelled, codes, margin=0.02)
    if not is_sparse:
        return dense
    sparse = (_sparse(readings, columns[busy < 0.7], rng),)
    if not dense:
        return sparse
    return _best([_weighted(dense, a) + _weighted(sparse, b) for a, b in tuning.BALANCES], labelled, codes)


def _fitting_rows(values: Floats, rng: np.random.Generator) -> Indices:
    """Draws a bounded sample, in which every column still has a reading."""
    drawn = rng.permutation(len(values))[: tuning.MOST_FITTING_ROWS]
    observed = np.isfinite(values)
    return np.union1d(drawn, observed[:, ~observed[drawn].any(axis=0)].argmax(axis=0))


def _best(candidates: Sequence[Encoding], labelled: Floats, codes: Indices, margin: float = 0.0) -> Encoding:
    """Keeps the first candidate, unless another's error is lower by the share `margin`."""
    if len(candidates) == 1:
        return candidates[0]
    targets = np.eye(codes.max() + 1)[codes]
    ridge = RidgeCV(alphas=np.logspace(0, 4, 9))
    errors = np.array([-ridge.fit(encode(one, labelled), targets).best_score_ for one in candidates])
    errors[0] *= 1 - margin
    return candidates[int(errors.argmin())]


def dense_encoding(
    readings: Floats, columns: Indices, faint: bool, rng: np.random.Generator, compress: bool = True
) -> Encoding:
    """Standardises columns. With `faint`, a usual gap reads as just below the column's lowest reading."""
    values = readings[:, columns].astype(np.float64)
    censored = (np.isnan(values).mean(axis=0) > tuning.USUAL_GAPS) & faint
    spread = np.nanstd(values, axis=0)
    floor = np.nanmin(values, axis=0) - np.where(spread > 0, 0.2 * spread, 1)
    fill = np.where(censored, floor, np.nanmedian(values, axis=0))
    values = np.where(np.isnan(values), fill, values)

    sizes = np.abs(values)
    sizes[:, ~sizes.any(axis=0)] = 1
    knee = np.maximum(np.nanmedian(np.where(sizes > 0, sizes, np.nan), axis=0) / 2, 1e-20)
    compressed = np.sign(values) * np.log1p(np.abs(values) / knee)
    is_wide = len(columns) > tuning.MOST_DENSE_COLUMNS
    skewed = (_skewness(compressed) < _skewness(values) - 0.3) & ~censored & (compress and not is_wide)
    values = np.where(skewed, compressed, values)

    center, spread = values.mean(axis=0), values.std(axis=0)
    if censored.any():
        # A seldom observed column has a small spread, and dividing by it would inflate its readings.
        typical = np.median(spread[censored])
        spread = np.where(censored & (spread > typical / 20), np.maximum(spread, typical), spread)
    varies = spread > 1e-6 * np.abs(center) + 1e-30
    scale = np.where(varies, 1 / np.where(varies, spread, 1), 0)
    fill, center, scale, knee = (part.astype(np.float32) for part in (fill, center, scale, knee))
    blocks = tuple(
        Block(columns[chosen], fill[chosen], center[chosen], scale[chosen], knees)
        for chosen, knees in ((~skewed, None), (skewed, knee[skewed]))
        if chosen.any()
    )
    if is_wide:
        return (_projected(blocks[0], readings, tuning.MOST_DENSE_COLUMNS // 2, rng),)
    return blocks


def _skewness(values: NDArray[np.float64]) -> NDArray[np.float64]:
    centred = values - values.mean(axis=0)
    skewness: NDArray[np.float64] = np.abs((centred * centred * centred).mean(axis=0)) / (
        values.std(axis=0) ** 3 + 1e-100
    )
    return skewness


def _sparse(readings: Floats, columns: Indices, rng: np.random.Generator) -> Block:
    """Treats a row as a bag of terms or ratings: no reading is zero, and only the row's direction counts."""
    values = readings[:, columns]
    lowest, highest = float(np.nanmin(values)), float(np.nanmax(values))
    signed = lowest < 0 <= highest
    base = np.full(len(columns), lowest - 1 if highest < 0 else 0, np.float32)
    scale = np.full_like(base, 1 / max(highest - base[0], base[0] - lowest, 1e-20))
    block = Block(columns, base, base, scale, root=not signed, unit_rows=True)
    return _projected(block, readings, tuning.SPARSE_COMPONENTS, rng)


def _projected(block: Block, readings: Floats, components: int, rng: np.random.Generator) -> Block:
    """Adds a projection on the principal axes, scaled so that its outputs have a mean variance of one."""
    inputs = encode((block,), readings)
    mean = inputs.mean(axis=0)
    inputs -= mean
    _, strengths, axes = randomized_svd(inputs, components, n_iter=4, random_state=int(rng.integers(2**31)))
    projection = axes.T * np.sqrt(strengths)
    spread = float((inputs @ projection).std())
    projection = (projection / spread if spread > 1e-6 else 0 * projection).astype(np.float32)
    return replace(block, projection=projection, offset=-mean @ projection)


def _weighted(encoding: Encoding, weight: float) -> Encoding:
    def scaled(block: Block) -> Block:
        if block.projection is None or block.offset is None:
            return replace(block, scale=block.scale * weight)
        return replace(block, projection=block.projection * weight, offset=block.offset * weight)

    return tuple(scaled(block) for block in encoding if weight)


def encoding_of(readings: Floats, probabilities: Floats) -> Encoding:
    """Fits an encoding to rows with at least one reading. The model's classes stand in for labels."""
    columns = np.flatnonzero(has_readings(readings))
    codes = probabilities.argmax(axis=1)
    # An encoding is chosen by leave-one-out error, which needs two rows.
    twice = np.arange(max(2, len(readings))) % len(readings)
    return fit_encoding(readings[twice], codes[twice], readings[:0], columns, np.random.default_rng(0))
