"""The queries that a peer may send about another's history. They travel through the farm's server."""

import logging
import secrets
import time
from typing import Any

import msgspec
from msgspec import Struct

from farm.history import History
from farm.history.flakes import Flake, flakes_in
from farm.history.replication import CopyPosition
from farm.history.totals import kept_board
from farm.history.trends import Night, nights_of
from farm.model.records import Run
from farm.model.scoreboard import Score
from farm.remote.presence import Peer, list_peers
from kernels.errors import FarmError
from workers.protocol import MALFORMED, VERSION
from workers.transport.server import PREFIX, Server

MOST_QUERY_BYTES = 1 << 16

_KEEP_SECONDS = 30

_log = logging.getLogger(__name__)


class ListRuns(Struct, frozen=True, tag="Listing"):
    """The answer is a list of `ListedRun`, the newest first."""

    limit: int
    prefix: str = ""
    schedule: str | None = None
    scored: bool = False


class ListedRun(Struct, frozen=True):
    run: Run
    position: CopyPosition = msgspec.field(name="mark")
    score: Score | None = None


class ListPositions(Struct, frozen=True, tag="Stock"):
    """The answer maps the id of each run that starts with `prefix` to its `CopyPosition`."""

    prefix: str = ""


class FetchRun(Struct, frozen=True, tag="Fetch"):
    """The answer is the next `RunChunk`, or None."""

    run: str
    after: CopyPosition


class PruneRuns(Struct, frozen=True, tag="Prune"):
    """The answer is the ids of the pruned runs. Only `clfarm serve` answers this."""

    before: float
    keep: int
    dry_run: bool


class CheckPlan(Struct, frozen=True, tag="Vet"):
    """The answer is None if a sweep could read the plan. Only `clfarm serve` answers this."""

    plan: str


class ListNights(Struct, frozen=True, tag="Nights"):
    """The answer is a `Night` for each sweep that started after that time."""

    schedule: str
    after: float

    def answer(self, history: History) -> list[Night]:
        return nights_of(kept_board(run, history) for run in _since(history, self.schedule, self.after))


class ListFlakes(Struct, frozen=True, tag="Flakes"):
    """The answer is each `Flake` of the runs that started after that time."""

    schedule: str | None
    after: float

    def answer(self, history: History, farm_only: bool = False) -> list[Flake]:
        runs = _since(history, self.schedule, self.after)
        return flakes_in(history, [run for run in runs if run.farm or not farm_only])


def _since(history: History, schedule: str | None, after: float) -> list[Run]:
    return [run for run in history.runs(schedule=schedule) if run.started >= after]


Query = ListRuns | ListPositions | FetchRun | PruneRuns | CheckPlan | ListNights | ListFlakes


class QueryMessage(Struct, frozen=True):
    query: Query = msgspec.field(name="question")
    asker: str
    reply: str  # Names the answer's key.


class Answer(Struct, frozen=True):
    body: bytes = b""
    problem: str = ""


class Unanswered(FarmError):
    """The peer has gone, or is cut off."""


def inbox(peer: Peer) -> str:
    return f"{PREFIX}questions:{peer.token}"


def answer_key(message: QueryMessage) -> str:
    return f"{PREFIX}answer:{message.reply}"


def post(server: Server, key: str, message: QueryMessage | Answer) -> None:
    with server.client() as client:
        client.pipeline().rpush(key, msgspec.msgpack.encode(message)).expire(key, _KEEP_SECONDS).execute()


class QueryClient:
    def __init__(self, server: Server) -> None:
        self._server, self._name = server, secrets.token_hex(8)

    def ask(self, whom: Peer, query: Query, kind: Any, seconds: float = 20.0) -> Any:
        who = f"the coordinator of {whom.run}" if whom.run else "`clfarm serve`"
        if whom.protocol != VERSION:
            raise Unanswered(f"{who} speaks protocol {whom.protocol}, and this clfarm speaks {VERSION}")
        message, deadline = QueryMessage(query, self._name, secrets.token_hex(8)), time.monotonic() + seconds
        post(self._server, inbox(whom), message)
        while True:
            with self._server.client() as client:
                if reply := client.blpop([answer_key(message)], 0.5):
                    break
            if time.monotonic() > deadline or whom not in list_peers(self._server):
                raise Unanswered(f"{who} did not answer")
        try:
            answer = msgspec.msgpack.decode(reply[1], type=Answer)
            if answer.problem:
                raise FarmError(f"{who} says: {answer.problem}")
            return msgspec.msgpack.decode(answer.body, type=kind)
        except MALFORMED as error:
            _log.warning("dropped a malformed answer: %.200s", error)
            raise Unanswered(f"{who} gave a malformed answer") from None
