"""The browser's screen and keys."""

from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing
from typing import ClassVar, NamedTuple, Protocol

from rich.text import Text
from textual import on
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import DataTable, Footer, Input, Static
from textual.worker import Worker

from farm.console.browser.levels import Choice, Level, Levels
from farm.console.cells import BAD, DOUBTFUL, GOOD, QUIET, text
from farm.model.records import Result
from farm.model.scoreboard import Scoreboard
from farm.triage.groups import Group
from kernels.errors import ClfarmError

_KEPT_LINES = 200
_READ_FROM_THE_TOP = 24  # Lines, as a shrink gives. Of more, the newest matter.


class ActionUpdate(NamedTuple):
    """A line that an action wants shown, or the new state of a result, or both."""

    line: str = ""
    place: tuple[int, int] | None = None  # The result's case and target.
    mark: str = ""
    is_red: bool = False


class Actions(Protocol):
    """What the keys do. An action may raise `ClfarmError`, and closing its generator stops it."""

    folder: str  # The folder of expectations.

    def rerun(self, results: Sequence[Result]) -> AsyncGenerator[ActionUpdate, None]: ...

    def shrink(self, result: Result) -> AsyncGenerator[ActionUpdate, None]: ...

    def accept(self, results: Sequence[Result], folder: str) -> Iterable[ActionUpdate]: ...


class Prompt(ModalScreen[str | None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Cancel")]

    def __init__(self, question: str, answer: str) -> None:
        super().__init__()
        self._question, self._answer = question, answer

    def compose(self) -> ComposeResult:
        with Vertical():
            yield Static(text(self._question))
            yield Input(self._answer)
            yield Static(text("Enter writes them, and Escape cancels.", QUIET))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value.strip())


class Browser(App[None]):
    ENABLE_COMMAND_PALETTE = False
    CSS = """
    #path { background: $panel; text-style: bold; padding: 0 1; }
    DataTable { height: auto; max-height: 40%; }
    #detail { height: 1fr; border-top: solid $panel-lighten-2; padding: 0 1; }
    #news { height: auto; max-height: 45%; border-top: solid $accent; padding: 0 1; display: none; }
    Prompt { align: center middle; }
    Prompt Vertical { width: 70; max-width: 100%; height: auto; border: round $accent; padding: 0 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "descend", "Open", priority=True),
        Binding("escape,backspace", "ascend", "Back"),
        Binding("r", "rerun", "Rerun"),
        Binding("s", "shrink", "Shrink"),
        Binding("a", "accept", "Accept"),
        Binding("x", "stop", "Stop"),
        Binding("q", "quit", "Quit"),
    ]

    def __init__(self, board: Scoreboard, groups: Sequence[Group], actions: Actions) -> None:
        super().__init__()
        self._actions, self._levels = actions, [Levels(board, groups).matrix()]
        self._table: DataTable[Text] = DataTable()
        self._path, self._detail, self._output = Static(id="path"), Static(), Static()
        self._detail_pane = VerticalScroll(self._detail, id="detail")
        self._output_pane = VerticalScroll(self._output, id="news")
        self._choice = Choice((), ())
        self._marks: dict[tuple[int, int], Text] = {}
        self._lines: list[Text] = []
        self._action: Worker[None] | None = None

    def compose(self) -> ComposeResult:
        yield from (self._path, self._table, self._detail_pane, self._output_pane, Footer())

    def on_mount(self) -> None:
        self._show()

    @property
    def _level(self) -> Level:
        return self._levels[-1]

    def _show(self) -> None:
        level, table = self._level, self._table
        self._path.update(text(" > ".join(opened.title for opened in self._levels)))
        table.display = bool(level.headings)
        table.cursor_type, table.fixed_columns = ("cell", 1) if level.by_cell else ("row", 0)
        with table.prevent(DataTable.RowHighlighted, DataTable.CellHighlighted):
            table.clear(columns=True).add_columns(*level.headings)
            table.add_rows(level.rows(self._marks))
            table.move_cursor(row=level.cursor[0], column=level.cursor[1])
        (table if level.headings else self._detail_pane).focus()
        self._choose()

    @on(DataTable.RowHighlighted)
    @on(DataTable.CellHighlighted)
    def _choose(self) -> None:
        self._level.cursor = (self._table.cursor_row, self._table.cursor_column)
        self._choice = self._level.choice_at(*self._level.cursor)
        self._detail.update(Text("\n").join(self._choice.lines))
        self._detail_pane.scroll_home(animate=False)
        self.refresh_bindings()

    @property
    def is_busy(self) -> bool:
        return bool(self._action and not self._action.is_finished)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        """None greys a key out, and False hides it."""
        can_act = bool(self._choice.results) and not self.is_busy
        possible = {
            "descend": bool(self._choice.deeper) or None,
            "ascend": len(self._levels) > 1 or (self._output_pane.display and not self.is_busy) or None,
            "stop": self.is_busy,
        } | dict.fromkeys(("rerun", "shrink", "accept"), can_act or None)
        return action not in possible or (False if len(self.screen_stack) > 1 else possible[action])

    @on(DataTable.RowSelected)
    @on(DataTable.CellSelected)
    def action_descend(self) -> None:
        self._choose()
        if self._choice.deeper:
            self._levels.append(self._choice.deeper())
            self._show()

    def action_ascend(self) -> None:
        if self._output_pane.display and not self.is_busy:
            self._output_pane.display = False
        elif len(self._levels) > 1:
            self._levels.pop()
        self._show()

    def action_rerun(self) -> None:
        results = self._choice.results
        self._start(f"Rerunning {_counted(results)}", self._actions.rerun(results))

    def action_shrink(self) -> None:
        result = self._choice.results[0]
        self._start(f"Shrinking {result.case.id} on {result.unit.id}", self._actions.shrink(result))

    def action_stop(self) -> None:
        if self._action:
            self._action.cancel()

    def action_accept(self) -> None:
        results = self._choice.results

        async def write(folder: str) -> AsyncGenerator[ActionUpdate, None]:
            for update in self._actions.accept(results, folder):
                yield update

        def answered(folder: str | None) -> None:
            if folder:
                self._start(f"Accepting {_counted(results)}", write(folder))

        question = f"Expect {_counted(results)} from now on? The folder that `run --expect` takes:"
        self.push_screen(Prompt(question, self._actions.folder), answered)

    def _start(self, title: str, action: AsyncGenerator[ActionUpdate, None]) -> None:
        self._lines, self._output_pane.display = [], True
        self._output_pane.scroll_home(animate=False)
        self._say(text(title, "bold"))
        self._action = self.run_worker(self._follow(action))

    async def _follow(self, action: AsyncGenerator[ActionUpdate, None]) -> None:
        try:
            async with aclosing(action):
                async for update in action:
                    if update.place:
                        self._marks[update.place] = text(update.mark, BAD if update.is_red else GOOD)
                    if update.line:
                        self._say(text(update.line))
        except ClfarmError as error:
            self._say(*(text(line, BAD) for line in f"error: {error}".splitlines()))

    def on_worker_state_changed(self, event: Worker.StateChanged) -> None:
        if event.worker is self._action and event.worker.is_finished and self.is_running:
            self._say(text("Stopped.", DOUBTFUL) if event.worker.is_cancelled else text("Done.", QUIET))
            self._show()
        self.refresh_bindings()

    def _say(self, *lines: Text) -> None:
        self._lines = [*self._lines, *lines][-_KEPT_LINES:]
        self._output.update(Text("\n").join(self._lines))
        if len(self._lines) > _READ_FROM_THE_TOP:
            self._output_pane.scroll_end(animate=False)


def _counted(results: Sequence[Result]) -> str:
    return results[0].case.id if len(results) == 1 else f"{len(results):,} results"
