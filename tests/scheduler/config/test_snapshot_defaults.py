"""What a setup leaves out comes from the snapshot."""

import pytest

import scheduler
from tests.scheduler.config.configs import (
    FULL_VOLCANO,
    codes,
    plugins_of,
    points,
    text_of,
    unmodelled,
    values,
    volcano,
    with_queue,
)
from tests.support.builders import cluster, kube_object, live, node

CONF = "--scheduler-conf=/volcano.scheduler/volcano-scheduler.conf"


def program(image, *args, config_map="volcano-scheduler-configmap"):
    spec = {
        "nodeName": "a",
        "containers": [{"name": "main", "image": image, "args": args}],
        "volumes": [{"name": "config", "configMap": {"name": config_map}}],
    }
    return live(
        kube_object("v1", "Pod", image.partition(":")[0], namespace="system", spec=spec, status={"phase": "Running"})
    )


def config_map(text, key="volcano-scheduler.conf", name="volcano-scheduler-configmap"):
    return live(kube_object("v1", "ConfigMap", name, namespace="system", data={key: text}))


LIVE = cluster(
    node("a"),
    program("kube-scheduler:v1.32.4"),
    program("vc-scheduler:v1.14.1", CONF, "--percentage-nodes-to-find=30"),
    config_map(FULL_VOLCANO),
)


def test_each_scheduler_of_the_snapshot_has_a_setup():
    setups = {setup.scheduler: setup for setup in scheduler.live_setups(LIVE)}

    assert {name: setup.version for name, setup in setups.items()} == {"kube-scheduler": "1.32.4", "volcano": "1.14.1"}
    assert text_of(setups["volcano"]) == FULL_VOLCANO
    assert setups["kube-scheduler"].documents == scheduler.default_setup("kube-scheduler").documents


@pytest.mark.parametrize(
    "setup", [scheduler.Setup(), with_queue(scheduler.Setup(), "weight: 2")], ids=["empty", "queue"]
)
def test_without_a_config_the_batch_scheduler_s_own_runs(setup):
    assert values(setup, LIVE)["binpack.weight"] == 7


def test_version_and_flags_come_from_the_snapshot_unless_they_are_given():
    taken = scheduler.resolve(volcano(), LIVE)
    given = scheduler.resolve(volcano(version="1.9.0", flags={"--percentage-nodes-to-find": "80"}), LIVE)

    assert [(config.id.version, config.percentage) for config in (taken, given)] == [("1.14.1", 30), ("1.9.0", 80)]


def test_a_config_that_the_snapshot_lacks_is_assumed_and_said():
    bare = cluster(node("a"), program("vc-scheduler:v1.14.1", CONF))

    assert scheduler.live_setups(bare)[0].documents == ()
    assert "the stock config is assumed" in unmodelled(scheduler.Setup(), bare)


def test_volcano_without_a_config_file_runs_its_built_in_one():
    plugins = plugins_of(scheduler.Setup(), cluster(node("a"), program("vc-scheduler:v1.10.0")))

    assert plugins.keys() & {"binpack", "proportion", "capacity"} == {"proportion"}
    assert "Preemptable" in plugins["gang"].flags


def test_the_version_of_cce_s_add_on_is_not_upstream_s():
    on = cluster(
        node("a"), program("volcano-scheduler:1.9.3", CONF), config_map(FULL_VOLCANO, "default-scheduler.conf")
    )
    found = scheduler.resolve(scheduler.Setup(), on).id

    assert (found.flavour, found.version) == ("cce", "1.15.1")


def test_a_plugin_that_the_cluster_runs_is_in_its_build():
    setup = points("multiPoint: {enabled: [{name: Zebra}]}")

    assert codes(setup, cluster(config_map(text_of(setup), "config.yaml", "second-scheduler"))) == ["unknown-key"]


def test_no_config_and_no_cluster_is_refused():
    with pytest.raises(scheduler.InputError, match="give a dump, a config or --scheduler"):
        scheduler.resolve(scheduler.Setup())
