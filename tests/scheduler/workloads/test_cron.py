"""Cron schedules. The expected times are those that robfig/cron 3.0.1 gives."""

from datetime import UTC, datetime
from math import inf

import pytest

from scheduler import InputError
from scheduler.workloads.cron import latest_due, load_zone, parse_schedule

NEW_YORK = "America/New_York"


def seconds(text):
    return datetime.fromisoformat(f"2026-{text}").replace(tzinfo=UTC).timestamp()


# 2 March 2026 is a Monday. Times are in UTC.
CASES = [
    pytest.param("@hourly", None, "03-02 10:00", ["03-02 11:00", "03-02 12:00"], id="strictly-later"),
    pytest.param("@weekly", None, "03-02 10:00", ["03-08 00:00", "03-15 00:00"], id="weeks-begin-on-sunday"),
    pytest.param("@monthly", None, "03-02 10:00", ["04-01 00:00", "05-01 00:00"], id="monthly"),
    pytest.param("@every 90m", None, "03-02 10:07", ["03-02 11:37", "03-02 13:07"], id="interval"),
    pytest.param("0 9 * apr,JUN Fri-sat", None, "04-24 10:00", ["04-25 09:00", "06-05 09:00"], id="names"),
    pytest.param("10-30/15 * * * ?", None, "03-02 10:20", ["03-02 10:25", "03-02 11:10"], id="range-with-a-step"),
    pytest.param("40/15 * * * *", None, "03-02 10:50", ["03-02 10:55", "03-02 11:40"], id="value-with-a-step"),
    pytest.param("0 0 4 * 1", None, "03-02 10:00", ["03-04 00:00", "03-09 00:00"], id="either-day-field"),
    pytest.param("0 0 */10 * 1", None, "03-02 10:00", ["03-09 00:00", "03-11 00:00"], id="a-step-is-no-star"),
    pytest.param("0 0 */1 * 1", None, "03-02 10:00", ["03-09 00:00", "03-16 00:00"], id="a-step-of-1-is-a-star"),
    pytest.param("0 0 31 * *", None, "03-31 10:00", ["05-31 00:00", "07-31 00:00"], id="short-months"),
    pytest.param("0 9 * * *", "Asia/Kolkata", "03-02 00:00", ["03-02 03:30", "03-03 03:30"], id="time-zone"),
    pytest.param("CRON_TZ=Asia/Tokyo 0 9 * * *", None, "03-02 01:00", ["03-03 00:00"], id="old-prefix"),
    pytest.param("30 2 * * *", NEW_YORK, "03-07 00:00", ["03-07 07:30", "03-09 06:30"], id="skipped-hour"),
    pytest.param("30 1 * * *", NEW_YORK, "11-01 00:00", ["11-01 05:30", "11-01 06:30"], id="repeated-hour"),
]


@pytest.mark.parametrize(("text", "zone", "after", "expected"), CASES)
def test_next_times(text, zone, after, expected):
    schedule = parse_schedule(text, load_zone(zone))

    assert [schedule.next(seconds(time)) for time in [after, *expected[:-1]]] == list(map(seconds, expected))


def test_a_date_that_does_not_exist_never_comes():
    assert parse_schedule("0 0 31 2 *").next(seconds("03-02 10:00")) == inf


@pytest.mark.parametrize(
    "text",
    ["", "* * * *", "* * * * * *", "60 * * * *", "* * * * 7", "* * L * *", "5-1 * * * *", "*/0 * * * *", "@reboot"],
)
def test_what_kubernetes_refuses_is_refused(text):
    with pytest.raises(InputError):
        parse_schedule(text)


@pytest.mark.parametrize("name", ["", "Local", "Mars/Olympus", "../../etc/passwd"])
def test_a_time_zone_must_be_named_in_the_database(name):
    with pytest.raises(InputError, match="not a time zone"):
        load_zone(name)


def test_of_years_of_missed_times_only_the_latest_is_due():
    now = seconds("03-02 10:07")

    assert latest_due(parse_schedule("*/5 * * * *"), 0, now) == seconds("03-02 10:05")
    assert latest_due(parse_schedule("*/5 * * * *"), seconds("03-02 10:05"), now) is None
