"""Rejects WebSocket connections from other origins.

Streamlit accepts any localhost origin, whatever its port. To validate any other origin, it requests this machine's IP
address from an external service.
"""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from core.server.launch import is_same_origin
from core.server.oidc import load_oidc_config


class OriginMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app, self._oidc_config = app, load_oidc_config()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "websocket":
            headers = Headers(scope=scope)
            if not is_same_origin(headers.get("origin"), headers.get("host"), self._oidc_config):
                await send({"type": "websocket.close", "code": 1008})
                return
        await self._app(scope, receive, send)
