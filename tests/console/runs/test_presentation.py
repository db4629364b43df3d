import pytest

from console.accounts.models import User
from console.pages.templatetags.figures import prose
from console.pages.templatetags.frame import diff
from console.runs import explanations, node_map, obstacles, result_rows, tuning
from scheduler.config.controls import Control
from scheduler.model.result import Explanation, JobReport, NodeReport, NodeScore, QueueReport


def node(allocatable=1000, requested=0, usage=None, zone=""):
    return NodeReport(zone=zone, allocatable={"cpu": allocatable}, before={}, requested={"cpu": requested}, usage=usage)


def queue(parent="", **amounts):
    return QueueReport(**{"deserved": {}, "allocated": {}, "parent": parent, **amounts})


def test_a_node_without_metrics_is_missing_and_not_idle():
    nodes = {"a": node(usage={"cpu": 0}), "b": node(), "c": node(usage={"memory": 0.5})}

    [side] = node_map.of_run(nodes, "usage:cpu", "")["sides"]

    assert side["shares"] == [0, "unknown", "unknown"]
    assert side["texts"] == ["0%", "no metrics", "no metrics"]


@pytest.mark.parametrize(
    ("allocatable", "requested", "expected"),
    [(1000, 1, 0.01), (1000, 999, 0.99), (1000, 1000, 1), (1000, 1001, 1.01), (0, 0, "absent"), (0, 1, 2)],
)
def test_the_map_never_rounds_to_empty_or_full(allocatable, requested, expected):
    assert node_map.of_run({"a": node(allocatable, requested)}, "cpu", "")["sides"][1]["shares"] == [expected]


def test_the_map_groups_by_zone_and_marks_what_changed():
    data = node_map.of_run({"n10": node(zone="a"), "n1": node(zone="b"), "n9": node(requested=1, zone="a")}, "cpu", "")

    assert (data["names"], data["zones"], data["changed"]) == (["n9", "n10", "n1"], [("a", 2), ("b", 1)], [0])


def test_queues_follow_their_parents_and_a_loop_hides_none():
    queues = {
        "z": queue("a"),
        "a": queue("root"),
        "b": queue("root"),
        "root": queue(),
        "x": queue("y"),
        "y": queue("x"),
    }

    rows = [(row.name, row.depth) for row in result_rows.queue_tree(queues)]

    assert rows == [("root", 0), ("a", 1), ("z", 2), ("b", 1), ("x", 0), ("y", 1)]


def test_a_limit_of_zero_is_not_the_lack_of_a_limit():
    [row] = result_rows.queue_tree({"q": queue(limit={"a/gpu": 0}, allocated={"cpu": 2}, deserved={"cpu": 8})})

    assert [(amounts["resource"], amounts["limit"]) for amounts in row.resources] == [("a/gpu", 0), ("cpu", None)]
    assert row.resources[1]["shares"]["allocated"] == 2 / 8


def test_why_shows_the_node_asked_about_however_low_it_ranks():
    nodes = {f"n{i}": NodeScore({"binpack": 100 - i, "unused": 0}, 100 - i) for i in range(30)}
    explanation = Explanation(pod="a/b", node="n0", nodes=nodes, refused={"Insufficient cpu": ["full"]})

    shown = explanations.page_context(explanation, "n25")

    assert [row["rank"] for row in shown["rows"]] == [*range(1, 11), 26]
    assert shown["scorers"] == ["binpack"]
    assert explanations.page_context(explanation, "full")["verdict"] == "full was refused: Insufficient cpu"


def test_weights_come_first_and_a_slider_stretches_to_its_value():
    switch = Control(id="on", kind="switch", label="On", section="Plugins", value=True)
    slider = Control(id="w", kind="slider", label="W", section="Weights", value=500, default=1, low=0, high=100)

    weights, plugins = tuning.sections([switch, slider], saved=[switch], entries={})

    assert (weights.name, weights.changed, plugins.changed) == ("Weights", 1, 0)
    assert weights.groups[""].plain[0].span == (0, 500)


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("Set `a: 1`, not `b`.", "Set <code>a: 1</code>, not <code>b</code>."),
        ("<b> `<i>`", "&lt;b&gt; <code>&lt;i&gt;</code>"),
        ("a lone ` stays", "a lone ` stays"),
    ],
)
def test_backticks_become_code_and_all_else_stays_text(text, html):
    assert prose(text) == html


@pytest.mark.parametrize("header", ["--- a/x.yaml\n+++ b/x.yaml", "--- x.yaml\n+++ x.yaml"])
def test_a_diff_names_its_file_and_hides_no_changed_line(header):
    lines = diff({"user": User(role="editor")}, f"{header}\n@@ -1 +1 @@\n--- a/old\n+++ b/new\n")["lines"]

    assert lines == [("file", "x.yaml"), ("hunk", "@@ -1 +1 @@"), ("removed", "--- a/old"), ("added", "+++ b/new")]


def test_the_map_keeps_together_the_nodes_that_have_the_resource():
    nodes = {"a": node(0), "b": node(), "c": node(0), "d": node()}

    assert node_map.of_run(nodes, "cpu", "")["names"] == ["b", "d", "a", "c"]


def test_the_plugin_that_packs_leads_the_weights():
    names = ["ImageLocality", "NodeResourcesFit", "InterPodAffinity"]
    controls = [Control(id=name, kind="slider", label=name, section="Weights", group=name) for name in names]

    [weights] = tuning.sections(controls, saved=controls, entries={})

    assert [group.name for group in weights.ordered] == ["NodeResourcesFit", "ImageLocality", "InterPodAffinity"]


def test_a_held_job_and_its_pods_are_told_once():
    jobs = {
        "a/gang": JobReport(state="admitted", queue="q"),
        "a/podless": JobReport(state="waiting", queue="q"),
        "a/elastic": JobReport(state="running", queue="q"),
    }
    pending = {"a/g0": "no node", "a/g1": "gang not ready", "a/g2": "gang not ready", "a/e1": "full", "a/bare": "full"}
    workloads = {"a/gang": ["a/g0", "a/g1", "a/g2"], "a/elastic": ["a/e0", "a/e1"], "a/bare": ["a/bare"]}

    found = [(obstacle.job, obstacle.pods) for obstacle in obstacles.group_obstacles(jobs, pending, workloads)]

    assert found == [("a/gang", ["a/g0", "a/g1", "a/g2"]), ("", ["a/e1", "a/bare"]), ("a/podless", [])]


def test_pods_whose_reasons_differ_only_in_their_own_id_are_told_once():
    pending = {f"a/{name}": f"Unschedulable request '{name}': failed plugin: 'NodeAffinity'" for name in "xy"}

    assert [obstacle.pods for obstacle in obstacles.group_obstacles({}, pending, {})] == [["a/x", "a/y"]]


@pytest.mark.parametrize(
    ("asked", "verdict"),
    [
        ("a", "a is the node that it went to."),
        ("b", "b is feasible, and ties for the best total."),
        ("c", "c is feasible, and ranks 3 of 3. It is 15 behind a, and loses most on binpack: 20."),
    ],
)
def test_nodes_that_tie_share_a_rank_and_a_loser_is_told_where_it_lost(asked, verdict):
    best, worse = NodeScore({"binpack": 50, "usage": 10}, 60), NodeScore({"binpack": 30, "usage": 15}, 45)
    explanation = Explanation(
        pod="x/y", node="a", nodes={"a": best, "b": best, "c": worse}, refused={}, ties=["a", "b"]
    )

    shown = explanations.page_context(explanation, asked)

    assert ([row["rank"] for row in shown["rows"]], shown["verdict"]) == ([1, 1, 3], verdict)
