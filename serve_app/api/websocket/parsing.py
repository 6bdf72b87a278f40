"""Reads a text frame as a StreamRequest. No error quotes a value, which may be a user's text."""

from typing import Any

from google.protobuf import json_format

from firstword.v1 import speech_pb2 as pb
from serve_app.api.http.messages import read_json
from serve_app.errors import invalid

# By both spellings of each option that is an enum: its values, without their common prefix.
_CHOICES = {
    spelling: {
        value.name.removeprefix(f"{field.name.upper()}_"): value.number
        for value in field.enum_type.values
        if value.number
    }
    for field in pb.Options.DESCRIPTOR.fields
    if field.enum_type
    for spelling in (field.name, field.json_name)
}


def parse_request(data: str | bytes) -> pb.StreamRequest:
    if isinstance(data, bytes):
        raise invalid("requests go in text frames")
    tree = read_json(data)
    if len(tree) == 1 and isinstance(text := tree.get("text"), str):
        return pb.StreamRequest(text=text)
    try:
        if isinstance(report := tree.get("playback"), dict):  # A browser's clock has fractions.
            tree["playback"] = {name: round(float(value)) for name, value in report.items()}
        if isinstance(options := tree.get("start"), dict):
            tree["start"] = {name: _as_proto(name, value) for name, value in options.items()}
        return json_format.ParseDict(tree, pb.StreamRequest())
    except Exception:  # Its message may quote the text, and it lets other kinds through.
        raise invalid(f"a message is not a valid StreamRequest{_blame(tree)}") from None


def _as_proto(name: str, value: Any) -> Any:
    """`MULAW` and `mulaw` stand for `ENCODING_MULAW`."""
    if name in _CHOICES and isinstance(value, str):
        return _CHOICES[name].get(value.upper(), value.upper())
    return value


def _blame(tree: dict[str, object]) -> str:
    options = tree.get("start")
    for name, value in options.items() if isinstance(options, dict) else ():
        try:
            json_format.ParseDict({name: value}, pb.Options())
        except Exception:
            hint = f", which is one of {', '.join(_CHOICES[name])}" if name in _CHOICES else ""
            return f": see option {name[:40]!r}{hint}"
    return ""
