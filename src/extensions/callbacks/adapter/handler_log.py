"""Loggers for a handler, whose lines look like the router's."""

import json
import logging
import sys
from collections.abc import Mapping
from typing import Any

_SECRET_WORDS = ("authorization", "cookie", "key", "token")
_TEXT_LINE = "[%(asctime)s] %(levelname)s: %(message)s (%(filename)s:%(lineno)d:%(name)s)"


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "timestamp": self.formatTime(record),
            "level": record.levelname,
            "logger": record.name,
            "message": record.getMessage(),
            "filename": record.filename,
            "lineno": record.lineno,
        }
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        return json.dumps(line)


def _masked(argument: Any) -> Any:
    if not isinstance(argument, Mapping) or not type(argument).__name__.endswith("Headers"):
        return argument
    return {
        name: "****" if any(word in name for word in _SECRET_WORDS) else value
        for name, value in argument.items()
    }


def _mask_headers(record: logging.LogRecord) -> bool:
    """Handlers log `request.headers`, and count on the Python router to hide the keys."""
    record.msg = _masked(record.msg)
    arguments = record.args
    record.args = (
        tuple(map(_masked, arguments)) if isinstance(arguments, tuple) else _masked(arguments)
    )
    return True


class Loggers:
    def __init__(self, level: str, as_json: bool) -> None:
        self._level = level
        self._streams = (logging.StreamHandler(sys.stdout), logging.StreamHandler(sys.stderr))
        self._streams[0].addFilter(lambda record: record.levelno < logging.WARNING)
        self._streams[1].setLevel(logging.WARNING)
        for stream in self._streams:
            stream.setFormatter(_JsonFormatter() if as_json else logging.Formatter(_TEXT_LINE))
            stream.addFilter(_mask_headers)

    def init_logger(self, name: str, log_level: int | None = None) -> logging.Logger:
        logger = logging.getLogger(name)
        logger.setLevel(self._level if log_level is None else log_level)
        logger.propagate = False
        for stream in self._streams:
            logger.addHandler(stream)
        return logger
