"""The playground's static files."""

from pathlib import Path

from fastapi import APIRouter, Response

from serve_app.errors import RequestError, Status

_FOLDER = Path(__file__).with_name("static")
_MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def playground_routes() -> APIRouter:
    routes = APIRouter()
    files = {
        path.name: (path.read_bytes(), _MEDIA_TYPES[path.suffix])
        for path in _FOLDER.glob("*")
        if path.suffix in _MEDIA_TYPES
    }

    @routes.get("/playground/{name}")
    async def file(name: str) -> Response:
        if name not in files:
            raise RequestError(Status.NOT_FOUND, "the playground has no such file")
        return Response(files[name][0], 200, _HEADERS, files[name][1])

    @routes.get("/")
    async def page() -> Response:
        return await file("index.html")

    return routes
