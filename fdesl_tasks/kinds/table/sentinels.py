"""Numbers that a logger writes in place of a reading, and readings that float32 would blur."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.ingest.source import InputFile, quoted

Values = NDArray[np.float64]
Starts = NDArray[np.intp]
"""Where each run of values begins. A run is one sensor's readings in one file."""
ONE_RUN: Starts = np.zeros(1, np.intp)

TOO_FINE = 1e-5
"""Readings that differ by less than this share of their size lose most of their differences in float32."""
_OVERLOAD = 9e36
"""SCPI instruments write 9.9e37, and netCDF fills gaps with 9.97e36."""
_LOGGER_CODES = {"TOA5": (-7999, -6999), "Plot Title": (-888.88,)}
"""What Campbell's and Onset's loggers write for a failed reading, by a word in their files' title."""
_NINES = (999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 99999.9, 999999)
_FILLS = np.array([*np.negative(_NINES), -999, -999.25], np.float32)
"""What people write for no reading, since their sensor cannot give it."""
_LOW_FILLS = np.array([-99.9, -99.99, -127, -128, -327.67, -327.68, -3276.7, -3276.8], np.float32)
"""The same where they lie well clear of all readings. Most are the lower end of a converter's range."""
_LIMITS = np.array([*_NINES, -32767, -32768, 32767, 3276.7, 65535, 6553.5, 2**31, 2**32], np.float32)
"""These are written for no reading too, but are also where a counter or a converter ends."""
_CODES = np.concatenate([_FILLS, _LOW_FILLS, _LIMITS, *_LOGGER_CODES.values()], dtype=np.float32)


def needs_care(values: Values, starts: Starts) -> NDArray[np.bool_]:
    """For each run, whether it may hold a mark or barely varies. Most do not, which is quick to tell."""
    low, high = ends = np.array([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)])
    size = np.abs(ends).max(axis=0)
    is_code = (ends.clip(-_OVERLOAD, _OVERLOAD).astype(np.float32)[..., None] == _CODES).any(axis=(0, 2))
    with np.errstate(invalid="ignore"):
        is_fine = (high > low) & (high - low < TOO_FINE * size)
        return np.asarray(is_code | (size >= _OVERLOAD) | is_fine | _are_apart(values, starts, ends).any(0))


def _are_apart(values: Values, starts: Starts, ends: Values) -> NDArray[np.bool_]:
    """Whether each run's lowest and highest value lie far from a band that holds the others.

    One exact value that comes again is far sooner. Zero never is, as things are switched off.
    """
    if len(starts) == 1:  # a few values can show that the band is too wide
        some = values[:: len(values) // 64 + 1]
        inner = some[(some > ends[0]) & (some < ends[1])]
        if len(inner) and 6 * np.ptp(inner) > ends[1] - ends[0]:
            return np.zeros(ends.shape, bool)
    at_ends = values == ends.repeat(np.diff(starts, append=len(values)), axis=1)
    others = np.where(at_ends.any(axis=0), np.nan, values)
    band = np.array([np.fmin.reduceat(others, starts), np.fmax.reduceat(others, starts)])
    counts, width = np.add.reduceat(at_ends, starts, axis=1, dtype=int), band[1] - band[0]
    is_band = (width > 0) & (np.add.reduceat(~np.isnan(others), starts, dtype=int) >= 6)
    return np.asarray(is_band & (ends != 0) & (np.abs(ends - band) * counts.clip(max=4) > 20 * width))


def without_sentinels(source: InputFile, readings: pl.Series, feature: str) -> pl.Series:
    """Nulls the marks for no reading that no measurement reaches. One that may be a reading is only named."""
    values = readings.to_numpy()
    if source.settings.keep_sentinels or not len(values) or not needs_care(values, ONE_RUN)[0]:
        return readings
    source.weigh_whole_file()
    codes = [code for title, own in _LOGGER_CODES.items() if title in source.title[:16] for code in own]
    is_mark = ((np.abs(values) >= _OVERLOAD) & np.isfinite(values)) | np.isin(values, codes)
    rounded = values.clip(-_OVERLOAD, _OVERLOAD).astype(np.float32)
    is_fill, is_low, is_limit = (np.isin(rounded, known) for known in (_FILLS, _LOW_FILLS, _LIMITS))
    others = values[~(is_mark | is_fill | is_low | is_limit | np.isnan(values))]
    is_far = (values < 5 * others.min(initial=0)) | (values > 5 * others.max(initial=0))
    is_clear = others.min(initial=np.inf) - values > np.maximum(2 * np.ptp(others) if len(others) else 0, 64)
    is_mark |= (is_fill & is_far) | (is_low & is_clear)
    kept = np.where(is_mark, np.nan, values)
    ends = np.array([[np.fmin.reduce(kept)], [np.fmax.reduce(kept)]])
    for value in np.union1d(
        kept[(is_limit | is_low) & is_far & ~is_mark], ends[_are_apart(kept, ONE_RUN, ends)]
    ):
        source.warn(
            f"{quoted(feature)} holds {value:.10g}, which is kept as a reading. If it is a mark for no "
            f"reading, set `no_reading: [{value:.10g}]`, and otherwise `keep_sentinels: true`"
        )
    if not is_mark.any():
        return readings
    source.warn(
        f"{quoted(feature)} holds {values[is_mark][0]:g}, which is taken as a mark for no reading "
        "(see `no_reading` and `keep_sentinels`)"
    )
    return readings.set(pl.Series(is_mark), None)
