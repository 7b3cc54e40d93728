"""The files of the web page."""

import base64
import hashlib
import re
from collections.abc import Mapping
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

files = APIRouter(include_in_schema=False)

_FOLDER = Path(__file__).parents[1] / "page"
_STATIC = StaticFiles(directory=_FOLDER)


def _import_map_hash() -> str:
    (text,) = re.findall(r'<script type="importmap">(.*?)</script>', (_FOLDER / "index.html").read_text("utf-8"), re.S)
    return base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


# Nothing may come from elsewhere. The import map is the one inline script, since browsers take it in no other form.
_POLICY = f"default-src 'self'; script-src 'self' 'sha256-{_import_map_hash()}'; frame-ancestors 'none'"
_HEADERS: Mapping[str, str] = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@files.get("/")
async def page(request: Request) -> Response:
    return await page_file("index.html", request)


@files.get("/page/{name:path}")
async def page_file(name: str, request: Request) -> Response:
    response = await _STATIC.get_response(name, request.scope)
    response.headers.update(_HEADERS)
    return response
