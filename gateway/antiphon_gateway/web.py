"""The console, and the scripts that other sites load."""

import mimetypes
from importlib.resources import files
from typing import Any

from fastapi import FastAPI, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

STATIC = files("antiphon_web") / "static"
POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "media-src blob:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
HEADERS = {
    "Content-Security-Policy": "; ".join(POLICY),
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # or an upgrade would leave browsers with a mix of modules
}


class _Files(StaticFiles):
    def file_response(self, *given: Any, **options: Any) -> Response:
        response = super().file_response(*given, **options)
        response.headers.update(HEADERS)
        return response


def add_web_client(app: FastAPI) -> None:
    mimetypes.add_type("text/javascript", ".js")  # Windows may have another in its registry
    app.mount("/static", _Files(directory=str(STATIC)))

    @app.get("/")
    async def console() -> FileResponse:
        return FileResponse(str(STATIC / "index.html"), headers=HEADERS)
