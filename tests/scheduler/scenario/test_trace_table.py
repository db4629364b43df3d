"""Job traces as spreadsheets, databases and other locales write them."""

import pytest

from scheduler import InputError
from scheduler.scenario.job_traces import count_jobs, read_jobs
from tests.support.timelines import GPU, SCHEDULERS, node, play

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


@pytest.mark.parametrize(
    ("first", "second"),
    [
        pytest.param("1/31/2026 23:30", "2/1/2026 9:00", id="us"),
        pytest.param("1/31/26 11:30\u202fPM", "2/1/26 9:00:00 AM", id="us-short"),
        pytest.param("1/2/2026 12:30 AM", "1/2/2026 10:00 AM", id="one-day-in-either-order"),
        pytest.param("31/01/2026 23:30", "01/02/2026 09:00", id="uk"),
        pytest.param("31-Jan-2026 23:30", "Sunday, February 1, 2026 9:00 AM", id="month-names"),
        pytest.param("31-1-2026 23:30", "1-2-2026 9:00", id="dutch"),
        pytest.param("31.01.26 23:30", "01.02.26 9:00", id="german"),
        pytest.param("31.1.2026 23.30", "1.2.2026 09.00", id="finnish"),
        pytest.param("2026/1/31 23:30", "2026/2/1 9:00", id="chinese"),
        pytest.param("2026. 01. 31. 23:30", "2026.02.01 9:00", id="hungarian"),
        pytest.param("2026-01-31 23:30:00 +0000 UTC", "2026-02-01 10:00:00.000+01", id="go-and-postgresql"),
    ],
)
def test_dates_of_any_locale(first, second):
    assert [job.arrival for job in read_jobs(f"arrival;duration\n{first};60\n{second};60").jobs] == [0, 9.5 * 3600]


@pytest.mark.parametrize("dates", [("1/2/2026", "1/3/2026"), ("13/1/2026", "1/13/2026"), ("26/01/30", "26/01/31")])
def test_dates_whose_order_does_not_show_are_refused(dates):
    with pytest.raises(InputError, match="the day or the month could be first"):
        read_jobs("arrival,duration\n" + "".join(f"{date},60\n" for date in dates))


@pytest.mark.parametrize("cell", ["1d2h", "26 hours", "1560 min", "P1DT2H", "PT93600S", "1-02:00:00"])
def test_durations(cell):
    assert read_jobs(f"arrival,duration\n0,{cell}").jobs[0].duration == 26 * 3600


@pytest.mark.parametrize(
    "rows",
    [
        "a;46024,3958333333;1,5;1\nb;46025,4166666667;0,25;1",
        "a;2026-01-02 09:00;0,041667;1\nb;2026-01-02 10:00;0,25;1",
    ],
)
def test_durations_that_a_spreadsheet_kept_as_days_are_refused(rows):
    with pytest.raises(InputError, match=r"duration: \S+ could be seconds or days"):
        read_jobs(HEAD + rows)


@pytest.mark.parametrize(
    "footer",
    ["Total (2 jobs),,5100.5,3.5", "Razem,1800,5100.5,3.5", "ml Total,,5100.5,", "Mittelwert,900,2550.25,1.75"],
)
def test_a_footer_is_no_job(footer):
    assert read_jobs(CLEAN + footer) == read_jobs(CLEAN)


def test_a_job_that_is_named_like_a_footer_is_not_lost():
    assert len(read_jobs(CLEAN + "total recall,5,60,1\nmax,5,60,1").jobs) == 4
    for rows in ("a;0;60;1\nsum;10;60;1", "a;0;60;1\nb;0;30;1\nmax;10;60;1", "sum 1;0;60;1\nsum 2;0;60;1"):
        with pytest.raises(InputError, match="remove it, or rename the job"):
            read_jobs(HEAD + rows)


def test_a_database_s_export():
    header = "job_id,job_name,arrival,duration,duration_ms,memory,gpu,queue\n"

    trace = read_jobs(header + "7,train,0,60,60000,8 GiB,NaN,NULL\n8,train,0,60,60000,8GB,1,ml")

    assert [(job.name, job.duration, job.requests, job.queue) for job in trace.jobs] == [
        ("7", 60, {"memory": "8Gi"}, ""),
        ("8", 60, {"memory": "8G", "gpu": "1"}, "ml"),
    ]
    assert trace.unread == ("job_name", "duration_ms")


def test_slurm_s_accounting():
    trace = read_jobs("""\
JobID|User|Submit|Elapsed|NNodes|NCPUS|ReqMem|AllocTRES|
101|kim|2026-01-02T09:00:00|1-01:00:00|2|8|64G|cpu=8,gres/gpu:a100=4,gres/gpu=4,mem=64G,node=2|
101.batch||2026-01-02T09:00:05|1-01:00:00|1|4||cpu=4,mem=32G,node=1|
102_1|kim|2026-01-02T09:01:00|25:00|2|3|1000Mc||
103|kim|2026-01-02T09:02:00|00:00:10|2|2|2Gn||
""")

    assert [(job.name, job.arrival, job.duration, job.pods, job.requests) for job in trace.jobs] == [
        ("101", 0, 90000, 2, {"cpu": "4000m", "memory": "32768Mi", "gpu": "2"}),
        ("102-1", 60, 1500, 2, {"cpu": "1500m", "memory": "1500Mi"}),
        ("103", 120, 10, 2, {"cpu": "1000m", "memory": "2048Mi"}),
    ]
    assert trace.unread == ("User",)


@pytest.mark.parametrize(
    ("columns", "decisive"),
    [("cpu,GPUs per pod", True), ("user,NCPUS", True), ("cpu,num_nodes", True), ("cpu,cpu_util", False)],
)
def test_a_size_that_is_not_read_is_decisive(columns, decisive):
    result = play([node("a")], trace=f"arrival,duration,{columns}\n0,60,1,2")

    assert any(entry.decisive for entry in result.unmodelled) == decisive
