"""How a few cases went in one run, without reading the rest of it."""

import json
from collections.abc import Collection

from farm.history.store import History
from farm.records import Result, Run


def results_of(history: History, run: Run, case_ids: Collection[str]) -> list[Result]:
    """With or without an ordinal."""
    condition = """
        number IN (
            SELECT number FROM cases WHERE run = ?1
            AND substr(id, 1, instr(id || '#', '#') - 1) IN (SELECT value FROM json_each(?2))
        ) ORDER BY number, target
    """
    return list(history.results_where(run, condition, json.dumps(list(case_ids))))
