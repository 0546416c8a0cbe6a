"""Answers other machines' questions about this one's history, from a thread."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from farm.history import History
from farm.history.copying import Mark, Parcel, mark_of, pack
from farm.history.pruning import prunable, prune
from farm.hub import questions
from farm.hub.library import Library
from farm.hub.presence import Claim
from farm.hub.questions import Answer, Fetch, Letter, Listed, Listing, Prune, Stock, Vet
from farm.hub.schedules import plan_to_sweep
from farm.records import Run
from farm.scoreboard import Score
from kernels.errors import ClfarmError, FarmError, InputError
from workers.protocol import MALFORMED
from workers.server import Server, ServerError

_READER_SECONDS = 2.0  # Whoever follows a run asks more often than this.
_LINGER_SECONDS = 10.0

_log = logging.getLogger(__name__)


class Taken(InputError):
    """The run has a coordinator."""


class Desk:
    """`clfarm serve` offers every farm run that it has. A coordinator offers those of this farm."""

    def __init__(self, server: Server, claim: Claim, history_file: Path) -> None:
        self._server, self.claim, self._history_file = server, claim, history_file
        self._closed = threading.Event()
        self._readers: dict[str, float] = {}  # When each last asked for our run, until it has the end.
        threading.Thread(target=self._attend, daemon=True).start()

    def linger(self) -> None:
        """Until those who follow the run have seen its end."""
        deadline = time.monotonic() + _LINGER_SECONDS
        while time.monotonic() < min(deadline, max([0.0, *self._readers.values()]) + _READER_SECONDS):
            time.sleep(0.02)

    def close(self) -> None:
        self._closed.set()
        self.claim.release()

    def _attend(self) -> None:
        while not self._closed.is_set():
            try:
                with self._server.client() as client:
                    item = client.blpop([questions.inbox(self.claim.presence)], 1)
                if item:
                    self._reply(item[1])
            except ServerError:
                time.sleep(0.2)

    def _reply(self, encoded: bytes) -> None:
        try:
            if len(encoded) > questions.MOST_QUESTION_BYTES:
                raise ValueError(f"it has {len(encoded):,} bytes")
            letter = msgspec.msgpack.decode(encoded, type=Letter)
        except MALFORMED as error:
            _log.warning("dropped a malformed question: %.200s", error)
            return
        body = None
        try:
            with History(self._history_file) as history:
                answer = Answer(msgspec.msgpack.encode(body := self._answer(letter, history)))
        except Exception as error:  # Whatever one question does, the next is answered.
            _log.warning(
                "could not answer a question: %s", error, exc_info=not isinstance(error, ClfarmError)
            )
            answer = Answer(problem=str(error) or repr(error))
        questions.post(self._server, questions.answer_key(letter), answer)
        if isinstance(letter.question, Fetch) and letter.question.run == self.claim.presence.run:
            self._readers[letter.asker] = (
                0.0 if isinstance(body, Parcel) and body.run.finished else time.monotonic()
            )

    def _offers(self, run: Run | None) -> bool:
        if run is None or run.farm is None:
            return False
        return self.claim.presence.run in (None, run.id) or run.farm == str(self._server.address)

    def _answer(self, letter: Letter, history: History) -> object:
        match letter.question:
            case Listing(limit, prefix, schedule, scored):
                runs = [run for run in history.runs(-1, prefix, schedule) if self._offers(run)][:limit]
                return [
                    Listed(run, mark_of(history, run.id), Score.of(history.counts(run)) if scored else None)
                    for run in runs
                    if mark_of(history, run.id) != Mark()
                ]
            case Stock(prefix):
                return {
                    run.id: mark_of(history, run.id) for run in history.runs(-1, prefix) if self._offers(run)
                }
            case Fetch(run_id, after):
                return pack(history, run_id, after) if self._offers(history.get(run_id)) else None
            case Prune(before, keep, dry_run) if not self.claim.presence.run:
                seen = Library(self._server, history).as_seen(list(filter(self._offers, history.runs())))
                old = prunable(seen, before, keep)
                prune(history, [] if dry_run else old)
                return [run.id for run in old]
            case Vet(plan) if not self.claim.presence.run:
                plan_to_sweep(plan)
                return None
        raise FarmError("only `clfarm serve` answers that")


@contextmanager
def open_desk(server: Server, run_id: str | None, history_file: Path, wait: float = 0.0) -> Iterator[Desk]:
    """With a run's id, it makes us that run's coordinator. `wait` is for a dead one's claim to end."""
    claim = Claim(server, run_id)
    if not claim.take(wait):
        raise Taken(f"run {run_id} is still running; `clfarm watch {run_id}` follows it")
    desk = Desk(server, claim, history_file)
    try:
        yield desk
    finally:
        desk.close()
