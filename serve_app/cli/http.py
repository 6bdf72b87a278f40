"""The commands' calls to a cluster's HTTP port."""

import contextlib
import http.client
import json
import ssl
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Mapping
from typing import Any

import click

from serve_app.cli.common import Command, ca_file_option
from serve_app.errors import first_line


def url_options(command: Command) -> Command:
    with_url = click.option("--url", default="http://127.0.0.1:8000", show_default=True)
    return with_url(ca_file_option(command))


def call(
    url: str,
    ca_file: str | None,
    path: str,
    field: str,
    method: str = "GET",
    api_key: str = "",
    body: bytes | None = None,
    headers: Mapping[str, str] | None = None,
    timeout_s: float = 5,
) -> dict[str, Any]:
    """The JSON answer, which has `field`."""
    try:
        base = url.rstrip("/") if "://" in url else f"http://{url.rstrip('/')}"
        is_local = urllib.parse.urlsplit(base).hostname in ("127.0.0.1", "localhost", "::1")
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({} if is_local else None),
            urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=ca_file)),
        )
        request = urllib.request.Request(base + path, body, dict(headers or {}), method=method)
        if api_key:
            secret = urllib.parse.quote(api_key.strip())  # An error would quote a malformed one.
            request.add_unredirected_header("Authorization", f"Bearer {secret}")
        with opener.open(request, timeout=timeout_s) as response:
            answer = dict(json.load(response))
        if field not in answer:
            raise ValueError(f"its answer has no {field}")
        return answer
    except (OSError, ValueError, TypeError, http.client.HTTPException) as error:
        if isinstance(error, urllib.error.HTTPError):
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                raise click.ClickException(json.load(error)["error"]["message"]) from None
        cause = getattr(error, "reason", None) or first_line(error)
        raise click.ClickException(f"no Firstword cluster answers at {url}: {cause}") from None
