"""What one machine may ask of another's history. It goes through the farm's server, on no port of its own."""

import logging
import secrets
import time
from typing import Any

import msgspec
from msgspec import Struct

from farm.history.copying import Mark
from farm.hub.presence import Presence, present
from farm.records import Run
from farm.scoreboard import Score
from kernels.errors import FarmError
from workers.protocol import MALFORMED, VERSION
from workers.server import PREFIX, Server

MOST_QUESTION_BYTES = 1 << 16

_KEEP_SECONDS = 30

_log = logging.getLogger(__name__)


class Listing(Struct, frozen=True, tag="Listing"):
    """Gives a list of `Listed`, the newest first."""

    limit: int
    prefix: str = ""
    schedule: str | None = None
    scored: bool = False


class Listed(Struct, frozen=True):
    run: Run
    mark: Mark
    score: Score | None


class Stock(Struct, frozen=True, tag="Stock"):
    """Gives the marks of the runs whose ids start so, by id."""

    prefix: str = ""


class Fetch(Struct, frozen=True, tag="Fetch"):
    """Gives the next `Parcel`, or nothing."""

    run: str
    after: Mark


class Prune(Struct, frozen=True, tag="Prune"):
    """Gives the ids of the runs. Only `clfarm serve` answers it, as the next."""

    before: float
    keep: int
    dry_run: bool


class Vet(Struct, frozen=True, tag="Vet"):
    """Gives nothing, if a sweep could read the plan."""

    plan: str


Question = Listing | Stock | Fetch | Prune | Vet


class Letter(Struct, frozen=True):
    question: Question
    asker: str
    reply: str  # Names the answer's key.


class Answer(Struct, frozen=True):
    body: bytes = b""
    problem: str = ""


class Unanswered(FarmError):
    """It has gone, or is cut off."""


def inbox(presence: Presence) -> str:
    return f"{PREFIX}questions:{presence.token}"


def answer_key(letter: Letter) -> str:
    return f"{PREFIX}answer:{letter.reply}"


def post(server: Server, key: str, message: Letter | Answer) -> None:
    with server.client() as client:
        client.pipeline().rpush(key, msgspec.msgpack.encode(message)).expire(key, _KEEP_SECONDS).execute()


class Asker:
    def __init__(self, server: Server) -> None:
        self._server, self._name = server, secrets.token_hex(8)

    def ask(self, whom: Presence, question: Question, kind: Any, seconds: float = 20.0) -> Any:
        who = f"the coordinator of {whom.run}" if whom.run else "`clfarm serve`"
        if whom.protocol != VERSION:
            raise Unanswered(f"{who} speaks protocol {whom.protocol}, and this clfarm speaks {VERSION}")
        letter, deadline = Letter(question, self._name, secrets.token_hex(8)), time.monotonic() + seconds
        post(self._server, inbox(whom), letter)
        while True:
            with self._server.client() as client:
                if reply := client.blpop([answer_key(letter)], 0.5):
                    break
            if time.monotonic() > deadline or whom not in present(self._server):
                raise Unanswered(f"{who} did not answer")
        try:
            answer = msgspec.msgpack.decode(reply[1], type=Answer)
            if answer.problem:
                raise FarmError(f"{who} says: {answer.problem}")
            return msgspec.msgpack.decode(answer.body, type=kind)
        except MALFORMED as error:
            _log.warning("dropped a malformed answer: %.200s", error)
            raise Unanswered(f"{who} gave a malformed answer") from None
