import io
from datetime import timedelta

import polars as pl
import pytest

from fdesl_tasks.demo.reviews import write_reviews
from tests.ingest.landing import DAY, at, bound, read

KIND = bound("reviews", window_days=3, max_reviewers=4)


def reviews(*rows, days=0.0):
    """Each row is `item,user,rating,helpful,votes`. The result has been through Parquet, as history has."""
    time = (at() + timedelta(days=days)).isoformat()
    content = "item,user,rating,helpful,total_votes,time\n" + "".join(f"{row},{time}\n" for row in rows)
    read("reviews", content, day=None).observations.write_parquet(buffer := io.BytesIO())
    return pl.read_parquet(buffer.getvalue())


def test_a_product_reviewed_today_gets_one_row_from_its_trailing_window():
    history = [reviews("p,old,1,0,0", days=-3), reviews("p,a,2,8,8", "p,b,1,0,0", "q,a,5,0,0", days=-2)]
    table = KIND.build_rows(reviews("p,b,5,0,0", days=0.5), DAY, history, {}).table
    assert table.select("id", "time").rows() == [("p", at())]
    assert table.drop("id", "time").row(0, named=True) == pytest.approx(
        {
            "summary:mean": 3.5,
            "summary:weighted_mean": (0.9 * 2 + 0.5 * 5) / 1.4,
            "reviewer:a": 2,
            "reviewer:b": 5,
        }
    )


def test_a_review_from_after_midnight_counts_on_the_next_day_and_not_before():
    today = pl.concat([reviews("p,a,5,0,0"), reviews("p,b,1,0,0", "q,b,1,0,0", days=1.001)])
    assert KIND.build_rows(today, DAY, [], {}).table.select("id", "summary:mean").rows() == [("p", 5)]
    tomorrow = KIND.build_rows(reviews(), DAY + timedelta(days=1), [today], {}).table
    assert tomorrow.select("id", "summary:mean").rows() == [("p", 3), ("q", 1)]


def test_the_panel_is_bounded_and_stands_until_turnover_has_built_up():
    def panel(raters, seated):
        today = reviews(*(f"p{n},{rater},4,0,0" for n, rater in enumerate(raters)))
        rows = KIND.build_rows(today, DAY, [], {"reviewers": list(seated)})
        assert {name[-1] for name in rows.table.columns if name.startswith("reviewer:")} <= set(
            rows.vocabulary["reviewers"]
        )
        return "".join(rows.vocabulary["reviewers"])

    assert panel("aabbccdde", "") == "abcd"
    assert panel("aabbccx", "abcd") == "abcd"
    assert panel("aabxxxxyyyyzzz", "abcd") == "abxy"


def test_labels_follow_the_helpful_reviewers():
    days = [
        reviews("p,sage,5,98,98", "q,sage,1,0,0", days=-1),
        reviews("p,fool,1,0,98", "q,fool,5,0,0", "r,x,3,0,0"),
    ]
    labels = KIND.derive_labels(days, pl.Series(["p", "q", "unknown"]))
    assert labels.rows() == [("p", "high", None, None), ("q", "low", None, None)]
    strict = bound("reviews", label_threshold=4.99)
    assert strict.derive_labels(days, pl.Series(["p"]))["label"].to_list() == ["low"]


def test_labels_have_two_classes_even_if_most_products_have_full_marks():
    day = reviews("p,a,5,0,0", "q,b,5,1,3", "r,c,2,0,0")
    assert KIND.derive_labels([day], day["id"])["label"].to_list() == ["high", "high", "low"]


def test_the_simulated_stream_replaces_its_reviewers_after_its_labels_stop(tmp_path):
    days = [DAY + timedelta(days=n) for n in range(6)]
    truth = write_reviews(tmp_path, days)
    generations = []
    for day in days:
        batch = read("reviews", (tmp_path / f"landing/{day}/reviews.json").read_bytes(), day)
        assert set(batch.observations["id"]) == set(truth.filter(day=day)["id"])
        generations.append({reviewer[:2] for reviewer in batch.observations["feature"]})
    assert generations == [{"A1"}] * 3 + [{"A1", "A2"}] * 2 + [{"A2"}]
    assert sorted(path.name for path in (tmp_path / "labels").iterdir()) == [str(day) for day in days[:3]]
