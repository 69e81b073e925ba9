from fdesl_tasks.registry import controls


def test_a_late_file_does_not_bring_back_the_version_that_was_rolled_back(site):
    site.start()
    good = site.live
    site.label(2)
    site.land(3)
    site.run(3)
    assert site.live != good
    controls.rollback(site.stream.store)
    controls.unpin(site.stream.store)
    site.land(3, rows=160)
    site.run(3)
    assert site.live == good
    assert site.scores(3)["model_version"].to_list() == [good] * 160


def test_nor_does_that_version_score_a_day_whose_files_come_late(site):
    site.start()
    good = site.live
    site.label(2)
    site.land(3)
    site.land(5)
    site.run(3, 4, 5)
    assert site.live != good
    controls.rollback(site.stream.store)
    site.land(4)
    assert site.run(4).model_version == good
