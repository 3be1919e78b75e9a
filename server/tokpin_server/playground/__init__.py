"""The page at /, and the routes under /playground/ that only it calls. They are not a public interface."""

import asyncio
from pathlib import Path

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from tokpin_core.errors import InvalidArgumentError, LimitExceededError
from tokpin_server import connect, json_mapping
from tokpin_server.admission import Ticket
from tokpin_server.errors import status_of
from tokpin_server.playground import views
from tokpin_server.service import Service

_STATIC = Path(__file__).with_name("static")
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_HEADERS = {
    # Trusted Types with no policy: the browser refuses any string that a script offers as markup.
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def routes(service: Service, gate: connect.Gate) -> list[web.RouteDef]:
    """The page's files hold nothing of this server's, so they need no token. What the page asks for does."""
    files = {f"/playground/{path.name}": path for path in _STATIC.iterdir() if path.suffix in _TYPES}
    files["/"] = files.pop("/playground/index.html")
    turn = asyncio.Lock()  # one view at a time, so that visitors never take the threads that calls need
    return [
        *(web.get(url, _file_handler(path)) for url, path in files.items()),
        *(
            web.post(f"/playground/{name}", _view_handler(service, gate, turn, view))
            for name, view in views.ALL.items()
        ),
    ]


def _file_handler(path: Path) -> Handler:
    body = path.read_bytes()

    async def handle(_: web.Request) -> web.Response:
        return web.Response(body=body, content_type=_TYPES[path.suffix], charset="utf-8", headers=_HEADERS)

    return handle


def _view_handler(service: Service, gate: connect.Gate, turn: asyncio.Lock, view: views.View) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        try:
            with Ticket(service.admission) as ticket:
                body = await gate.read(request, ticket)
                ticket.hold(len(body))
                question = await ticket.run(lambda: _parse(body))
                tokenizers = [await service.registry.get(reference) for reference in question.tokenizers]
                await turn.acquire()
                # If the visitor leaves, the thread runs on, so the turn must end with the thread.
                work = asyncio.create_task(ticket.run(lambda: msgspec.json.encode(view(question, tokenizers))))
                work.add_done_callback(lambda _: turn.release())
                answer = await asyncio.shield(work)
        except Exception as error:
            return connect.failure(status_of(error), error)
        return web.Response(body=answer, content_type=connect.JSON)

    return handle


def _parse(body: bytes) -> views.Question:
    try:
        question = msgspec.convert(json_mapping.read_object(body), views.Question)
    except msgspec.ValidationError as error:
        raise InvalidArgumentError(f"The playground cannot read this request: {error}. Reload the page.") from None
    if sum(map(len, question.texts)) > views.MAX_CHARACTERS:
        raise LimitExceededError(
            f"The playground takes up to {views.MAX_CHARACTERS:,} characters. For more, use the command line."
        )
    return question
