"""One JSON object a line, written on a thread of its own."""

import contextlib
import json
import logging
import queue
from collections.abc import Mapping
from datetime import UTC, datetime
from logging.handlers import QueueHandler, QueueListener

from serve_app.config import TelemetrySettings

_MAX_QUEUED = 10_000
_logger = logging.getLogger("firstword")


def log(level: int, message: str, **fields: object) -> None:
    _logger.log(level, message, extra={"fields": fields})


class _JsonFormatter(logging.Formatter):
    def __init__(self, identity: Mapping[str, str]) -> None:
        super().__init__()
        self._identity = identity

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **self._identity,
        }
        return json.dumps(line | getattr(record, "fields", {}), default=str)


class _DroppingHandler(QueueHandler):
    def enqueue(self, record: logging.LogRecord) -> None:
        with contextlib.suppress(queue.Full):  # A stuck disk or pipe must cost no audio.
            super().enqueue(record)


def start_logging(settings: TelemetrySettings, identity: Mapping[str, str]) -> None:
    lines = queue.Queue[logging.LogRecord](_MAX_QUEUED)
    handler = _DroppingHandler(lines)
    handler.setFormatter(_JsonFormatter(identity))
    for name, level in (("firstword", settings.log_level.upper()), ("opentelemetry", "ERROR")):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(level)
    try:
        sink = logging.FileHandler(settings.log_file) if settings.log_file else None
    except OSError as error:
        sink = None
        _logger.error("cannot write telemetry.log_file: %s", error)
    QueueListener(lines, sink or logging.StreamHandler()).start()
