import polars as pl
import pytest

from fdesl_tasks.errors import DayFailedError
from fdesl_tasks.labels.stored import labels_of, regraded
from fdesl_tasks.registry.ledger import update_ledger
from fdesl_tasks.storage import keys
from tests.support.site import day


def taken_in(site, number):
    found = labels_of(site.stream.store, site.ledger, day(number), site.scores(number, "rows"))
    return dict(found.select(pl.col("id").cast(pl.String), "label").rows())


def test_later_labels_take_the_spelling_of_the_classes_and_ids_that_are_there(site):
    for number in (1, 2, 3):
        site.write(number, "id,a\n007,1\n12,2\n")
    site.run(1, 2)
    site.write(1, "id,label\n007,True\n12,False\n", area="labels")
    site.write(2, "id,label\n7,0\n12.0,1.0\n", area="labels")
    site.run(3)
    assert taken_in(site, 2) == {"007": "False", "12": "True"}


def test_labels_that_match_no_row_are_reported(site):
    for number in (1, 2):
        site.write(number, "id,a\npump-1,1\n")
    site.write(1, "id,label\nPump 1,worn\n", area="labels")
    with pytest.raises(DayFailedError, match=r"No label matches a row.*'Pump 1'.*'pump-1'"):
        site.run(1, 2)


def land_times(site, numbers, *clocks):
    for number in numbers:
        site.write(number, "id,time,a\n" + "".join(f"007,{day(number)}T{clock}Z,1\n" for clock in clocks))


def told(site, night):
    """What both the night's warnings and the list of things that need attention say."""
    return " ".join(set(site.day(night).warnings) & {concern.problem for concern in site.status.attention})


def test_times_and_ids_that_a_spreadsheet_has_cut_short_find_their_rows_on_any_day(site):
    land_times(site, (1, 2, 3), "08:00:12.5", "08:01:40", "08:02:10", "08:02:20")
    lines = [f"7,{day(number)} 08:0{minute},ok\n" for number in (1, 2) for minute in (0, 2)]
    site.write(2, "id,time,label\n" + "".join(lines), area="labels")
    site.run(1, 2, 3)
    assert [site.day(number).labelled_rows for number in (1, 2)] == [1, 1]
    assert "no row matches 2 lines, such as '007' at 2026-03-01 08:02:00+00:00" in told(site, 3)


def test_rows_without_a_time_hold_their_whole_day(site):
    for number in (1, 2):
        site.write(number, "id,a\nx,1\ny,2\n")
    site.write(1, f"id,time,label\nx,{day(1)} 14:05,ok\nz,{day(1)} 15:00,ok\n", area="labels")
    site.run(1, 2)
    assert taken_in(site, 1) == {"x": "ok"}
    assert "no row matches 1 line, such as 'z'" in told(site, 2)


def test_lines_that_are_set_aside_or_match_nothing_are_told_until_they_are_mended(site):
    site.configure(validation={"max_quarantined_share": 0.5})
    land_times(site, (1, 2, 3), "08:00:00")
    site.write(1, "id,label\n007,ok\n008,ok\n009,#N/A\n", area="labels")
    assert "1 line set aside, first rows.csv, line 4" in " ".join(site.run(1, 2).warnings)
    assert "no row matches 1 line, such as '008'" in told(site, 2)
    site.write(1, "id,label\n007,ok\n", area="labels")
    assert (site.run(3).warnings, site.status.attention) == ((), ())


def test_labels_for_a_pruned_day_are_told_of_and_count_once_it_is_run_again(site, fdesl):
    site.configure(training={"current_days": 1}, features={"retire_after_days": 1})
    land_times(site, range(1, 8), "08:00:00", "09:00:00")
    site.run(*range(1, 6))
    assert fdesl("prune", site.name, "--keep-days", "1")[0] == 0
    site.write(1, "id,label\n7,ok\n", area="labels")
    site.run(6)
    assert "the rows of 2026-03-01 were pruned" in told(site, 6)
    assert f"fdesl run site --day {day(1)}" in told(site, 6)
    site.run(1, 7)
    assert (site.day(1).labelled_rows, site.status.attention) == (2, ())
    assert site.ledger.labels[day(1)].counts_from == day(7)


def test_labels_that_were_stored_without_their_times_are_read_again(site):
    land_times(site, (1, 2, 3, 4), "08:00:00", "09:00:00")
    site.write(1, f"id,time,label\n007,{day(1)} 08:00,ok\n", area="labels")
    site.write(2, "id,label\n007,ok\n", area="labels")
    site.run(1, 2, 3)
    store, before = site.stream.store, site.ledger.labels
    first, second = (keys.LabelCopy(day(n), before[day(n)].copy_id).table for n in (1, 2))
    store.put(first, store.read(second))
    unchecked = {own: found.model_copy(update={"check": None}) for own, found in before.items()}
    update_ledger(store, lambda ledger: regraded(store, ledger, (), unchecked))
    assert site.day(1).labelled_rows == 2
    site.run(4)
    assert site.day(1).labelled_rows == 1
    assert [found.counts_from for found in site.ledger.labels.values()] == [day(4), day(3)]


def test_a_column_of_any_name_is_the_time_if_it_holds_those_of_the_rows(site):
    land_times(site, (1, 2, 3), "08:00:00", "09:00:00", "10:00:00")
    lines = f"007,{day(1)} 18:30,{day(1)} 08:00,ok\n007,{day(1)} 18:31,{day(1)} 09:00,worn\n"
    site.write(1, "id,edited,recorded_at,label\n" + lines, area="labels")
    site.write(2, f"id,edited,label\n007,{day(2)} 18:30,ok\n", area="labels")
    site.run(1, 2, 3)
    assert [site.day(number).labelled_rows for number in (1, 2)] == [2, 3]
    assert "'recorded_at' holds the rows' times" in " ".join(site.day(2).warnings)


def test_rows_on_which_the_files_of_two_days_disagree_are_told_of(site):
    land_times(site, (1, 2, 3), "08:00:00", "09:00:00")
    site.write(1, f"id,label,start,end\n007,ok,{day(1)} 07:00,{day(2)} 12:00\n", area="labels")
    site.write(2, f"id,time,label\n007,{day(2)} 09:00,worn\n", area="labels")
    assert f"those of {day(1)} on 1 row of {day(2)}" in " ".join(site.run(1, 2, 3).warnings)
    assert site.day(2).labelled_rows == 1


def test_labels_that_are_a_feature_too_are_not_learnt_from(site):
    for number in (1, 2):
        site.write(number, "id,a,Class\nx,1,0\ny,2,1\n")
    site.write(1, "id,a,Class\nx,1,0\ny,2,1\n", area="labels")
    with pytest.raises(DayFailedError, match="'Class' is a feature of the input files too"):
        site.run(1, 2)
    assert not site.day(1).labelled_rows
