"""Hands a run's build to its units, and learns what each of them is under it."""

import logging
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

from msgspec.structs import replace

from farm import folders
from farm.model.request import Request
from farm.scheduler.availability import FarmAccess, members_for
from suites.model.context import Context
from workers.transport.roster import Roster
from workers.transport.server import Server

_log = logging.getLogger(__name__)


def offering_builds(server: Server, requests: Iterable[Request]) -> AbstractContextManager[None]:
    """Inside the block, workers can fetch the files."""
    wanted = {folder for each in requests if each.under_test for folder in each.under_test.folders.values()}
    if not wanted:
        return nullcontext()
    from workers.builds.cache import BuildCache
    from workers.builds.transfer import offering

    return offering(server, BuildCache(folders.caches()), wanted)


def delivered(request: Request, farm: FarmAccess) -> Request:
    """Return the request with its `built_devices`. A unit that cannot take the build is not among them."""
    from farm.scheduler.inquiry import Inquiry

    members = members_for(replace(request, built_devices=None), Roster(farm.server).members(user=farm.user))
    with offering_builds(farm.server, [request]):
        inquiry = Inquiry(farm, Context(build=request.under_test), request.timeout)
        listings = inquiry.listings([unit for unit, heartbeat in members if heartbeat.is_healthy])
    for listing in listings:
        if not listing.device:
            _log.warning("%s: %s", listing.unit.id, listing.problem)
    return replace(request, built_devices={each.unit.id: each.device for each in listings if each.device})
