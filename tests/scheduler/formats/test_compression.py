import base64
import gzip
import io
import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from console.cli import main
from scheduler import limits
from scheduler.errors import InputError
from scheduler.formats.compression import unpack
from scheduler.formats.decoding import read_text
from scheduler.snapshot.reader import Source, read
from tests.support.builders import node, objects_in

MIB = 2**20
NODE = json.dumps(node("n1")).encode()


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def filler(head, passage, mib):
    return gzip.compress(head) + gzip.compress(passage * (MIB // len(passage))) * mib


def padded_nodes(count, encoding="utf-8"):
    """A quarter of a MiB each, which packs several hundred times."""
    items = ",".join(json.dumps(node(f"n{number}")) + " " * 2**18 for number in range(count))
    return gzip.compress(f"[{items}]".encode(encoding))


def peak_of_refusal(reader, message):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            reader()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.tuples(st.binary(max_size=9), st.integers(0, 70_000), st.integers(0, 2)), max_size=4), st.data())
def test_members_are_joined_however_the_chunks_fall(members, data):
    packed = b"".join(gzip.compress(text * times) + bytes(padding) for text, times, padding in members)
    size = data.draw(st.integers(1, len(packed) + 1))
    chunks = (packed[at : at + size] for at in range(0, len(packed), size))

    assert b"".join(unpack(chunks, limits.DOCUMENT_BYTES, "")) == b"".join(text * times for text, times, _ in members)


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-1], lambda data: data[:-8] + bytes(8), lambda data: data + b"x"]
)
def test_damage_is_noticed(damage):
    with pytest.raises(InputError, match="damaged or cut short"):
        objects_in(damage(gzip.compress(NODE)))


@pytest.mark.parametrize(
    ("head", "passage", "stream"),
    [
        pytest.param(b"", b"\0", io.BytesIO, id="zeros"),
        pytest.param(b"", b"\n", Pipe, id="newlines-in-a-pipe"),
        pytest.param(b'{"items": [' + NODE, b" ", io.BytesIO, id="spaces"),
        pytest.param(b"", b"metadata and more\n", io.BytesIO, id="text"),
        pytest.param(b'{"items": [', NODE + b",", io.BytesIO, id="json-items"),
        pytest.param(b"items:\n", b"- " + NODE + b"\n", io.BytesIO, id="yaml-items"),
        pytest.param(b"name,cpu_milli,memory_mib\n", b"a,1,1\n", io.BytesIO, id="trace"),
    ],
)
def test_filler_is_refused_without_being_kept(head, passage, stream):
    source = Source("dump.gz", stream(filler(head, passage, 2**14)))

    assert peak_of_refusal(lambda: list(read([source])), "^dump.gz: .*only repeat themselves") < 16 * MIB


def test_too_much_is_refused_without_being_kept(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", limits.Limit(40 * MIB, "bytes"))
    data = padded_nodes(200)

    assert peak_of_refusal(lambda: objects_in(data), "limit of 41,943,040 bytes") < 16 * MIB


def test_files_count_together_before_any_is_read(tmp_path, capsys):
    paths = [tmp_path / f"{number}.gz" for number in range(3)]
    for path in paths:
        path.write_bytes(filler(b"not an object", b" ", 14))

    with pytest.raises(InputError, match=r"^2\.gz: .*only repeat themselves"):
        next(read([Source(path.name, io.BytesIO(path.read_bytes())) for path in paths]))
    assert main(["simulate", *map(str, paths)]) != 0
    assert "2.gz: this is past the limit" in capsys.readouterr().err


@pytest.mark.parametrize(("count", "encoding"), [(200, "utf-8"), (100, "utf-16-be"), (50, "utf-32")])
def test_a_dump_is_read_however_well_it_packs(count, encoding):
    data = padded_nodes(count, encoding)

    assert 50 * MIB / len(data) > 400
    assert [found["metadata"]["name"] for found in objects_in(data)] == [f"n{number}" for number in range(count)]


def test_empty_members_are_limited():
    with pytest.raises(InputError, match="100,000 members"):
        objects_in(gzip.compress(b"") * 100_001)


def test_a_config_or_trace_is_unpacked_no_further_than_its_limit():
    stream = io.BytesIO(filler(b"", b" ", 2**12))

    assert peak_of_refusal(lambda: read_text(stream, "jobs.gz"), "bytes in one object") < 48 * MIB


def test_config_maps_count_together():
    entries = {"queues.yaml.gz": base64.b64encode(filler(b"", b" ", 30)).decode()}
    config_maps = [
        {"apiVersion": "v1", "kind": "ConfigMap", "binaryData": entries}
        | {"metadata": {"name": "yunikorn-configs", "namespace": f"team-{number}"}}
        for number in range(5)
    ]

    assert len(objects_in(json.dumps(config_maps[:4]))) == 4
    with pytest.raises(InputError, match="ConfigMaps once they are unpacked"):
        objects_in(json.dumps(config_maps))


def test_large_files_of_many_documents_are_read_whole():
    nodes = [node(f"n{number}") for number in range(3)]
    texts = [json.dumps(item) + " " * MIB for item in nodes]

    assert objects_in("\n".join(texts)) == nodes
    assert objects_in("# Nodes\n" + "\n---\n\n---\n".join(texts)) == nodes
