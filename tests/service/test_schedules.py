"""Schedules as they are written, checked and previewed."""

import asyncio
import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from prefect.server.schemas.schedules import CronSchedule, IntervalSchedule

from waybill.config.route import Route
from waybill.flows.definitions import timing_entry
from waybill.planning.schedules import next_runs
from waybill.planning.timings import timing_of

BERLIN = "Europe/Berlin"
CHANGES = {"change_filter": [{"field": "UpdateDate", "op": "since_last_run"}]}


def scheduled(*schedules):
    triggers = [{"type": "schedule", **schedule} for schedule in schedules]
    return Route.model_validate({"source": {"connection": "erp"}, "triggers": triggers})


def preview(schedule, after, count):
    moments = next_runs(scheduled(schedule), BERLIN, datetime.fromisoformat(after), count)
    return [moment.strftime("%Y-%m-%d %H:%M%z")[:-2] for moment in moments]


def assert_as_prefect(schedule, zone, after, count=6):
    route = scheduled(schedule)
    entry = timing_entry(timing_of(route.triggers[0], ZoneInfo(zone)))
    theirs = (CronSchedule if "cron" in entry else IntervalSchedule)(**entry)
    # Prefect's dates are out of order within a skipped hour, so it is asked for more of them.
    dates = asyncio.run(theirs.get_dates(count + 70, start=after + timedelta(seconds=1)))
    ours = [moment.timestamp() for moment in next_runs(route, zone, after, count)]
    assert ours == sorted(date.timestamp() for date in dates)[:count], (schedule, zone, after)


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ({"every_minutes": 45}, ["2027-01-30 12:45+01", "2027-01-30 13:30+01"]),
        ({"every_hours": 6}, ["2027-01-30 18:00+01", "2027-01-31 00:00+01"]),
        ({"daily": True, "at": "6:05"}, ["2027-01-31 06:05+01", "2027-02-01 06:05+01"]),
        ({"weekly": ["wed", "sun"], "at": "03:00"}, ["2027-01-31 03:00+01", "2027-02-03 03:00+01"]),
        ({"monthly": 31, "at": "23:00"}, ["2027-01-31 23:00+01", "2027-03-31 23:00+02"]),
        ({"monthly": "last", "at": "23:00"}, ["2027-01-31 23:00+01", "2027-02-28 23:00+01"]),
        ({"cron": "0 12 * * *"}, ["2027-01-31 12:00+01", "2027-02-01 12:00+01"]),
    ],
)
def test_each_form(schedule, expected):
    assert preview(schedule, "2027-01-30T12:00+01:00", 2) == expected


@pytest.mark.parametrize(
    ("after", "expected"),
    [
        ("2027-03-27T12:00Z", ["2027-03-28 03:30+02", "2027-03-29 02:30+02"]),
        ("2027-03-28T01:10Z", ["2027-03-28 03:30+02", "2027-03-29 02:30+02"]),
        ("2027-10-30T12:00Z", ["2027-10-31 02:30+02", "2027-11-01 02:30+01"]),
        ("2027-10-31T01:10Z", ["2027-11-01 02:30+01", "2027-11-02 02:30+01"]),
    ],
)
def test_half_past_two_comes_once_when_the_clocks_change(after, expected):
    assert preview({"cron": "30 2 * * *"}, after, 2) == expected
    assert_as_prefect({"cron": "30 2 * * *"}, BERLIN, datetime.fromisoformat(after))


def random_schedule(dice):
    def field(low, high):
        first, last = sorted(dice.sample(range(low, high + 1), 2))
        step = dice.randint(1, high // 2)
        forms = [f"*/{step}", f"{first}", f"{first},{last}", f"{first}-{last}", f"{first}-{last}/{step}"]
        return dice.choice(["*", "*", *forms])

    at = f"{dice.choice([0, 1, 2, 3, 23])}:{dice.randrange(60):02}"
    time = f"{field(0, 59)} {dice.choice([field(0, 23), field(0, 4)])}"
    return dice.choice(
        [
            {"every_minutes": dice.randint(1, 2000)},
            {"every_hours": dice.randint(1, 60)},
            {"daily": True, "at": at},
            {"weekly": dice.sample(["sun", "mon", "fri", "sat"], 2), "at": at},
            {"monthly": dice.choice(["last", 1, 28, 31]), "at": at},
            {"cron": f"{time} * * *"},
            {"cron": f"{time} * * {dice.choice(['mon-fri', 'SUN', '7', '5-7', 'sun#2', 'sat-mon'])}"},
            {"cron": f"{time} {dice.choice([field(1, 28), 'L'])} {field(1, 12)} *"},
            {"cron": f"{time} {field(1, 28)} {field(1, 12)} {field(0, 6)}"},
        ]
    )


def test_random_schedules_fire_as_in_prefect():
    dice = random.Random(6)
    clock_changes = {
        BERLIN: ["2027-03-28T01:00Z", "2027-10-31T01:00Z"],
        "America/New_York": ["2027-03-14T07:00Z", "2027-11-07T06:00Z"],
        "America/Santiago": ["2027-04-04T03:00Z", "2027-09-05T04:00Z"],  # at midnight
        "Australia/Lord_Howe": ["2027-04-03T15:00Z", "2027-10-02T15:30Z"],  # by half an hour
    }
    for _ in range(400):
        zone = dice.choice(list(clock_changes))
        minutes = dice.choice([dice.randint(-90, 90), dice.randint(-3000, 0)])
        after = datetime.fromisoformat(dice.choice(clock_changes[zone])) + timedelta(minutes=minutes)
        assert_as_prefect(random_schedule(dice), zone, after)


def test_several_schedules_are_merged():
    route = scheduled({"cron": "0 */12 * * *"}, {"cron": "0 0,3 * * *"})
    moments = next_runs(route, "UTC", datetime(2027, 1, 1, 23, tzinfo=UTC), 3)
    assert [moment.hour for moment in moments] == [0, 3, 12]


@pytest.mark.parametrize(
    ("schedules", "source", "finding"),
    [
        ([{}], {}, "error: triggers[0]: the schedule does not say when"),
        ([{"daily": True}], {}, '"at" is missing'),
        ([{"daily": True, "at": "24:00"}], {}, "error: triggers[0].at: not a time of day"),
        ([{"every_hours": 1, "at": "03:00"}], {}, '"at" does not go with every_hours'),
        ([{"every_hours": 1, "cron": "0 6 * * *"}], {}, "every_hours and cron exclude each other"),
        ([{"every_hours": 0}], {}, "error: triggers[0].every_hours"),
        ([{"weekly": [], "at": "03:00"}], {}, "error: triggers[0].weekly: needs at least one entry"),
        ([{"monthly": 32, "at": "03:00"}], {}, "not a day of the month"),
        ([{"cron": "0 0 6 * * *"}], {}, "not a cron expression"),
        ([{"cron": "R 6 * * *"}], {}, "not a cron expression"),
        ([{"cron": "0 6 30 2 *"}], {}, "this date never comes"),
        ([{"every_hours": 1, "run": "incremental"}], {}, "needs source.change_filter"),
        ([{"every_hours": 1, "run": "queue"}], {}, "has no queue run"),
        ([{"every_hours": 1, "max": 5}], {}, "for queues only"),
        ([{"every_hours": 1, "cleanup": True}], {}, "needs `on_exit: deactivate`"),
        ([{"every_hours": 1, "run": "incremental", "cleanup": True}], CHANGES, "only it can clean up"),
        ([{"every_minutes": 5}], {}, "warning: triggers[0].every_minutes: a full run reads all"),
        ([{"monthly": 30, "at": "03:00"}], {}, "warning: triggers[0].monthly: months without this day"),
        ([{"every_hours": 1}, {"every_hours": 2, "run": "full"}], {}, "warning: triggers[1]: another"),
        ([{"every_hours": 1}], {"origin": "dispatch", "key": "ItemCode"}, "has no other trigger"),
    ],
)
def test_findings(site, schedules, source, finding):
    site.route(source=source, triggers=[{"type": "schedule", **schedule} for schedule in schedules])
    (found,) = [str(one) for one in site.workspace.validate() if one.path.startswith("triggers")]
    assert finding in found


def test_the_command_shows_the_next_runs_without_importing_prefect(site):
    site.route(
        source=CHANGES | {"on_exit": "deactivate"},
        triggers=[
            {"type": "schedule", "every_hours": 12},
            {"type": "schedule", "daily": True, "at": "03:00", "cleanup": True},
        ],
    )
    runs = site.json("schedule", "items", "--count", "3")[1]["runs"]
    assert sorted((run["run"], run["cleanup"]) for run in runs) == [
        ("full", True),
        *[("incremental", False)] * 2,
    ]
    command = [sys.executable, "-X", "importtime", "-m", "waybill", "schedule", "items"]
    result = subprocess.run(command, cwd=site.folder, capture_output=True, text=True)
    assert ("full, with cleanup" in result.stdout, "| prefect" in result.stderr) == (True, False)
