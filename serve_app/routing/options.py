"""Checks a client's options against the models being served."""

import contextlib
import math
import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import regex

from firstword.v1 import speech_pb2 as pb
from serve_app.audio.encoder import rates_of
from serve_app.config import MAX_STYLE_CHARS, StyleSettings
from serve_app.errors import RequestError, Status, invalid, nearest, quote
from serve_app.models.base import Feed, ModelCard, StreamSpec
from serve_app.utterance.request import Request, changed_speed, codec_name
from serve_app.voices.store import Voice, check_name

_MAX_NAME_CHARS = 1000
_MAX_LEXICON_ENTRIES, _MAX_LEXICON_CHARS, _MAX_ENTRY_CHARS = 100, 4000, 64
_UNPRINTABLE = regex.compile(r"[\p{Cc}\p{Co}]")
_SAMPLE_RATES = range(8000, 48001)
_ARRIVALS = {Feed.LIVE: pb.TEXT_ARRIVAL_LIVE, Feed.WHOLE: pb.TEXT_ARRIVAL_WHOLE}
Styles = Mapping[str, StyleSettings]


def names_other_voice(options: pb.Options, cards: Mapping[str, ModelCard]) -> bool:
    """Whether its voice is not one of its model's, and so may be a registered one."""
    model = match_name(options.model, cards)
    return model is not None and match_name(options.voice, cards[model].voices) is None


def check_speed(options: pb.Options, speeds: tuple[float, float]) -> None:
    slowest, fastest = speeds
    if options.HasField("speed") and not slowest <= options.speed <= fastest:
        raise invalid(f"speed must be from {slowest:g} to {fastest:g}", "speed")


def resolve(
    options: pb.Options,
    cards: Mapping[str, ModelCard],
    styles: Styles,
    registered: Voice | None = None,
    own_names: Sequence[str] = (),
) -> Request:
    """`registered` is the caller's voice that the options name. `own_names` are for hints."""
    for field in ("model", "voice", "language"):
        if len(getattr(options, field)) > _MAX_NAME_CHARS:
            raise invalid(f"{field} is over the limit of {_MAX_NAME_CHARS} characters")
    card = cards[choose_name("model", options.model, cards)]
    if registered:
        card = _cloning_card(card, bool(options.model), cards)
        _check_clip(registered, card)
        voice, own_language = registered.name, language_on(registered, card)
    else:
        voice = choose_name("voice", options.voice, card.voices, own_names)
        own_language = card.voices[voice]
    if options.sample_rate and options.sample_rate not in _SAMPLE_RATES:
        raise invalid("sample_rate must be 0, or from 8000 to 48000")
    if options.HasField("temperature") and not 0 <= options.temperature <= 2:
        raise invalid("temperature must be from 0 to 2")
    if options.HasField("loudness") and not -40 <= options.loudness <= -10:
        raise invalid("loudness must be from -40 to -10 LUFS", "loudness")
    if options.HasField("volume") and not 0.099 < options.volume <= 2:
        raise invalid("volume must be from 0.1 to 2", "volume")
    _check_lexicon(options.lexicon)
    if options.encoding not in pb.Encoding.values():
        raise invalid(f"unknown encoding {options.encoding}")
    if options.text_arrival not in pb.TextArrival.values():
        raise invalid(f"unknown text_arrival {options.text_arrival}")
    encoding = options.encoding or pb.ENCODING_PCM_S16LE
    style = _style(options.style, card, styles)
    loudness = options.loudness if options.HasField("loudness") else None
    spec = StreamSpec(
        voice=voice,
        language=_language(options.language, card) or own_language,
        instruction=style.instruction,
        seed=options.seed if options.HasField("seed") else secrets.randbits(64),
        temperature=options.temperature if options.HasField("temperature") else style.temperature,
        clone=registered.id if registered else "",
    )
    return Request(
        options,
        card,
        spec,
        encoding,
        choose_rate(options.sample_rate, encoding, card.sample_rate),
        speed=changed_speed(options.speed or 1, style.speed),
        gain=1 if loudness else 10 ** (style.gain_db / 20) * (options.volume or 1),
        loudness=loudness,
        word_timings=options.word_timings,
        text_arrival=_ARRIVALS.get(card.text_mode.feed, options.text_arrival),
        registered=registered,
    )


def resolve_fallback(request: Request, card: ModelCard, styles: Styles) -> Request | None:
    """The same request in another model's default voice; None if it cannot speak the language."""
    if card.name == request.card.name:
        return None
    plain = pb.Options()
    plain.CopyFrom(request.options)
    plain.model = plain.voice = ""
    plain.style = plain.style if find_preset(plain.style, styles) else ""
    plain.language = (
        "" if request.spec.language == "auto" else plain.language or request.spec.language
    )
    try:
        return replace(resolve(plain, {card.name: card}, styles), is_fallback=True)
    except RequestError:
        return None


def resolve_on_version(request: Request, card: ModelCard, styles: Styles) -> Request | None:
    """The same request on another version of its model; None if that cannot answer it alike."""
    same = request.pinned_options()
    same.model = ""
    try:
        return resolve(same, {card.name: card}, styles, request.registered)
    except RequestError:
        return None


def check_new_voice(name: str, language: str, cards: Mapping[str, ModelCard]) -> str:
    """Returns the language's tag as the model has it."""
    check_name(name)
    for card in cards.values():
        if match_name(name, card.voices):
            raise invalid(f"{quote(name)} is a built-in voice of model {card.name}")
    return _language(language, _cloning_card(next(iter(cards.values())), False, cards))


def list_voices(card: ModelCard, registered: Iterable[Voice] = ()) -> list[pb.Voice]:
    """A voice's own language comes first."""
    voices = dict(card.voices)
    for voice in registered if card.voice_needs.clones else ():
        voices.setdefault(voice.name, language_on(voice, card))
    return [
        pb.Voice(name=name, model=card.name, languages=dict.fromkeys([own, *card.languages]))
        for name, own in voices.items()
    ]


def language_on(voice: Voice, card: ModelCard) -> str:
    """The voice's own language if the model speaks it, and else the model's default."""
    default = next(iter(card.voices.values()))
    with contextlib.suppress(RequestError):
        return _language(voice.language, card) or default
    return default


def _cloning_card(card: ModelCard, is_named: bool, cards: Mapping[str, ModelCard]) -> ModelCard:
    if card.voice_needs.clones:
        return card
    able = [name for name, other in cards.items() if other.voice_needs.clones]
    if not able:
        raise invalid("no served model can clone a voice; docs/voices.md says which can")
    if is_named:
        raise invalid(f"model {card.name} cannot clone a voice; choose from {', '.join(able)}")
    return cards[able[0]]


def _check_lexicon(entries: Mapping[str, str]) -> None:
    if len(entries) > _MAX_LEXICON_ENTRIES:
        raise invalid(f"lexicon is over the limit of {_MAX_LEXICON_ENTRIES} entries", "lexicon")
    spellings = [*entries, *entries.values()]
    if sum(map(len, spellings)) > _MAX_LEXICON_CHARS:
        raise invalid(f"lexicon is over the limit of {_MAX_LEXICON_CHARS} characters", "lexicon")
    for text in spellings:
        if not text.strip() or len(text) > _MAX_ENTRY_CHARS or _UNPRINTABLE.search(text):
            limit = f"1 to {_MAX_ENTRY_CHARS} printable characters"
            raise invalid(f"each side of a lexicon's entry must be {limit}", "lexicon")


def _check_clip(voice: Voice, card: ModelCard) -> None:
    needs = card.voice_needs
    shortest_s, longest_s = needs.clip_s
    if not shortest_s <= voice.seconds <= longest_s:
        upper = f"to {longest_s:g} s" if longest_s < math.inf else "s or more"
        lack = f"a clip of {shortest_s:g} {upper}"
    elif needs.needs_transcript and not voice.transcript:
        lack = "a transcript"
    else:
        return
    raise invalid(f"model {card.name} needs voice {voice.name} to have {lack}", "voice")


def match_name(name: str, known: Mapping[str, object]) -> str | None:
    if not name or name in known:
        return name or next(iter(known))
    # Any case will do, and so will a hub name with its owner.
    wanted = name.rpartition("/")[2].casefold()
    return next((key for key in known if key.casefold() == wanted), None)


def choose_name(
    kind: str, name: str, known: Mapping[str, object], hints: Iterable[str] = ()
) -> str:
    if match := match_name(name, known):
        return match
    message = f"unknown {kind} {quote(name)}; nearest: {nearest(name, [*known, *hints])}"
    raise RequestError(Status.NOT_FOUND, message, field=kind)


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


def find_preset(style: str, presets: Styles) -> StyleSettings | None:
    """In any case."""
    wanted = style.strip().casefold()
    return presets.get(style) or next(
        (v for k, v in presets.items() if k.casefold() == wanted), None
    )


def _style(style: str, card: ModelCard, presets: Styles) -> StyleSettings:
    if len(style) > MAX_STYLE_CHARS:
        raise invalid(f"style is over the limit of {MAX_STYLE_CHARS} characters")
    preset = find_preset(style.strip() or "neutral", presets)
    if card.takes_instruction and (preset is None or preset.instruction):
        return StyleSettings(instruction=preset.instruction if preset else style)
    if preset is None:
        known = ", ".join(presets)
        raise invalid(f"model {card.name} takes no instruction as its style; choose from {known}")
    return preset.model_copy(update={"instruction": ""})


def choose_rate(asked: int, encoding: pb.Encoding.ValueType, own: int) -> int:
    """Unasked, the model's own, or the next above it that the encoding has."""
    rates = rates_of(codec_name(encoding))
    if not asked:
        return next(
            (rate for rate in rates if rate >= own),
            max(rates, default=own),
        )
    if rates and asked not in rates:
        listed = ", ".join(map(str, rates))
        raise invalid(f"sample_rate for {codec_name(encoding)} must be one of {listed}")
    return asked
