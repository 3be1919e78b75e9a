"""Structured logs on standard error. No line holds a caller's text or a secret."""

import json
import logging
import sys
import traceback
from datetime import UTC, datetime

_STANDARD = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def configure(level: str, style: str) -> None:
    """`style` is "json", "text", or "auto" for text on a terminal."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(as_json=style == "json" or (style == "auto" and not sys.stderr.isatty())))
    # Below warnings, libraries log the URLs and headers of their requests.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for name in ("tokpin", "tokpin_core"):
        logging.getLogger(name).setLevel(level.upper())
    logging.captureWarnings(True)


class _Formatter(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC)
        fields = {key: value for key, value in vars(record).items() if key not in _STANDARD}
        if record.exc_info and (error := record.exc_info[1]):
            # The kind and the place only: an exception's own words can quote the input.
            frames = traceback.extract_tb(error.__traceback__)
            fields |= {"error": type(error).__name__, "trace": [f"{f.filename}:{f.lineno} {f.name}" for f in frames]}
        if not self._as_json:
            details = "".join(f" {key}={value}" for key, value in fields.items())
            return f"{time.astimezone():%H:%M:%S} {record.levelname.lower():7} {record.getMessage()}{details}"
        head = {"time": time.isoformat(timespec="milliseconds"), "level": record.levelname.lower()}
        body = {"logger": record.name, "pid": record.process, "message": record.getMessage()}
        return json.dumps(head | body | fields, default=str)
