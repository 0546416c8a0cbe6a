from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from farm.console.dashboard import LiveState, frame
from farm.console.summary import print_summary
from farm.model.request import Spread
from farm.model.scoreboard import Scoreboard
from farm.model.targets import targets_of
from farm.reports.junit import junit_lines
from suites.model.case import Outcome
from tests.support import records
from workers.protocol import Heartbeat, UnitState

HOSTILE = "[bold red]x[/] \x1b[2J\x07 <a b='c'>&amp; ]]> :smile: 漢字"


def busy_farm(devices, suites=12):
    """Device 57, or else the last, fails in the last suite."""
    units = [records.unit(f"host{n:03}", name=f"Card {n % 7}") for n in range(devices)]
    names = [f"benchdnn/suite{n:02}" for n in range(suites)]
    board = Scoreboard(records.run(targets=targets_of(units, Spread.UNIT), suites=dict.fromkeys(names, 30)))
    for target, unit in enumerate(units):
        for suite in names:
            bad = target == min(56, devices - 1) and suite == names[-1]
            about = {
                "on": unit,
                "target": target,
                "suite": suite,
                "case": "benchdnn/" + "long/" * 30 + "sic9",
            }
            finding = {"message": "dst: wrong"} if bad else {"time_us": 50.0, "flops": 10**6}
            board.add_all([records.result(Outcome.FAIL if bad else Outcome.PASS, **about, **finding)])
    members = [(unit, Heartbeat(UnitState.BUSY, 1.0, "benchdnn/" + "now/" * 30 + "sic7")) for unit in units]
    return board, LiveState(61.0, members, {unit.id: 2.0 for unit in units}, 125.0)


@pytest.mark.parametrize("devices", [1, 3, 12, 100])
@pytest.mark.parametrize(("width", "height"), [(80, 23), (200, 60), (40, 10), (10, 3), (1, 1)])
def test_a_frame_fits_its_terminal(devices, width, height):
    lines = frame(*busy_farm(devices), width, height)
    assert 0 < len(lines) <= height
    assert max(line.cell_len for line in lines) <= width


@pytest.mark.parametrize("devices", [1, 100])
def test_a_small_terminal_shows_every_section_and_the_red_device(devices):
    screen = "\n".join(line.plain for line in frame(*busy_farm(devices), 80, 23))
    red = "host056" if devices > 1 else "Card 0"
    for part in ("2:05 left", "/s", red, "sic7", "suite11", "✗", "Newest failures", "dst: wrong", "GFLOP/s"):
        assert part in screen


def hostile_board():
    unit = records.unit(name=HOSTILE)
    board = Scoreboard(
        records.run(targets=targets_of([unit], Spread.MODEL), suites={HOSTILE: 2}, finished=1.0)
    )
    result = records.result(Outcome.FAIL, on=unit, suite=HOSTILE, message=HOSTILE + "\x00")
    board.add_all([result])
    return board, result


def test_names_stay_text_in_the_console(capsys):
    board, result = hostile_board()
    print_summary(board, SimpleNamespace(results=lambda run, red_only: [result]), to_stderr=False)
    live = frame(
        board, LiveState(1.0, [(result.unit, Heartbeat(UnitState.BUSY, case=HOSTILE))], {}, None), 300, 50
    )
    for shown in (capsys.readouterr().out, "\n".join(line.plain for line in live)):
        assert "[bold red]x[/] \\x1b[2J\\x07 <a b='c'>&amp; ]]> :smile: 漢字" in shown
        assert "\x1b" not in shown


def test_names_stay_text_in_xml():
    board, result = hostile_board()
    root = ElementTree.fromstring(
        "".join(junit_lines(board, SimpleNamespace(results=lambda run, target: [result])))
    )
    assert "<a b='c'>&amp; ]]>" in root.find("testsuite").get("name")
    assert "<a b='c'>&amp; ]]>" in root.find(".//failure").get("message")


def test_an_incomplete_run_is_not_green_in_xml():
    board = Scoreboard(records.run(suites={"s": 2}, finished=1.0))
    board.add_all([result := records.result(Outcome.PASS)])
    root = ElementTree.fromstring(
        "".join(junit_lines(board, SimpleNamespace(results=lambda run, target: [result])))
    )
    assert root.find(".//error").get("message").startswith("1 of 2 results are missing")
