"""Follows the features of each id through a change: who has the old ones, both, or the new."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fdesl_tasks.features.blocks import Blocks
from fdesl_tasks.features.changes import Rates, share_of
from fdesl_tasks.features.pairing import on_one_clock
from fdesl_tasks.features.windows import Spread
from fdesl_tasks.rows.tables import Rows, observed

# Every id has a feature that this share of the rows has.
_EVERYWHERE = 0.8


def count_pairs(rows: Blocks, new: Collection[str]) -> Spread:
    """Without regard to ids: the rows in which new features are read beside others."""
    if not (new and (others := rows.profile.features.keys() - new)):
        return Spread()
    paired = sum(int((observed(block, new) & observed(block, others)).sum()) for block in rows)
    return Spread(rows=paired, paired_rows=paired)


def take_census(
    rows: Blocks,
    old: Rates,
    new: Collection[str],
    change_share: float,
    *,
    things_move: bool,
    earlier_ids: Callable[[], pl.Series] | None = None,
) -> tuple[Spread, pl.DataFrame]:
    """The spread, and each `id` with what it `has`: `old`, `both` or `new`.

    If `things_move` among the sensors, or most readings come and go as if they did, an id that lacks a
    feature today has not lost it. On a change's first day, an id that is seen only before the first new
    reading says nothing of its reach, unless it is among the `earlier_ids`.
    """
    usual = [name for name, rate in old.items() if rate >= _EVERYWHERE]
    by_id = not things_move and share_of(usual, old) >= 0.5
    usual = usual if by_id else []
    tallies, apart, has_begun = [], set[str](), not (earlier_ids and by_id)
    for block in rows:
        has_new = observed(block, new)
        since = has_begun | np.logical_or.accumulate(has_new)
        has_begun |= bool(has_new.any())
        paired, own = (block, []) if things_move else on_one_clock(block, old, new)
        apart.update(own)
        tallies.append(_tally(paired, old, usual, has_new, since))
    ids = pl.concat(tallies).group_by("id").sum().sort("id")
    is_known = pl.col("since") > 0
    if earlier_ids and not ids.select(is_known.all()).item():
        is_known |= pl.col("id").is_in(earlier_ids().cast(pl.String).implode())

    reached, others = ids.filter(pl.col("new") > 0), ids.filter(is_known, new=0)
    lost = [  # what the other ids lack too has failed, and has not been replaced
        name
        for at, name in enumerate(usual)
        if _share(reached, pl.col(f"has {at}") == 0, "new")
        >= max(1 - old[name], _share(others, pl.col(f"had {at}") == 0, "rows")) + change_share
    ]
    counts = [pl.col(f"has {usual.index(name)}") for name in lost]
    keeps_old = (
        2 * pl.sum_horizontal(count > 0 for count in counts) > len(lost) if lost else pl.col("old") > 0
    )
    has = pl.when(pl.col("new") == 0).then(pl.lit("old")).when(keeps_old).then(pl.lit("both"))
    ids = ids.with_columns(has=has.otherwise(pl.lit("new")))
    sizes, reach = (
        dict(ids["has"].value_counts().iter_rows()),
        _share(ids.filter(is_known), pl.col("new") > 0, "rows"),
    )
    is_partial = reach < 1 - change_share or bool(lost and (others.height or "both" in sizes))
    is_uneven = bool(apart) or (by_id and is_partial)
    spread = Spread(
        **sizes,
        reach=round(reach, 4) if by_id else 1.0,
        rows=int(ids["new"].sum()),
        paired_rows=int((ids.filter(has="both") if is_uneven else ids)["paired"].sum()),
        leaving=tuple(sorted({*lost, *apart})),
        apart=tuple(sorted(apart)),
        uneven=is_uneven,
        by_id=by_id,
    )
    return spread, ids.select("id", "has")


def _tally(
    rows: Rows,
    old: Collection[str],
    usual: Sequence[str],
    has_new: NDArray[np.bool_],
    since: NDArray[np.bool_],
) -> pl.DataFrame:
    has_old = observed(rows, old)
    marks = {
        "rows": np.ones_like(since),
        "new": has_new,
        "old": has_old,
        "paired": has_new & has_old,
        "since": since,
    }
    for at, name in enumerate(usual):
        marks |= {f"had {at}": (has := observed(rows, [name])), f"has {at}": has & has_new}
    return pl.DataFrame({"id": rows.get_column("id").cast(pl.String), **marks}).group_by("id").sum()


def _share(ids: pl.DataFrame, chosen: pl.Expr, weight: str) -> float:
    return float(ids.filter(chosen)[weight].sum()) / max(float(ids[weight].sum()), 1)
