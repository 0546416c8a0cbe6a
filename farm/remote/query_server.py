"""Answers other machines' queries about this machine's history, from a thread."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from farm.config.plans import RunPlan
from farm.history import History
from farm.history.replication import CopyPosition, RunChunk, position_of, read_chunk
from farm.history.retention import prunable, prune
from farm.history.totals import score_of
from farm.model.records import Run
from farm.remote import queries
from farm.remote.farm_history import FarmHistory
from farm.remote.presence import Claim
from farm.remote.queries import Answer, FetchRun, ListedRun, QueryMessage
from farm.remote.schedules import plan_to_sweep
from kernels.errors import ClfarmError, FarmError, InputError
from workers.protocol import MALFORMED
from workers.transport.server import Server, ServerError

_READER_SECONDS = 2.0  # Whoever follows a run asks more often than this.
_LINGER_SECONDS = 10.0
PlanCheck = Callable[[RunPlan], None]  # That of `clfarm serve`. It raises for a plan that it would not run.

_log = logging.getLogger(__name__)


class AlreadyCoordinated(InputError):
    """The run has a coordinator."""


class QueryServer:
    """`clfarm serve` offers every farm run that it has. A coordinator offers those of this farm."""

    def __init__(
        self, server: Server, claim: Claim, history_file: Path, check_plan: PlanCheck | None
    ) -> None:
        self._check_plan = check_plan
        self._server, self.claim, self._history_file = server, claim, history_file
        self._closed = threading.Event()
        self._readers: dict[str, float] = {}  # When each unfinished reader last asked for our run.
        threading.Thread(target=self._serve, daemon=True).start()

    def wait_for_readers(self) -> None:
        """Wait until the clients that follow the run have seen its end."""
        deadline = time.monotonic() + _LINGER_SECONDS
        while time.monotonic() < min(deadline, max([0.0, *self._readers.values()]) + _READER_SECONDS):
            time.sleep(0.02)

    def close(self) -> None:
        self._closed.set()
        self.claim.release()

    def _serve(self) -> None:
        while not self._closed.is_set():
            try:
                with self._server.client() as client:
                    item = client.blpop([queries.inbox(self.claim.peer)], 1)
                if item:
                    self._reply(item[1])
            except ServerError:
                time.sleep(0.2)

    def _reply(self, encoded: bytes) -> None:
        try:
            if len(encoded) > queries.MOST_QUERY_BYTES:
                raise ValueError(f"it has {len(encoded):,} bytes")
            message = msgspec.msgpack.decode(encoded, type=QueryMessage)
        except MALFORMED as error:
            _log.warning("dropped a malformed query: %.200s", error)
            return
        body = None
        try:
            with History(self._history_file) as history:
                answer = Answer(msgspec.msgpack.encode(body := self._answer(message, history)))
        except Exception as error:  # Whatever one query does, the next is answered.
            _log.warning("could not answer a query: %s", error, exc_info=not isinstance(error, ClfarmError))
            answer = Answer(problem=str(error) or repr(error))
        queries.post(self._server, queries.answer_key(message), answer)
        if isinstance(message.query, FetchRun) and message.query.run == self.claim.peer.run:
            has_the_end = isinstance(body, RunChunk) and body.run.finished
            self._readers[message.asker] = 0.0 if has_the_end else time.monotonic()

    def _offers(self, run: Run | None) -> bool:
        if run is None or run.farm is None:
            return False
        return self.claim.peer.run in (None, run.id) or run.farm == str(self._server.address)

    def _answer(self, message: QueryMessage, history: History) -> object:
        match message.query:
            case queries.ListRuns(limit, prefix, schedule, scored):
                runs = [run for run in history.runs(-1, prefix, schedule) if self._offers(run)][:limit]
                return [
                    ListedRun(run, position, score_of(run, history) if scored else None)
                    for run in runs
                    if (position := position_of(history, run.id)) != CopyPosition()
                ]
            case queries.ListPositions(prefix):
                runs = list(filter(self._offers, history.runs(-1, prefix)))
                return {run.id: position_of(history, run.id) for run in runs}
            case queries.FetchRun(run_id, after):
                return read_chunk(history, run_id, after) if self._offers(history.get(run_id)) else None
            case queries.PruneRuns(before, keep, dry_run) if not self.claim.peer.run:
                seen = FarmHistory(self._server, history).as_seen(list(filter(self._offers, history.runs())))
                old = prunable(seen, before, keep)
                prune(history, [] if dry_run else old)
                return [run.id for run in old]
            case queries.ListNights():
                return message.query.answer(history)
            case queries.ListFlakes():
                return message.query.answer(history, farm_only=True)
            case queries.CheckPlan(plan) if self._check_plan:
                self._check_plan(plan_to_sweep(plan))
                return None
        raise FarmError("only `clfarm serve` answers that")


@contextmanager
def serve_queries(
    server: Server,
    run_id: str | None,
    history_file: Path,
    wait: float = 0.0,
    check_plan: PlanCheck | None = None,
) -> Iterator[QueryServer]:
    """Answer queries, as the coordinator of `run_id` if given. Wait `wait` s for a dead claim to expire."""
    claim = Claim(server, run_id)
    if not claim.take(wait):
        raise AlreadyCoordinated(f"run {run_id} is still running; `clfarm watch {run_id}` follows it")
    with closing(QueryServer(server, claim, history_file, check_plan)) as query_server:
        yield query_server
