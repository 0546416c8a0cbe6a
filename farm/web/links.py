"""The addresses of the dashboard's pages. Notifications and people keep them, so they never change."""

from urllib.parse import quote, urlencode

API = "/api"  # Ahead of any page's address, this gives its data as JSON.


def run(run_id: str) -> str:
    return f"/runs/{quote(run_id, safe='')}"


def results(run_id: str, **search: object) -> str:
    query = urlencode({name: value for name, value in search.items() if value not in ("", None)})
    return f"{run(run_id)}/results?{query}".removesuffix("?")


def sweep(schedule: str) -> str:
    return f"/sweeps/{quote(schedule, safe='')}"


def case(case_id: str) -> str:
    return f"/case?id={quote(case_id, safe='/:')}"
