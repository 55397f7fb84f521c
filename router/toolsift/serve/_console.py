"""The console's files. They hold no data, so they need no key."""

from importlib.resources import files

from fastapi import FastAPI, Response

_MEDIA_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}
_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src data:; "
    "base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cache-control": "no-cache",
}
_FOLDER = files("toolsift.serve").joinpath("console")


def _names_by_path() -> dict[str, str]:
    names = {"/": "index.html"}
    for file in _FOLDER.iterdir():
        if file.name.endswith((".js", ".css")):
            names[f"/console/{file.name}"] = file.name
    return names


CONSOLE_FILES = _names_by_path()


def add_console(app: FastAPI) -> None:
    for path, name in CONSOLE_FILES.items():
        _add_file(app, path, name)


def _add_file(app: FastAPI, path: str, name: str) -> None:
    content = _FOLDER.joinpath(name).read_bytes()
    media_type = _MEDIA_TYPES[name.rpartition(".")[2]]

    @app.get(path, include_in_schema=False)
    async def file() -> Response:
        return Response(content, headers=_HEADERS, media_type=media_type)
