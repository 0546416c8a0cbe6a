"""The keyboard browser, through textual's pilot, with real reruns."""

import asyncio
import os
import re
from contextlib import suppress
from datetime import date

import pytest

from farm.cli.browser import browser_of
from farm.client import Client
from farm.model.request import Spread
from suites.model.case import Finding, Outcome
from tests.support import records
from tests.support.histories import PASS, TAIL, history_in, store
from tests.support.packs import write_pack

CARD, TWIN, CPU = records.unit(), records.unit(worker="twin"), records.unit(name="Chip", kind="cpu")


def drive(history, steps):
    """`steps` gets a function that presses keys, waits for what they start, and gives the screen."""
    app = browser_of(Client(None), None)

    async def run():
        async with app.run_test(size=(160, 50)) as pilot:

            async def press(*keys, wait=True):
                await pilot.press(*keys)
                while wait and app.is_busy:
                    await asyncio.sleep(0.05)
                await pilot.pause()
                return "\n".join(strip.text for strip in app.screen._compositor.render_strips())

            await steps(press)

    asyncio.run(run())


def test_keys_lead_from_the_matrix_to_a_mismatch_and_back(tmp_path, monkeypatch):
    async def steps(press):
        assert re.search(r"✗ 2/\d+ red", await press())
        assert "Nothing is red here" in await press("right", "right", "down", "enter", "r")
        groups = await press("left", "enter")
        assert "gemm on Card" in groups and "axis_tail" in groups and "crash" not in groups
        assert "gemm/[red]b" in await press("enter", "down")
        mismatch = await press("enter", "enter")
        assert "fail gemm/[red]b with k" in mismatch and "......+#" in mismatch and "gemm/a" not in mismatch
        assert "gemm on Card" in await press("escape", "escape", "escape", "escape")
        assert "crash" in await press("down", "enter")

    failing = {"gemm/a": TAIL, "gemm/[red]b": TAIL, "pool/a": Finding(Outcome.CRASH, "[/]")}
    with history_in(tmp_path, monkeypatch) as history:
        store(history, {CARD: failing, CPU: dict.fromkeys(failing, PASS)})
        drive(history, steps)


def test_accepting_writes_only_what_is_chosen_and_hides_no_faulty_unit(tmp_path, monkeypatch):
    async def steps(press):
        await press("right", "enter", "a", "q", "escape")
        assert not list(tmp_path.glob("expectations*"))
        screen = await press("a", "enter")
        assert "1 accepted, 1 not accepted" in screen and "does not end the same way" in screen

    monkeypatch.chdir(tmp_path)
    with history_in(tmp_path, monkeypatch) as history:
        found = {"a": TAIL, "b": TAIL, "c": Finding(Outcome.CRASH)}
        store(history, {CARD: found, TWIN: found | {"b": PASS}, CPU: found}, Spread.UNIT)
        drive(history, steps)
    assert {path.name: path.read_text() for path in tmp_path.glob("expectations/*")} == {
        "vendor-cl-card-fails.txt": f"a,Fail,how=wrong;since={date.fromtimestamp(1.7e9)}\n"
    }


@pytest.mark.long
def test_a_key_shrinks_a_failure_and_another_tries_the_fix(clfarm, monkeypatch):
    async def steps(press):
        assert "Stopped." in await press("enter", "r", "x")
        assert "(M = 1, N = 1, K = 1)" in await press("s")
        write_pack(clfarm.folder / "pack")
        assert "2 pass" in await press("r")

    pack = write_pack(clfarm.folder / "pack", ("k < K;", "k < K / 16 * 16;"))
    clfarm("run", "--benchdnn", "--matmul 2x17:17x2 2x16:16x2 2x35:35x2", "--kernels", pack, status=1)
    with history_in(clfarm.folder / "home", monkeypatch) as history:
        drive(history, steps)
        assert len(history.runs()) == 1


def test_the_flag_opens_the_browser_on_a_terminal(clfarm, monkeypatch):
    with history_in(clfarm.folder / "home", monkeypatch) as history:
        store(history, {CARD: {"a": TAIL}})
    assert "needs a terminal" in clfarm("triage", "-i", status=2).stderr
    ours, theirs = os.openpty()
    process, shown = clfarm.start("triage", "-i", stdin=theirs, stdout=theirs, stderr=theirs), b""
    os.close(theirs)
    with os.fdopen(ours, "r+b", buffering=0) as terminal:
        while b"axis_tail" not in shown:
            shown += terminal.read(1 << 16)
        terminal.write(b"q")
        with suppress(OSError):  # How a terminal says that its program has gone.
            while terminal.read(1 << 16):
                pass
    assert process.wait() == 0
