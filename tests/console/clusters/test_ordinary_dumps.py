"""Dumps of managed clusters, and dumps that hold a bad object, from the upload to a profile."""

import base64

from console.clusters.services import upload_snapshot
from console.profiles.forms import DefaultForm
from tests.support.builders import kube_object, live
from tests.support.inprocess import work_off
from tests.support.samples import dump, file, node, pod


def test_a_stock_profile_can_leave_its_version_to_the_snapshot():
    form = DefaultForm({"name": "Stock", "default": "kube-scheduler upstream"})

    assert form.is_valid()
    assert (form.setup().scheduler, form.setup().version) == ("kube-scheduler", "")


def test_a_stray_config_map_with_bad_gzip_is_named_and_stops_nothing(client, editor):
    packed = {"queues.yaml.gz": base64.b64encode(b"no gzip").decode()}
    stray = live(kube_object("v1", "ConfigMap", "yunikorn-configs", {"namespace": "guest"}, binaryData=packed))
    snapshot = upload_snapshot(actor=editor, files=[file(dump(node("a"), pod("web", 1), stray))])
    work_off()
    client.force_login(editor, "django.contrib.auth.backends.ModelBackend")

    page = client.get(snapshot.get_absolute_url()).text

    assert "guest/yunikorn-configs cannot be read" in page
    assert "Tune the stock config" in page
