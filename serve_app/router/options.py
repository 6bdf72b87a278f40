"""Checks a client's options against the models being served."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass, replace

from firstword.v1 import speech_pb2 as pb
from serve_app.config import MAX_STYLE_CHARS, StyleSettings
from serve_app.errors import RequestError, Status, invalid, nearest, quote
from serve_app.models.base import ModelCard, StreamSpec

_MAX_NAME_CHARS = 1000
_SAMPLE_RATES = range(8000, 48001)
Styles = Mapping[str, StyleSettings]
_PCM = (pb.ENCODING_PCM_S16LE, pb.ENCODING_PCM_F32LE)


@dataclass(frozen=True, slots=True)
class Request:
    card: ModelCard
    spec: StreamSpec
    encoding: pb.Encoding.ValueType
    sample_rate: int
    speed: float = 1
    gain: float = 1
    word_timings: bool = False
    is_fallback: bool = False


def resolve(options: pb.Options, cards: Mapping[str, ModelCard], styles: Styles) -> Request:
    for field in ("model", "voice", "language"):
        if len(getattr(options, field)) > _MAX_NAME_CHARS:
            raise invalid(f"{field} is over the limit of {_MAX_NAME_CHARS} characters")
    card = cards[_choose("model", options.model, cards)]
    voice = _choose("voice", options.voice, card.voices)
    if options.sample_rate and options.sample_rate not in _SAMPLE_RATES:
        raise invalid("sample_rate must be 0, or from 8000 to 48000")
    if options.HasField("temperature") and not 0 <= options.temperature <= 2:
        raise invalid("temperature must be from 0 to 2")
    if options.HasField("speed") and not 0.5 <= options.speed <= 2:
        raise invalid("speed must be from 0.5 to 2")
    if options.encoding not in pb.Encoding.values():
        raise invalid(f"unknown encoding {options.encoding}")
    encoding = options.encoding or pb.ENCODING_PCM_S16LE
    if encoding not in _PCM:
        raise _unimplemented(pb.Encoding.Name(encoding))
    style = _style(options.style, card, styles)
    speed = style.speed * (options.speed if options.HasField("speed") else 1)
    spec = StreamSpec(
        voice=voice,
        language=_language(options.language, card) or card.voices[voice],
        instruction=style.instruction,
        seed=options.seed if options.HasField("seed") else secrets.randbits(64),
        temperature=options.temperature if options.HasField("temperature") else style.temperature,
    )
    return Request(
        card,
        spec,
        encoding,
        options.sample_rate or card.sample_rate,
        speed=min(max(speed, 0.5), 2),
        gain=10 ** (style.gain_db / 20),
        word_timings=options.word_timings,
    )


def resolve_fallback(
    options: pb.Options, request: Request, card: ModelCard, styles: Styles
) -> Request | None:
    """The same request in another model's default voice; None if it cannot speak the language."""
    if card.name == request.card.name:
        return None
    plain = pb.Options()
    plain.CopyFrom(options)
    plain.model = plain.voice = ""
    plain.style = options.style if options.style in styles else ""
    plain.language = "" if request.spec.language == "auto" else request.spec.language
    try:
        return replace(resolve(plain, {card.name: card}, styles), is_fallback=True)
    except RequestError:
        return None


def resolve_on_version(
    options: pb.Options, request: Request, card: ModelCard, styles: Styles
) -> Request | None:
    """The same request on another version of its model; None if that cannot answer it alike."""
    same = pb.Options()
    same.CopyFrom(options)
    same.model, same.voice = "", request.spec.voice
    same.seed, same.sample_rate = request.spec.seed, request.sample_rate
    try:
        return resolve(same, {card.name: card}, styles)
    except RequestError:
        return None


def _choose(kind: str, name: str, known: Mapping[str, object]) -> str:
    if not name or name in known:
        return name or next(iter(known))
    # Any case will do, and so will a hub name with its owner.
    wanted = name.rpartition("/")[2].casefold()
    if match := next((key for key in known if key.casefold() == wanted), None):
        return match
    message = f"unknown {kind} {quote(name)}; nearest: {nearest(name, known)}"
    raise RequestError(Status.NOT_FOUND, message)


def _language(tag: str, card: ModelCard) -> str:
    """The model's tag for a language: the same one, or else the first that differs in region."""
    if not tag:
        return ""
    wanted = tag.replace("_", "-").lower()
    same = [known for known in card.languages if known.lower() == wanted]
    related = [known for known in card.languages if known.split("-")[0] == wanted.split("-")[0]]
    if not (same or related):
        spoken = ", ".join(card.languages)
        raise invalid(f"model {card.name} does not speak {quote(tag)}; it speaks {spoken}")
    return (same or related)[0]


def _style(style: str, card: ModelCard, presets: Styles) -> StyleSettings:
    if len(style) > MAX_STYLE_CHARS:
        raise invalid(f"style is over the limit of {MAX_STYLE_CHARS} characters")
    preset = presets.get(style.strip() or "neutral")
    if card.takes_instruction and (preset is None or preset.instruction):
        return StyleSettings(instruction=preset.instruction if preset else style)
    if preset is None:
        known = ", ".join(presets)
        raise invalid(f"model {card.name} takes no instruction as its style; choose from {known}")
    return preset.model_copy(update={"instruction": ""})


def _unimplemented(what: str) -> RequestError:
    return RequestError(Status.UNIMPLEMENTED, f"{what} is not implemented")
