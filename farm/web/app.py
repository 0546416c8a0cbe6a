"""Routes requests to the views, and turns their pages into HTML or JSON."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from importlib.resources import files

import msgspec
from jinja2 import PackageLoader
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from farm.history import History
from farm.reports.page.templating import environment_for
from farm.web import farm_page, history_pages, links, run_pages
from farm.web.guard import CHALLENGE, Guard
from farm.web.listener import Access
from farm.web.page import BadQuery, Page
from farm.web.reader import Reader
from kernels.errors import ClfarmError, InputError
from workers.transport.server import Server

View = Callable[..., Page]
_VIEWS: dict[str, View] = {
    "/": farm_page.farm,
    "/runs": run_pages.runs,
    "/runs/{name}": run_pages.run,
    "/runs/{name}/results": run_pages.results,
    "/sweeps/{name}": history_pages.sweep,
    "/case": history_pages.case,
    "/known": history_pages.known,
    "/flakes": history_pages.flakes,
}


def _no_such_page(*_: object, path: str) -> Page:
    raise InputError(f"there is no page /{path}")


class _Site:
    """One thread makes all pages, so that any number of viewers take one core at most."""

    def __init__(self, server: Server | None, farm_only: bool) -> None:
        self._server, self._farm_only, self._thread = server, farm_only, ThreadPoolExecutor(1)
        self._templates = environment_for(PackageLoader("farm.web"))
        self._templates.globals["links"] = links
        for name in self._templates.list_templates(["html"]):  # Now, and not when someone waits for them.
            self._templates.get_template(name)

    @cached_property
    def _reader(self) -> Reader:
        return Reader(History(), self._server, self._farm_only)

    async def answer(self, view: View, request: Request) -> Response:
        return await asyncio.wrap_future(self._thread.submit(self._response, view, request))

    def _response(self, view: View, request: Request) -> Response:
        try:
            page, status = view(self._reader, request.query_params, **request.path_params), 200
        except ClfarmError as error:
            status = 400 if isinstance(error, BadQuery) else 404 if isinstance(error, InputError) else 503
            problem = {"error": str(error)}
            page = Page("error.html", problem, lambda: problem)
        headers, path = {"Cache-Control": "no-store"}, request.url.path
        if path.startswith(links.API):
            return Response(msgspec.json.encode(page.data()), status, headers, "application/json")
        frame = {
            "path": path,
            "json_link": f"{links.API}{path}?{request.url.query}".removesuffix("?"),
            "is_live": page.is_live,
            "trouble": "" if status == 503 else self._reader.trouble,
        }
        html = self._templates.get_template(page.template).render({**page.context, **frame})
        return HTMLResponse(html, status, headers)

    def sign_in_page(self, request: Request) -> Response:
        html = self._templates.get_template("sign_in.html").render(query=request.query_params.items())
        return HTMLResponse(html, 401, CHALLENGE)


def app_for(access: Access, server: Server | None, farm_only: bool) -> Starlette:
    site = _Site(server, farm_only)
    routes: list[BaseRoute] = [
        Mount("/static/plotly", StaticFiles(directory=str(files("plotly") / "package_data"))),
        Mount("/static/report", StaticFiles(directory=str(files("farm.reports.page") / "static"))),
        Mount("/static", StaticFiles(directory=str(files("farm.web") / "static"))),
        Route(links.API, partial(site.answer, _VIEWS["/"])),
        *(
            Route(start + path, partial(site.answer, view))
            for path, view in _VIEWS.items()
            for start in ("", links.API)
        ),
        Route("/{path:path}", partial(site.answer, _no_such_page)),
    ]
    guard = Middleware(BaseHTTPMiddleware, dispatch=Guard(access, site.sign_in_page))
    return Starlette(routes=routes, middleware=[guard, Middleware(GZipMiddleware, compresslevel=1)])
