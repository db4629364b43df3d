import io
import json

import pytest
from msgspec.structs import replace

from scheduler.formats.compression import UnpackedSize
from scheduler.snapshot import loader
from scheduler.snapshot.reader import Source, read, read_parsed
from tests.support.builders import live
from tests.support.mixed_clusters import mixed_cluster
from tests.support.timelines import SCHEDULERS, pod


@pytest.mark.parametrize("family", SCHEDULERS)
@pytest.mark.parametrize("seed", range(3))
def test_what_the_reader_parsed_loads_as_its_manifests_do(seed, family, monkeypatch):
    data = json.dumps([*mixed_cluster(seed, family)[0], pod("new"), live(pod("old"))]).encode()
    expected = loader.load(read([Source("dump", io.BytesIO(data))]))
    monkeypatch.setattr(loader, "parse_object", lambda manifest: pytest.fail("an object was parsed again"))

    cluster = loader.load_parsed(read_parsed([Source("dump", io.BytesIO(data))], UnpackedSize()))

    # DRA's objects are equal only to themselves.
    assert repr(cluster.dra) == repr(expected.dra)
    assert replace(cluster, dra=expected.dra) == expected
