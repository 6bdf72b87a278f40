"""Which failed downloads are worth another try, and the waits between tries."""

import logging
import random
import re
import time
from collections.abc import Callable
from http.client import HTTPException
from ssl import SSLError
from typing import TypeVar
from urllib.error import HTTPError, URLError

from serve_app.errors import SetupError, first_line

T = TypeVar("T")
FEW_TRIES = 4
_FIRST_WAIT_S, _LONGEST_WAIT_S = 2, 60
_logger = logging.getLogger("firstword")


class Outage(SetupError):
    """A download failed for a reason that may pass."""


def download_error(what: str, error: BaseException, advice: str = "") -> SetupError:
    from huggingface_hub.errors import LocalEntryNotFoundError

    if isinstance(error, LocalEntryNotFoundError):  # It only says that the cache was no help.
        error = error.__cause__ or error
    cause, may_pass = _diagnose(error)
    return (Outage if may_pass else SetupError)(f"cannot download {what}: {cause}{advice}")


def retry_outages(download: Callable[[], T], is_patient: bool) -> T:
    """Tries for ever if `is_patient`, and else a few times."""
    num_tries, limit_s = 0, _FIRST_WAIT_S
    while True:
        num_tries += 1
        try:
            return download()
        except Outage as outage:
            if not is_patient and num_tries == FEW_TRIES:
                raise SetupError(f"{outage} (tried {num_tries} times)") from None
            wait_s = random.uniform(limit_s / 2, limit_s)  # Pods that failed together come apart.
            _logger.warning("%s; trying again in %.0f s", outage, wait_s)
        time.sleep(wait_s)
        limit_s = min(2 * limit_s, _LONGEST_WAIT_S)


def _diagnose(error: BaseException) -> tuple[str, bool]:
    """The cause in a line, and whether it may pass."""
    from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
    from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

    cause = first_line(error)
    if isinstance(error, HfHubHTTPError):
        status, headers = error.response.status_code, error.response.headers
        why = headers.get("X-Error-Message") or headers.get("X-Error-Code")
        cause = f"the hub answers {status} ({why or error.response.reason_phrase})"
        return cause + "; check the name and HF_TOKEN" * (status in (401, 403)), _may_pass(status)
    if isinstance(error, HTTPError):
        return cause, _may_pass(error.code)
    if type(error) is RuntimeError:  # All that Xet, the hub's transfer of large files, raises.
        found = re.search(r"HTTP status \w+ error \((\d+)", cause)
        return cause, not found or _may_pass(int(found[1]))
    if isinstance(error, OfflineModeIsEnabled | httpx.UnsupportedProtocol):
        return cause, False
    if isinstance(error, httpx.LocalProtocolError):  # Its message quotes the header.
        return "the request is malformed; check HF_TOKEN", False
    of_network = ConnectionError, TimeoutError, SSLError, URLError, HTTPException
    is_short = cause.startswith("Consistency check failed")  # A plain OSError, as a full disk is.
    return cause, isinstance(error, (httpx.TransportError, *of_network)) or is_short


def _may_pass(status: int) -> bool:
    return status in (408, 429) or status >= 500
