"""Job traces as spreadsheets, databases and other locales write them."""

import pytest

from scheduler import InputError
from scheduler.snapshot.job_traces import count_jobs, read_jobs
from tests.timeline.support import GPU, SCHEDULERS, node, play

HEAD = "name;arrival;duration;cpu\n"
CLEAN = "name,arrival,duration,cpu\na,0,3600,1.5\nb,1800,1500.5,2\n"


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(HEAD + "a;0;3600;1,5\nb;1800;1500,5;2", id="decimal-comma"),
        pytest.param(HEAD + "a;0;3.600;1,5\nb;1.800;1.500,5;2", id="german"),
        pytest.param(HEAD + "a;0;3\u202f600;1,500\nb;1\u00a0800;1 500,5;2", id="french"),
        pytest.param(HEAD + "a;0;3'600;1.5\nb;1\u2019800;1'500.5;2", id="swiss"),
        pytest.param(HEAD + "a;0;3,600;1.5\nb;1,800;1,500.5;2", id="english"),
        pytest.param(HEAD + "a;0;1,0h;1,5\nb;0,5h;00:25:00,5;\uff12", id="units-and-clocks"),
        pytest.param('name,arrival,duration,cpu\na,0,3600,"1,5"\nb,1800,"1500,5",2', id="quoted"),
        pytest.param(HEAD + "a;1767225600000;3600;1.5\nb;1767227400000;1500.5;2", id="milliseconds"),
        pytest.param(HEAD + "a;1767225600000000000;3600;1.5\nb;1767227400000000000;1500.5;2", id="nanoseconds"),
        pytest.param(HEAD + "a;46024,375;3600;1,5\nb;46024,3958333333;1500,5;2", id="day-numbers"),
        pytest.param(HEAD + "a;2.1.2026 09:00;3600;1,5\nb;02.01.2026 09:30:00;1500,5;2", id="dotted-dates"),
        pytest.param("name,Arrival (min),duration_ms,cpu\na,0,3600000,1.5\nb,30,1500500,2", id="units-in-the-header"),
        pytest.param(CLEAN + "Total,1800,5100.5,3.5", id="total"),
        pytest.param(CLEAN + "Summe:,,5100.5", id="total-with-gaps"),
        pytest.param(CLEAN.replace("b,", "Subtotal,0,3600,1.5\nb,") + "Subtotal,1800,1500.5,2", id="subtotals"),
    ],
)
def test_the_same_jobs(text):
    first, second = read_jobs(text).jobs

    assert [(job.name, job.arrival, job.duration) for job in (first, second)] == [("a", 0, 3600), ("b", 1800, 1500.5)]
    assert [float(job.requests["cpu"]) for job in (first, second)] == [1.5, 2]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a;0;1.500;2", "line 2, duration: 1.500 could have a decimal mark or group thousands; write 1.5000 or 1500"),
        ("a;0;1,500;2", "line 2, duration: 1,500 could have"),
        ("a;46024.5;60;1\nb;46025;60;1", "line 2, arrival: 46024.5 could be seconds or a spreadsheet's day number"),
        ("a;0;0.0416666667;1", "line 2, duration: 0.0416666667 could be seconds or days"),
        ("a;20260131;60;1", "could be seconds or a date"),
        ("a;1767225600000;3600000;1", "could be seconds or milliseconds"),
        ("a;0;60;1\nTotal;5;70;1", "line 3: 'Total' looks like a row of sums"),
        ("a;5;60;1\nb;10;30;2\n;15;90;3", "line 4: its numbers are the sums"),
    ],
)
def test_an_ambiguous_trace_is_refused_but_can_be_opened(rows, message):
    with pytest.raises(InputError, match=message):
        read_jobs(HEAD + rows)
    assert count_jobs(HEAD + rows) == len(rows.splitlines())


def test_a_unit_in_the_header_settles_a_doubt():
    assert read_jobs("arrival_s,duration\n46024.5,60").jobs[0].arrival == 46024.5


def test_a_time_that_a_spreadsheet_rounded_is_refused():
    with pytest.raises(InputError, match="lost its last digits"):
        read_jobs(HEAD + "a;1,76723E+12;60;1")


def test_any_name_makes_a_job_of_its_own():
    written = ["müller", "Muller", "Straße 1", "训练", "推理", "x" * 80, "x" * 81, "total-recall"]

    names = [job.name for job in read_jobs(HEAD + "".join(f"{name};0;60;1\n" for name in written)).jobs]

    assert (names[0], names[2], names[-1]) == ("muller", "strasse-1", "total-recall")
    assert len(set(names)) == len(written)
    assert all(name.isascii() and len(name) <= 63 for name in names)


@pytest.mark.parametrize("family", SCHEDULERS)
def test_tolerations_and_node_selectors_choose_the_node(family):
    def tainted(name, *taints):
        manifest = node(name, extra={GPU: "4"})
        manifest["metadata"]["labels"]["pool"] = name
        return manifest | {"spec": {"taints": [{"effect": "NoSchedule", **taint} for taint in taints]}}

    nodes = [tainted("a", {"key": GPU, "value": "present"}), tainted("b", {"key": "team", "value": "ml"})]
    trace = """\
name,arrival,duration,pods,cpu,gpu,tolerations,node_selector
device,0,60,2,1,1,,
team,0,60,2,1,0,team=ml:NoSchedule spot,
any,0,60,2,1,0,*,pool=a
other,0,60,1,1,0,team=web,
"""

    events = play(nodes, family=family, trace=trace).events

    placed = {(event.pod.partition("-")[0], event.node) for event in events if event.kind == "placed"}
    assert {pair for pair in placed if pair[0] != "default/tg"} == {
        ("default/device", "a"),
        ("default/team", "b"),
        ("default/any", "a"),
    }


@pytest.mark.parametrize(("column", "cell"), [("tolerations", "team:Never"), ("node_selector", "pool")])
def test_a_faulty_rule_is_refused(column, cell):
    with pytest.raises(InputError, match=f"line 2, {column}: '{cell}' is not"):
        read_jobs(f"arrival,duration,{column}\n0,60,{cell}")
