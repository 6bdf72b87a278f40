"""Errors that are meant for a user. Their messages are one line, and never quote spoken text."""

import difflib
import logging
import traceback
from collections.abc import Iterable
from enum import StrEnum


class Status(StrEnum):
    """Named after the gRPC status codes that they become."""

    INVALID_ARGUMENT = "INVALID_ARGUMENT"
    NOT_FOUND = "NOT_FOUND"
    RESOURCE_EXHAUSTED = "RESOURCE_EXHAUSTED"
    UNAVAILABLE = "UNAVAILABLE"
    DEADLINE_EXCEEDED = "DEADLINE_EXCEEDED"
    UNAUTHENTICATED = "UNAUTHENTICATED"
    PERMISSION_DENIED = "PERMISSION_DENIED"
    FAILED_PRECONDITION = "FAILED_PRECONDITION"
    INTERNAL = "INTERNAL"
    ABORTED = "ABORTED"  # From a stage only: the stream's batch failed, perhaps not by its fault.


OUR_FAULTS = (Status.INTERNAL, Status.UNAVAILABLE, Status.DEADLINE_EXCEEDED)


class RequestError(Exception):
    """Ends one utterance, and no other. Only a refusal has `retry_after_s`."""

    def __init__(
        self,
        status: Status,
        message: str,
        retry_after_s: float | None = None,
        cause: str = "bad_request",
        field: str | None = None,
    ) -> None:
        super().__init__(message)
        self.cause = cause  # Of a refusal, for the metric.
        self.retry_after_s = retry_after_s
        self.field = field  # The one at fault, where that is known.
        self.request_id = ""  # Of a call that the router refused, as its log and trace have it.
        self.status = status
        self.message = message


class SetupError(Exception):
    """The cluster cannot start as asked: a bad setting, model file or port."""


def invalid(message: str, field: str | None = None) -> RequestError:
    return RequestError(Status.INVALID_ARGUMENT, message, field=field)


def overloaded(cause: str, message: str, retry_after_s: float = 1) -> RequestError:
    return RequestError(Status.RESOURCE_EXHAUSTED, message, retry_after_s, cause)


def unavailable(cause: str, message: str) -> RequestError:
    return RequestError(Status.UNAVAILABLE, message, retry_after_s=1, cause=cause)


def quote(name: str) -> str:
    """A caller's name for something, short enough to fit in a gRPC trailer."""
    return repr(name if len(name) <= 60 else name[:60] + "...")


def nearest(name: str, known: Iterable[str], count: int = 3) -> str:
    return ", ".join(difflib.get_close_matches(name[:100], list(known), count, cutoff=0))


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)


def report_bug(error: Exception, where: str) -> RequestError:
    """Logs where an exception came from but not its message, which may hold a user's text."""
    summary = f"{where} failed with {type(error).__name__}"
    stack = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger("firstword").error("%s\n%s", summary, stack)
    return RequestError(Status.INTERNAL, summary)


def as_request_error(error: Exception) -> RequestError:
    """Any other exception's message may hold a user's text."""
    return error if isinstance(error, RequestError) else report_bug(error, "the router")
