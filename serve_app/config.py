"""Typed settings. docs/settings.md and the chart's schema are generated from this file."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from serve_app.retyped import KEEPS_UNQUOTED

DEFAULT_MODEL = "en_US-ljspeech-medium"
DEFAULT_MAX_RTF = 0.8
MAX_STYLE_CHARS = 500
Stage = Literal["lm", "decoder"]
STAGES: tuple[Stage, ...] = ("lm", "decoder")
# Absolute, because the replicas that read it may start in another folder.
File = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Spelling = Annotated[
    str,
    Field(pattern=r"\S", max_length=200, coerce_numbers_to_str=True),
    AfterValidator(lambda text: " ".join(text.split())),
]
Version = Annotated[
    str, Field(pattern=r"^[A-Za-z0-9_.-]{1,40}$", coerce_numbers_to_str=True), KEEPS_UNQUOTED
]
# No part starts with a dot, as in git: it also names a file in the hub's cache.
Revision = Annotated[
    str, Field(pattern=r"^\w[\w.+-]*(/\w[\w.+-]*)*$", max_length=200, coerce_numbers_to_str=True)
]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


class RouterSettings(Section):
    replicas: int = Field(default=1, ge=1)
    """The number of routers. Those on one machine share the public ports."""
    ray_resource: str | None = Field(default=None, min_length=1)
    """Pins routers to nodes with this Ray custom resource. Each takes 1."""
    lame_duck_s: float = Field(default=0, ge=0)
    """Time for load balancers to notice changes. For this long, a stopping router still takes
    calls, and a ready one does not yet count as up."""


class StageSettings(Section):
    min_replicas: int = Field(default=1, ge=1)
    """The replicas that always run."""
    max_replicas: int | None = Field(default=None, ge=1)
    """A value above the minimum turns on autoscaling."""
    initial_replicas: int | None = Field(default=None, ge=1)
    """Where autoscaling starts, within its range. Set it for an upgrade under load."""
    cpus: float | None = Field(default=None, gt=0)
    """Cores per replica, and so its threads. Unset, the embedded cluster divides its cores among
    the most replicas that may run, 1 to 8 each; elsewhere each gets 1."""
    gpu_share: float | None = Field(default=None, ge=0, le=1)
    """The part of one GPU that a replica takes; 0 for the CPU. Unset, `serve` and `deploy` give
    0.7 to an LM and 0.3 to a decoder if there is a GPU. Piper never uses one."""
    max_streams: int | None = Field(default=None, ge=1, le=4096)
    """Open segments per replica. Unset: 1024, or 64 for a GPU's model on a CPU. Such a model takes
    fewer if its memory is short."""
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    """`auto`, `float32` or `bfloat16`; see [Precision](gpu.md#precision). Not for Piper."""
    backbone: Literal["vllm", "torch"] = "vllm"
    """What runs an LM's transformer: `vllm`, or `torch` where that is missing. Not for Piper."""
    kv_cache_mib: float | None = Field(default=None, gt=0)
    """The size of the KV cache of an LM, or of CosyVoice's decoder. Unset: what its `gpu_share` has
    left, or up to 4 GiB on a CPU. Not for Piper."""
    codebooks: int | None = Field(default=None, ge=1)
    """How many of a frame's 16 codebooks the LM predicts; see [Depth](models/qwen3.md#depth).
    Unset, all. Qwen3-TTS only."""
    max_step_ms: float = Field(default=10, gt=0)
    """The time that a [batch](gpu.md#steps) may take, or twice one stream's time if that is longer.
    Not for Piper."""
    ray_resource: str | None = Field(default=None, min_length=1)
    """Pins replicas to nodes with this Ray custom resource. Each takes 1."""

    @property
    def most_replicas(self) -> int:
        return self.max_replicas or self.min_replicas

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.most_replicas < self.min_replicas:
            raise ValueError("max_replicas is below min_replicas")
        return self


class TextSettings(Section):
    idle_ms: float = Field(default=500, gt=0)
    """After this long without text, what is complete is spoken and the segment (one generation of
    the model) ends. An unfinished token waits for 2 s, if that is longer."""
    segment_s: float = Field(default=30, ge=1, le=30)
    """Limit on a segment's estimated length. It closes at a sentence end past 80% of this, a
    clause end past 100%, or any word past 120%."""
    max_chars: int = Field(default=100_000, ge=1, le=1_000_000)
    """Limit on an utterance's text."""
    first_chunk_words: int | None = Field(default=None, ge=1, le=20)
    """The words needed to start a segment. Unset: 1 for Qwen3-TTS, and 3 for Piper, which waits for
    2 more."""
    lead_in: bool = True
    """Whether a segment continues from the speech before it, in a model that can. If false, each
    starts afresh."""
    lexicon: dict[Spelling, Spelling] = {}
    """Words or short phrases, each with how to say it: `{SQL: sequel}`."""


class StyleSettings(Section):
    instruction: str = Field(default="", max_length=MAX_STYLE_CHARS)
    """For models that take instructions. Others use the next three keys."""
    speed: float = Field(default=1, ge=0.5, le=2)
    """Multiplies the request's speed, within the same range."""
    temperature: float | None = Field(default=None, ge=0, le=2)
    """Used if the request has none."""
    gain_db: float = Field(default=0, ge=-20, le=6)
    """A change of level."""


_STYLES: dict[str, dict[str, Any]] = {
    "neutral": {},
    "friendly": {
        "instruction": "Speak in a warm, friendly and relaxed tone.",
        "speed": 0.95,
        "temperature": 1.15,
    },
    "alert": {
        "instruction": "Speak in an urgent, firm and very clear tone.",
        "speed": 1.12,
        "temperature": 0.7,
        "gain_db": 2,
    },
}


class VoiceSettings(Section):
    dir: File = Field(default=Path("~/.local/state/firstword/voices"), validate_default=True)
    """Where registered voices are kept. Every replica must see the same folder."""
    max_per_key: int = Field(default=100, ge=0)
    """The most voices that one key may register. 0 turns registering off."""


_OPENAI_VOICES = "alloy ash ballad cedar coral echo fable marin nova onyx sage shimmer verse"
_LIVEKIT_VOICE = "f786b574-daa5-4673-aa0c-cbe3e8534c02"
_ALIASES = {
    "models": dict.fromkeys(["tts-1*", "gpt-4o-mini-tts*", "sonic*"], ""),
    "voices": dict.fromkeys([*_OPENAI_VOICES.split(), _LIVEKIT_VOICE], ""),
}


class AliasSettings(Section):
    models: dict[str, str] = Field(default={}, validate_default=True)
    """Maps names or `*` patterns to models on the OpenAI and Cartesia routes; `""` means the
    default model. Adds to the built-in aliases."""
    voices: dict[str, str] = Field(default={}, validate_default=True)
    """The same for voices."""

    @field_validator("models", "voices")
    @classmethod
    def _over_the_usual(cls, given: dict[str, str], info: ValidationInfo) -> dict[str, str]:
        return _ALIASES[info.field_name or ""] | given


class StreamSettings(Section):
    window_s: float = Field(default=4, ge=1)
    """How far the stages may work ahead of the audio sent."""
    max_lead_s: float = Field(default=10, gt=0, le=60)
    """Audio is held back while a client reports more than this in its buffer."""
    timeout_s: float = Field(default=120, gt=0)
    """An utterance with no text sent and no audio read for this long fails."""
    max_head_start_ms: float = Field(default=1000, ge=0, le=1000)
    """The longest delay of first audio on crowded replicas, to prevent gaps."""
    drain_s: float = Field(default=60, ge=0)
    """How long a stopping replica waits for its open utterances."""
    checkpoint_life_s: float = Field(default=900, gt=0)
    """How long a client can resume from a checkpoint."""


class PacketSettings(Section):
    first_ms: float = Field(default=120, ge=40, le=1000)
    """The first packet's size, if the LM makes that much in a step. Qwen3-TTS's is 80 ms."""
    max_ms: float = Field(default=500, ge=200, le=2000)
    """Later packets grow to this as the listener's buffer fills."""
    fixed_ms: float | None = Field(default=None, ge=80, le=1000)
    """One fixed size for every packet."""


# What each profile changes, from `python -m load_tests.sweep`.
_PROFILES: dict[str, dict[str, dict[str, float]]] = {
    "latency": {"text": {"first_chunk_words": 1}, "packets": {"first_ms": 80, "max_ms": 320}},
    "balanced": {},
    "throughput": {"text": {"first_chunk_words": 8}, "packets": {"first_ms": 640, "max_ms": 2000}},
}


class WatermarkSettings(Section):
    enabled: bool | None = None
    """Whether speech gets the [watermark](watermark.md). Unset, only Chatterbox's and VibeVoice's
    does."""


class AdmissionSettings(Section):
    max_rtf: float | None = Field(default=DEFAULT_MAX_RTF, gt=0)
    """New work is refused above this predicted real-time factor. `null` means no limit."""
    hysteresis: float = Field(default=0.1, ge=0, lt=1)
    """The share by which the limit drops from a refusal until the next admission."""
    max_wait_ms: float = Field(default=3000, ge=0)
    """How long an open call's first text may wait for room, before the call is refused."""
    headroom_replicas: int = Field(default=0, ge=0)
    """Room is kept for losing this many replicas of each stage."""
    batch_share: float = Field(default=0.75, gt=0, le=1)
    """The share of the limit that batch keys and shadow traffic may use."""
    max_loop_lag_ms: float = Field(default=200, gt=0)
    """A router whose event loop runs later than this refuses."""


class BreakerSettings(Section):
    error_rate: float = Field(default=0.01, gt=0, le=1)
    """A circuit breaker opens above this error rate."""
    window_s: float = Field(default=30, gt=0)
    """The time over which rates are taken."""
    min_requests: int = Field(default=10, ge=1)
    """The fewest requests for a rate to count."""
    min_errors: int = Field(default=3, ge=1)
    """The fewest errors for a rate to count."""
    failure_run: int = Field(default=5, ge=1)
    """This many failures in a row also open it."""
    outage_rate: float = Field(default=0.5, gt=0, le=1)
    """Even the last replicas are cut off above this rate."""
    outage_s: float = Field(default=2, ge=0)
    """They are also cut off after failing continuously for this long."""
    open_s: float = Field(default=5, gt=0)
    """The wait before trying again."""
    probes: int = Field(default=10, ge=1)
    """The successes that close it."""
    degrade_rate: float = Field(default=0.001, gt=0, le=1)
    """A model is degraded above this rate of faults."""
    degrade_min_errors: int = Field(default=2, ge=1)
    """The fewest faults that degrade a model."""
    safe_step_ms: float = Field(default=640, gt=0, le=1000)
    """The packet size while degraded."""


class FailoverSettings(Section):
    ping_timeout_ms: float = Field(default=1000, ge=400)
    """A replica with no heartbeat for this long is lost."""
    stall_s: float = Field(default=4.5, gt=0)
    """A replica is also lost if one step lasts longer. Raise it for large models on CPUs."""
    wait_s: float = Field(default=30, ge=0)
    """How long an utterance waits when no replica is left."""
    max_per_utterance: int = Field(default=10, ge=0)
    """The most faults that an utterance survives."""
    max_strikes: int = Field(default=2, ge=1)
    """An utterance fails once this many replicas in a row fail before giving it output."""


class FallbackSettings(Section):
    model: str | None = None
    """A served model that answers when another cannot."""
    phrases: File | None = None
    """A folder recorded by `firstword phrases`."""


class AutoscalingSettings(Section):
    target_load: float = Field(default=0.7, gt=0, le=1)
    """The share of its capacity at which a stage grows."""
    up_delay_s: float = Field(default=1, ge=0)
    """How long the need for a replica must last."""
    down_delay_s: float = Field(default=30, ge=0)
    """How long a replica must have been unneeded."""
    surge_percent: int = Field(default=100, ge=0, le=100)
    """Extra replicas that `firstword deploy` may start before it stops old ones."""


def plain_origin(origin: str) -> str:
    """As a browser sends it."""
    return re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", origin.lower().rstrip("/"))


def _check_origin(origin: str) -> str:
    form = r"\*|[a-z][a-z0-9+.-]*://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:[0-9]+)?"
    if not re.fullmatch(form, origin := plain_origin(origin)):
        raise ValueError("give * or a scheme and a host with no path, such as https://example.com")
    return origin


class AuthSettings(Section):
    keys_file: File | None = None
    """The API keys. Unset, none is needed."""
    allowed_origins: list[Annotated[str, AfterValidator(_check_origin)]] | None = None
    """The [web pages](security.md#web-pages) that may call, such as `[https://example.com]`. Unset,
    none is refused, and none gets CORS headers."""


class TlsSettings(Section):
    cert_file: File | None = None
    """A PEM certificate chain for both public ports. Unset, there is no TLS."""
    key_file: File | None = None
    """Its unencrypted key."""

    @model_validator(mode="after")
    def _check_pair(self) -> Self:
        if (self.cert_file is None) != (self.key_file is None):
            raise ValueError("cert_file and key_file go together")
        return self


class LimitSettings(Section):
    max_connections: int = Field(default=4096, ge=1, lt=2**31)
    """Open connections per router and port."""
    max_contexts: int = Field(default=128, ge=1)
    """Open contexts on one Cartesia socket."""
    max_message_bytes: int = Field(default=16 * 2**20, ge=1024, lt=2**31)
    """One message or JSON body. JSON is also held to 12 bytes for each of `text.max_chars`."""
    handshake_s: float = Field(default=30, gt=0, le=3600)
    """Timeout for a handshake, an HTTP request, or a call's first message."""
    idle_connection_s: float = Field(default=900, ge=1, le=86_400)
    """A connection with no call for this long is closed."""
    connection_age_s: float | None = Field(default=None, ge=1, le=86_400)
    """At about this age, clients must reconnect for new calls."""


class TelemetrySettings(Section):
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """`debug`, `info`, `warning` or `error`. At `info` each utterance logs one line."""
    log_file: File | None = None
    """Where replicas append their logs. Unset, Ray collects them, and `serve` prints them."""
    first_packet_target_ms: float = Field(default=300, gt=0)
    """Your target for p99. It is exported, and the alert fires at 1.5 times it."""
    max_key_names: int = Field(default=100, ge=0, le=1000)
    """How many keys have their [usage](operations.md#usage-by-key) shown by name in `/metrics`,
    which needs no key. The rest are summed; 0 shows no name."""


class QualitySettings(Section):
    share: float = Field(default=0.01, ge=0, le=1)
    """The share of finished utterances that is scored."""
    interval_s: float = Field(default=2, ge=0)
    """The least time between a router's scores. Each takes about one CPU second."""


class RolloutSettings(Section):
    state_dir: File = Field(default=Path("~/.local/state/firstword"), validate_default=True)
    """Where decisions are kept. Every router must see the same folder."""
    window_s: float = Field(default=600, gt=0)
    """Automatic rollback ignores older evidence."""
    min_utterances: int = Field(default=20, ge=1)
    """The fewest stable-version utterances for comparing latency."""
    min_bad: int = Field(default=3, ge=1)
    """The faults, slow first packets or defective clips that a rollback needs."""
    max_extra_error_rate: float = Field(default=0.01, ge=0, le=1)
    """How far the canary's rate of faults may exceed the stable version's."""
    max_latency_ratio: float = Field(default=1.5, ge=1)
    """Limit on the canary's first-packet p99, relative to the stable version's."""
    min_scores: int = Field(default=5, ge=2)
    """The fewest scored clips per version for comparing quality."""
    max_mos_drop: float = Field(default=0.3, ge=0)
    """How far the canary's mean opinion score may fall behind."""
    max_extra_defect_rate: float = Field(default=0.3, ge=0, le=1)
    """How far its share of defective clips may exceed the stable version's."""


class CanarySettings(Section):
    source: str = Field(min_length=1)
    """The new version's source."""
    revision: Revision | None = None
    """Its commit, tag or branch. Unset, `main`, whatever the stable version's is."""
    version: Version | None = None
    """Its label."""
    share: float = Field(default=0.05, ge=0, le=1)
    """The share of utterances that it answers. 0.05 to 0.1 is usual."""
    shadow: float = Field(default=0, ge=0, le=1)
    """The share of utterances that the standby version also speaks, unheard."""


class ModelSettings(Section):
    source: str = Field(min_length=1)
    """A Hugging Face name, file or folder."""
    revision: Revision | None = None
    """For a Hugging Face name: a [commit, tag or branch](models.md#revisions). Unset, `main`."""
    name: str | None = Field(default=None, min_length=1)
    """What clients call it. Unset, its file or folder name."""
    version: Version | None = None
    """A label for these weights. Unset, a hash of `source` and `revision`."""
    canary: CanarySettings | None = None
    """A second version under the same name."""
    lm: StageSettings = StageSettings()
    """Overrides `lm.*` key by key."""
    decoder: StageSettings = StageSettings()
    """Overrides `decoder.*` key by key."""

    @model_validator(mode="before")
    @classmethod
    def _from_source(cls, value: Any) -> Any:
        return {"source": value} if isinstance(value, str) else value


class Settings(Section):
    host: str = "127.0.0.1"
    """Address of the public ports."""
    grpc_port: int = Field(default=50051, ge=1, le=65535)
    """The gRPC port."""
    http_port: int = Field(default=8000, ge=1, le=65535)
    """The HTTP port."""
    models: list[ModelSettings] = Field(default=[ModelSettings(source=DEFAULT_MODEL)], min_length=1)
    """A list of sources or mappings. The first is the default."""
    profile: Literal["latency", "balanced", "throughput"] = "balanced"
    """`latency`, `balanced` or `throughput`: other defaults for `text.first_chunk_words` and
    `packets`."""
    router: RouterSettings = RouterSettings()
    lm: StageSettings = StageSettings()
    decoder: StageSettings = StageSettings()
    text: TextSettings = TextSettings()
    styles: dict[str, StyleSettings] = Field(default={}, validate_default=True)
    """Presets by name, merged into `neutral`, `friendly` and `alert`."""
    voices: VoiceSettings = VoiceSettings()
    aliases: AliasSettings = AliasSettings()
    stream: StreamSettings = StreamSettings()
    packets: PacketSettings = PacketSettings()
    watermark: WatermarkSettings = WatermarkSettings()
    admission: AdmissionSettings = AdmissionSettings()
    breaker: BreakerSettings = BreakerSettings()
    failover: FailoverSettings = FailoverSettings()
    fallback: FallbackSettings = FallbackSettings()
    autoscaling: AutoscalingSettings = AutoscalingSettings()
    auth: AuthSettings = AuthSettings()
    tls: TlsSettings = TlsSettings()
    limits: LimitSettings = LimitSettings()
    telemetry: TelemetrySettings = TelemetrySettings()
    quality: QualitySettings = QualitySettings()
    rollout: RolloutSettings = RolloutSettings()

    def stage(self, model: ModelSettings, stage: Stage) -> StageSettings:
        """The cluster's settings for a stage, under the model's own."""
        own = getattr(model, stage).model_dump(exclude_unset=True)
        return StageSettings(**getattr(self, stage).model_dump() | own)

    @model_validator(mode="before")
    @classmethod
    def _over_the_profile(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return given | {
            name: defaults | own
            for name, defaults in _PROFILES.get(str(given.get("profile")), {}).items()
            if isinstance(own := given.get(name, {}), dict)
        }

    @field_validator("styles", mode="before")
    @classmethod
    def _over_the_presets(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return _STYLES | {
            name: _STYLES.get(name, {}) | style if isinstance(style, dict) else style
            for name, style in given.items()
        }

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.grpc_port == self.http_port:
            raise ValueError("grpc_port and http_port are the same")
        for model in self.models:
            for stage in STAGES:
                self.stage(model, stage)
        return self
