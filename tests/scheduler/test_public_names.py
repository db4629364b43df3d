import pytest

import scheduler


def test_every_public_name_can_be_imported():
    names = {}

    exec("from scheduler import *", names)

    assert names.keys() - {"__builtins__"} == set(scheduler.__all__) <= set(dir(scheduler))


def test_another_name_is_no_attribute():
    with pytest.raises(AttributeError, match="no attribute 'simulated'"):
        _ = scheduler.simulated
