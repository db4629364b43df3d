from benchmarks import week


def test_each_scheduler_plays_both_traces_to_their_end():
    figures = week.measure(nodes=2, days=1)

    assert len(figures) == 7
    assert all(label.endswith(", s") for label in figures)


def test_a_run_at_its_limit_says_how_far_it_came():
    figures = week.measure(nodes=4, days=1, limit=0)

    assert all(label.endswith("days played in 0 s") and days < 1 for label, days in figures.items())
