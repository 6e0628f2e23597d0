"""Puts the access check in front of every route."""

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from heapwatch.access import Access


def guarded(application: ASGIApp, access: Access) -> ASGIApp:
    async def check(scope: Scope, receive: Receive, send: Send) -> None:
        responder = application
        if scope["type"] != "lifespan" and (
            refusal := access.refusal(scope.get("method", ""), scope["path"], Headers(scope=scope))
        ):
            responder = PlainTextResponse(refusal.reason, refusal.status, refusal.headers)
        await responder(scope, receive, send)

    return check
