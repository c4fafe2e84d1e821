"""JSON Schemas of the messages. `python -m tests.support.schemas FOLDER` writes them."""

import json
import sys
from pathlib import Path
from typing import Any

import msgspec

from stream_app.capture.json_readings import MAX_NAME_LENGTH, MAX_NAMES
from stream_app.files import atomic_path
from stream_app.kafka.messages import ENCODINGS, MAX_NAME_BYTES, Rejection
from stream_app.model.results import Detection, Result, Status

_CHUNK_HEADERS = {
    "description": "The headers of a chunk, as an object of texts. Its value is bare PCM.",
    "type": "object",
    "required": ["rate", "offset"],
    "properties": {
        "rate": {"type": "string", "pattern": r"^[0-9]+(\.[0-9]+)?$"},
        "offset": {"type": "string", "pattern": "^[0-9]{1,16}$"},
        "run": {"type": "string", "maxLength": MAX_NAME_BYTES, "default": ""},
        "channels": {"type": "string", "pattern": "^[1-9][0-9]{0,2}$", "default": "1"},
        "names": {"type": "string"},
        "encoding": {"enum": [name.decode() for name in ENCODINGS], "default": "s16le"},
        "time": {"type": "string", "format": "date-time"},
        "start": {"enum": ["0", "1"], "default": "0"},
        "end": {"enum": ["0", "1"], "default": "0"},
    },
}
_READING = {
    "type": "object",
    "required": ["time"],
    "properties": {"time": {"type": ["number", "string"]}},
    "additionalProperties": {"type": ["number", "null", "string", "boolean"]},
    "propertyNames": {"maxLength": MAX_NAME_LENGTH},
    "maxProperties": MAX_NAMES,
}
_READINGS = {
    "description": "One sensor reading or a list of them: a time, and a value for each channel.",
    "oneOf": [{"$ref": "#/$defs/Reading"}, {"type": "array", "items": {"$ref": "#/$defs/Reading"}}],
    "$defs": {"Reading": _READING},
}


def schemas() -> dict[str, dict[str, Any]]:
    """Each schema, by the name of its file."""
    bodies: dict[str, dict[str, Any]] = {"chunk-headers": _CHUNK_HEADERS, "readings": _READINGS}
    for record in (Result, Detection, Rejection, Status):
        bodies[record.__name__.lower()] = msgspec.json.schema(record)
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {f"{name}.json": dialect | body for name, body in bodies.items()}


def write_schemas(folder: Path) -> None:
    for name, schema in schemas().items():
        with atomic_path(folder / name) as scratch:
            scratch.write_text(json.dumps(schema, indent=2) + "\n")


if __name__ == "__main__":
    write_schemas(Path(sys.argv[1]))
