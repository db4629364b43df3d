from array import array
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import count
from random import Random

import msgspec
import numpy as np
import pytest

from scheduler.model.watched import WatchedDict
from scheduler.simulation.savepoint import Savepoint, UnsupportedObjectError


@dataclass(slots=True)
class Slotted:
    value: object


class Record(msgspec.Struct, gc=False):
    first: list[int]
    second: int


class Lazy:
    def __init__(self):
        self.items = [1]

    @cached_property
    def total(self):
        return sum(self.items)


def swap_keys(table):
    table["b"] = table.pop("a")


def move_to_end(table):
    table["a"] = table.pop("a")


@pytest.mark.parametrize(
    ("make", "change"),
    [
        pytest.param(lambda: [1, 2], list.reverse, id="list-of-the-same-length"),
        pytest.param(lambda: [[1], [2, 3]], lambda lists: lists[0].append(lists[1].pop(0)), id="item-moves"),
        pytest.param(lambda: {"a": None}, swap_keys, id="another-key-for-the-same-value"),
        pytest.param(lambda: {"a": 0, "b": 0}, move_to_end, id="order-of-keys"),
        pytest.param(lambda: {"a": 1}, lambda table: table.update(a=1.0), id="an-equal-value"),
        pytest.param(lambda: OrderedDict(a=0, b=0), lambda table: table.move_to_end("a"), id="ordered-dict"),
        pytest.param(lambda: Counter(a=2), lambda counts: counts.update("ab"), id="counter"),
        pytest.param(lambda: defaultdict(list, a=[]), lambda table: table["a"].extend(table["b"] or [1]), id="default"),
        pytest.param(lambda: {1, 2}, lambda numbers: numbers.symmetric_difference_update({2, 3}), id="set"),
        pytest.param(lambda: deque([1, 2], maxlen=2), lambda queue: queue.append(3), id="deque"),
        pytest.param(lambda: bytearray(b"ab"), bytearray.reverse, id="bytearray"),
        pytest.param(lambda: array("d", [1]), lambda numbers: numbers.append(2), id="array"),
        pytest.param(lambda: np.arange(6.0).reshape(2, 3).T, lambda view: view.fill(0), id="view-of-an-array"),
        pytest.param(lambda: Slotted([1]), lambda own: (own.value.clear(), setattr(own, "value", 2)), id="slots"),
        pytest.param(
            lambda: Record([1], 2), lambda record: (record.first.clear(), setattr(record, "second", 3)), id="struct"
        ),
        pytest.param(lambda: ([1],), lambda pair: pair[0].clear(), id="inside-a-tuple"),
    ],
)
def test_a_change_is_rolled_back_each_time(make, change):
    root = make()
    savepoint = Savepoint(root)

    for _ in range(2):
        change(root)
        assert repr(root) != repr(make())
        assert savepoint.roll_back() > 0
        assert repr(root) == repr(make())
    assert savepoint.roll_back() == 0


def test_what_only_a_callback_leads_to_is_rolled_back():
    calls, by_method, by_partial, column = 0, [], [], np.zeros(1)

    def in_closure():
        nonlocal calls
        calls += 1

    callbacks = [in_closure, partial(by_method.append, 1), partial(list.append, by_partial, 1)]
    callbacks.append(partial(column.data.__setitem__, 0, 1.0))
    savepoint = Savepoint(callbacks)
    for callback in callbacks:
        callback()
    savepoint.roll_back()

    assert (calls, by_method, by_partial, column.tolist()) == (0, [], [], [0])


def test_counters_draws_and_caches_begin_again():
    root = Lazy()
    root.serial, root.draw, root.size = count(5, 2), Random(1), cache(lambda: len(root.items))
    savepoint = Savepoint(root)

    first = next(root.serial), next(root.serial), root.draw.random()
    root.items.append(2)
    assert (root.total, root.size()) == (3, 2)
    savepoint.roll_back()

    assert (next(root.serial), next(root.serial), root.draw.random()) == first == (5, 7, Random(1).random())
    assert (root.total, root.size()) == (1, 1)


def test_a_watcher_is_not_told_of_the_roll_back():
    watched = WatchedDict([("a", 1)])
    changed = watched.watch()
    changed.clear()
    savepoint = Savepoint(watched)

    watched["b"] = 2
    savepoint.roll_back()

    assert (watched, changed) == ({"a": 1}, {})


def test_shared_objects_are_left_alone():
    shared, own = {"cache": []}, []
    savepoint = Savepoint([shared["cache"], own], shared=shared)

    shared["cache"].append(1)
    own.append(1)
    savepoint.roll_back()

    assert (shared, own) == ({"cache": [1]}, [])


@pytest.mark.parametrize("hidden", [iter([1]), (number for number in [1]), count(), np.array([None])])
def test_an_object_with_hidden_state_is_refused(hidden):
    with pytest.raises(UnsupportedObjectError):
        Savepoint([hidden])


def test_a_cached_value_that_changes_in_place_is_not_kept():
    table_for = cache(lambda priority: [])
    table_for(0)
    savepoint = Savepoint(table_for)

    for _ in range(3):
        assert table_for(0) == []
        table_for(0).append("a victim")
        savepoint.roll_back()


def test_an_attribute_that_gave_way_to_another_with_its_value_comes_back():
    root = Lazy()
    root.first = None
    savepoint = Savepoint(root)

    del root.first
    root.second = None
    savepoint.roll_back()

    assert vars(root) == {"items": [1], "first": None}


class Reason(msgspec.Struct, frozen=True):
    text: str = ""


class LateReason(Reason, frozen=True):
    words: list[str] = []

    @property
    def text(self):
        return " ".join(self.words)


def test_a_struct_may_work_out_a_field_when_it_is_read():
    reason = LateReason(words=["no", "room"])
    savepoint = Savepoint(reason)

    reason.words.clear()
    savepoint.roll_back()

    assert reason.text == "no room"
