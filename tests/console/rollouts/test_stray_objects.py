import base64

from tests.console.live.objects import named
from tests.console.rollouts import objects
from tests.console.rollouts.objects import BINPACKING, YUNIKORN_MAP


def test_bad_gzip_in_another_namespace_stops_neither_a_capture_nor_a_change(plane, team):
    path = "/api/v1/namespaces/stray/configmaps/yunikorn-configs"
    stray = objects.config_map(path, {}) | {"binaryData": {"queues.yaml.gz": base64.b64encode(b"\x1f\x8bno").decode()}}
    plane.apply(named("Namespace", "stray"), stray)

    change = team.approved(BINPACKING)
    team.roll_out(change)
    plane.delete(path)

    assert change.snapshot.is_done
    assert plane.call("GET", YUNIKORN_MAP)["data"]["queues.yaml"] == BINPACKING
