"""The farm's state for Prometheus, read at each scrape."""

from collections.abc import Iterator
from contextlib import suppress

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from farm.config.listening import Place
from farm.history import History
from farm.history.totals import score_of
from farm.model.scoreboard import status_of
from farm.printable import printable
from farm.remote.orders import Orders
from farm.remote.presence import list_peers
from kernels.errors import ClfarmError, InputError
from workers.protocol import UnitState
from workers.transport.roster import Roster
from workers.transport.server import Server

_GAUGES = {
    "up": ("Whether the server and the history could both be read.", ()),
    "unit_state": ("1 for the state that a unit is in.", ("unit", "host", "model", "driver", "state")),
    "runs_active": ("Runs that have a coordinator.", ()),
    "serves": ("Running `clfarm serve` processes.", ()),
    "sweep_status": ("The exit status of a schedule's latest finished sweep; 0 is green.", ("schedule",)),
    "sweep_finished_timestamp_seconds": ("When it finished.", ("schedule",)),
    "sweep_duration_seconds": ("How long it took.", ("schedule",)),
    "sweep_results": ("Its results.", ("schedule", "kind")),
}


class _FarmCollector(Collector):
    def __init__(self, server: Server) -> None:
        self._server = server

    def collect(self) -> Iterator[GaugeMetricFamily]:
        gauges = {
            name: GaugeMetricFamily(f"clfarm_{name}", meaning, labels=labels)
            for name, (meaning, labels) in _GAUGES.items()
        }
        is_up = False
        with suppress(ClfarmError):
            for name, labels, value in self._samples():
                gauges[name].add_metric(list(map(printable, labels)), value)
            is_up = True
        gauges["up"].add_metric([], is_up)
        yield from gauges.values()

    def _samples(self) -> Iterator[tuple[str, list[str], float]]:
        for unit, heartbeat in Roster(self._server).members():
            about = [unit.id, unit.host, unit.facts.model, unit.facts.driver]
            yield from (("unit_state", [*about, state], state is heartbeat.state) for state in UnitState)
        everyone = list_peers(self._server)
        yield "runs_active", [], sum(peer.run is not None for peer in everyone)
        yield "serves", [], sum(peer.run is None for peer in everyone)
        with History() as history:
            for name in (schedule.name for schedule in Orders(self._server).schedules()):
                run = next((run for run in history.runs(2, schedule=name) if run.finished), None)
                if run and run.finished:
                    score = score_of(run, history)
                    yield "sweep_status", [name], status_of(run, score)
                    yield "sweep_finished_timestamp_seconds", [name], run.finished
                    yield "sweep_duration_seconds", [name], run.finished - run.started
                    kinds = {"pass": score.passed, "red": score.red, "other": score.other}
                    for kind, number in {**kinds, "missing": run.expected - score.done}.items():
                        yield "sweep_results", [name, kind], number


def export(server: Server, place: str) -> str:
    """Serve the metrics from a thread, and return their URL."""
    wanted, registry = Place.parse(place, "--metrics"), CollectorRegistry()
    registry.register(_FarmCollector(server))
    try:
        listener, _ = start_http_server(wanted.port, wanted.host, registry)
    except OSError as error:
        raise InputError(f"--metrics {place}: {error.strerror}") from None
    return f"{wanted._replace(port=listener.server_port).url}/metrics"
