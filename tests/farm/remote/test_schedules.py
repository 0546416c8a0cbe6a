import itertools
from datetime import datetime

import pytest

from farm.config.durations import seconds_in
from farm.remote.orders import Orders, sweep_order
from farm.remote.schedules import Schedule, check, due, slots, zone_of
from farm.service.notifications import read_recipients
from kernels.errors import InputError


def schedule(cron="30 2 * * *", **more):
    return Schedule(
        **{"name": "nightly", "plan": "p.toml", "cron": cron, "timezone": "Europe/Berlin", **more}
    )


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("2026-03-28T12:00+01:00", ["03-29 03:00 +0200", "03-30 02:30 +0200"]),
        ("2026-10-24T12:00+02:00", ["10-25 02:30 +0200", "10-26 02:30 +0100"]),
    ],
)
def test_a_night_on_which_the_clocks_change_has_one_slot(start, expected):
    nightly, fired, seen = schedule(), at(start), []
    for now in range(int(fired), int(fired) + 48 * 3600, 600):
        if slot := due(nightly, fired, now):
            fired = slot
            seen.append(f"{datetime.fromtimestamp(slot, zone_of(nightly)):%m-%d %H:%M %z}")
    assert seen == expected


def test_missed_slots_are_caught_up_once():
    now = at("2026-01-09T12:00+01:00")
    assert (slot := due(schedule(), at("2026-01-01T02:30+01:00"), now)) == at("2026-01-09T02:30+01:00")
    assert due(schedule(), slot, now) is None


def test_a_slot_fires_once_and_waits_while_the_sweep_before_overruns(server):
    nightly, ours, theirs = schedule(), Orders(server), Orders(server)
    ours.add_schedule(nightly, start := at("2026-01-01T12:00+01:00"))
    first, second, third = itertools.islice(slots(nightly, start), 3)

    def fire(orders, slot):
        return orders.fire(sweep_order(nightly, slot, slot), slot)

    assert [fire(ours, first), fire(theirs, first), fire(theirs, second)] == [True, False, False]
    [overrun] = ours.all()
    ours.close(overrun)
    assert not fire(theirs, first)
    assert fire(theirs, due(nightly, ours.fired(nightly), third + 1))
    ours.close(overrun)
    assert [order.run for order in ours.all()] == [sweep_order(nightly, third + 5, third).run]


def test_a_schedule_of_a_later_format_is_left_alone(server, caplog):
    Orders(server).add_schedule(schedule(format=3), 0)
    assert Orders(server).schedules() == []
    assert "format 3" in caplog.text


@pytest.mark.parametrize(
    ("wrong", "words"),
    [
        ({"cron": "61 * * * *"}, "bad minute"),
        ({"cron": "0 0 30 2 *"}, "--cron"),
        ({"cron": "nightly"}, "MINUTE HOUR"),
        ({"timezone": "Mars/Base"}, "unknown"),
        ({"deadline": "07:00"}, "such as 90m"),
        ({"name": "2nd"}, "start with a letter"),
    ],
)
def test_mistakes_are_named(wrong, words):
    with pytest.raises(InputError, match=words):
        check(schedule(**wrong), 0)


@pytest.mark.parametrize(
    ("cron", "first", "warning"),
    [
        ("@midnight", "2026-03-06T00:00:00", ""),
        ("@yearly", "2027-01-01T00:00:00", ""),
        ("@Annually", "2027-01-01T00:00:00", ""),
        (
            "30 2 * * * *",
            "2026-03-05T12:02:30",
            "second 30, minute 2, hour *, day *, month *, weekday *",
        ),
    ],
)
def test_other_spellings_of_cron(cron, first, warning, caplog):
    check(schedule(cron), now := at("2026-03-05T12:00+01:00"))
    assert next(slots(schedule(cron), now)) == at(f"{first}+01:00")
    assert [message.endswith(warning) for message in caplog.messages] == [True] * bool(warning)


def test_lengths_of_time():
    assert [seconds_in(text, "") for text in ("90m", "1h30m", "1.5 H", "2d")] == [5400, 5400, 5400, 172800]


def test_a_bad_notification_url_is_not_repeated(tmp_path):
    (path := tmp_path / "urls").write_text("# the team\r\nnightly = json://localhost/a?b=c\r\n")
    assert [(recipient.schedule, recipient.url) for recipient in read_recipients(path)] == [
        ("nightly", "json://localhost/a?b=c")
    ]
    path.write_text("\nnothing://secret")
    with pytest.raises(InputError, match="urls:2: apprise cannot use") as caught:
        read_recipients(path)
    assert "secret" not in str(caught.value)
