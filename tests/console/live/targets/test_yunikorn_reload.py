"""What a reload does not apply. Each expectation is from yunikorn-core's queue.go and partition.go at that version."""

import pytest
import yaml

from console.live.targets.yunikorn_reload import unapplied_changes

CREATES = [{"name": "tag", "value": "namespace", "create": True}]
FAIR = {"properties": {"application.sort.policy": "fair"}}
OFFSET = {"properties": {"priority.offset": "5"}}
SMALL, LARGE = ({"resources": {"max": {"vcore": cores}}} for cores in (1, 2))


def config(root=(), team=(), leaf=(), more=(), **partition):
    """Of root, root.team and root.team.leaf."""
    queues = [{"name": "team", "queues": [{"name": "leaf", **dict(leaf)}, *more], **dict(team)}]
    return yaml.safe_dump(
        {"partitions": [{"name": "default", "queues": [{"name": "root", "queues": queues, **dict(root)}], **partition}]}
    )


PLAIN = config()
CASES = {
    "roots-maxapplications": (
        "1.9.0",
        config({"maxapplications": 5}, {"maxapplications": 2}, {"maxapplications": 1}),
        config({"maxapplications": 9}, {"maxapplications": 2}, {"maxapplications": 1}),
        "maxapplications of root only",
    ),
    "maxapplications-in-1.5": ("1.5.2", PLAIN, config(leaf={"maxapplications": 5}), "of root.team.leaf"),
    "maxapplications-in-1.6": ("1.6.0", PLAIN, config(leaf={"maxapplications": 5}), ""),
    "removed-max-in-1.4": ("1.4.0", config(leaf=SMALL), PLAIN, "removed max resources"),
    "removed-max-in-1.5": ("1.5.0", config(leaf=SMALL), PLAIN, ""),
    "changed-max": ("1.4.0", config(leaf=SMALL), config(leaf=LARGE), ""),
    "template": ("1.9.0", config({"childtemplate": SMALL}), config({"childtemplate": LARGE}), "previous childtemplate"),
    "empty-template": ("1.9.0", PLAIN, config({"childtemplate": {}}), ""),
    "inherited-template": (
        "1.9.0",
        config({"childtemplate": SMALL}, placementrules=CREATES),
        config({"childtemplate": SMALL}, leaf=LARGE, placementrules=CREATES),
        "takes from root.team the childtemplate",
    ),
    "parents-property-in-1.8": ("1.8.0", PLAIN, config(team=FAIR), "down to root.team.leaf"),
    "parents-property-in-1.9": ("1.9.0", PLAIN, config(team=FAIR), ""),
    "parents-property-in-any-version": ("", PLAIN, config(team=FAIR), "down to root.team.leaf"),
    "overridden-property": ("1.8.0", config(leaf=FAIR), config(team=FAIR, leaf=FAIR), ""),
    "unchanged-inheritance": ("1.8.0", config(FAIR), config(FAIR, leaf=SMALL), ""),
    "offsets-are-not-inherited": ("1.8.0", PLAIN, config(team=OFFSET), ""),
    "new-queue-inherits-from-its-parent": ("1.8.0", config(team=FAIR), config(team=FAIR, more=[{"name": "new"}]), ""),
    "new-queue-misses-its-grandparents": ("1.8.0", config(FAIR), config(FAIR, more=[{"name": "new"}]), "root.team.new"),
    "removed-property": ("1.9.0", config(leaf=FAIR), PLAIN, "previous application.sort.policy of root.team.leaf"),
    "removed-parents-property": ("1.9.0", config(team=FAIR), PLAIN, "of root.team.leaf"),
    "parents-offset-resets-the-childs": ("1.9.0", config(team=OFFSET, leaf=OFFSET), config(team=OFFSET), ""),
    "parent-becomes-a-leaf": ("1.9.0", config(leaf={"parent": True}), PLAIN, "previous application.sort.policy"),
    "created-queues-sort-policy-in-1.4": (
        "1.4.0",
        config(leaf={"parent": True}, placementrules=CREATES),
        config(leaf={"parent": True, **FAIR}, placementrules=CREATES),
        "created under root.team.leaf",
    ),
    "resolver": ("1.8.0", PLAIN, config(usergroupresolver={"type": "os"}), "usergroupresolver"),
    "from-the-built-in-config": ("1.9.0", "", PLAIN, ""),
    "from-a-broken-config": ("1.9.0", "partitions: 5", PLAIN, "unknown"),
}


@pytest.mark.parametrize(("version", "old", "new", "words"), CASES.values(), ids=CASES)
def test_what_a_reload_leaves_undone(version, old, new, words):
    assert unapplied_changes("partitions: 5", new, version, is_rollback=False), "the new config must be valid"

    reasons = unapplied_changes(old, new, version, is_rollback=False)

    assert [words in reason for reason in reasons] == ([True] if words else [])


@pytest.mark.parametrize(("version", "count"), [("1.5.2", 1), ("1.6.0", 0)])
def test_a_rollback_revives_a_draining_queue_only_from_1_6(version, count):
    assert len(unapplied_changes(PLAIN, config(more=[{"name": "back"}]), version, is_rollback=True)) == count
