from scheduler.model.watched import WatchedDict


def test_each_watcher_learns_of_the_keys_that_were_set_or_removed():
    watched = WatchedDict((key, 0) for key in "abcd")
    early = watched.watch()
    assert list(early) == list("abcd")
    early.clear()

    watched["a"] = 1
    late = watched.watch()
    late.clear()
    del watched["b"]
    found = [watched.pop("c"), watched.pop("x", None), watched.setdefault("d", 2), watched.setdefault("e", 3)]

    assert found == [0, None, 0, 3]
    assert (list(early), list(late)) == (list("abce"), list("bce"))
    assert watched == {"a": 1, "d": 0, "e": 3}
