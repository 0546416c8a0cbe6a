"""Asks workers for the tests of a program that lists its own."""

import logging

from farm.model.request import Request
from farm.scheduler.availability import FarmAccess, members_for
from farm.scheduler.inquiry import Inquiry
from suites.model.context import Context
from suites.programs.case import ProgramTest
from workers.transport.roster import Roster

_log = logging.getLogger(__name__)


def tests_of(request: Request, farm: FarmAccess) -> tuple[list[ProgramTest], list[str]]:
    """Return the tests that any unit lists, and why some models gave no list."""
    members = members_for(request, Roster(farm.server).members(user=farm.user))
    units = [unit for unit, beat in members if beat.is_healthy]
    # One unit of each worker and model, since a program may choose its tests by the device.
    asked = list({(unit.worker, unit.facts.model): unit for unit in units}.values())
    context = Context(program=request.program, build=request.under_test)
    listings = Inquiry(farm, context, request.timeout).listings(asked)
    whole, gaps = [listing for listing in listings if listing.is_whole], list[str]()
    covered = {listing.unit.facts.model for listing in whole}
    for listing in listings:
        if not listing.is_whole:
            tell = _log.warning if listing.unit.facts.model in covered else gaps.append
            tell(f"{listing.unit.id} cannot list its tests: {listing.problem}")
    program, tests = str(request.program), list[ProgramTest]()
    for listing in whole:
        kind = dict(listing.unit.programs)[program]
        tests += (ProgramTest(kind, program, test) for test in listing.names)
    return list(dict.fromkeys(tests)), gaps
