"""Every metric. docs/metrics.md is generated from this file."""

from dataclasses import dataclass
from typing import Literal, get_args

PREFIX = "firstword_"
_SECONDS = (
    0.005,
    0.01,
    0.02,
    0.035,
    0.05,
    0.075,
    0.1,
    0.15,
    0.2,
    0.3,
    0.45,
    0.7,
    1,
    1.5,
    2.5,
    5,
    10,
)
_SHARES = (0, 0.001, 0.01, 0.1, 0.2, 0.4, 0.6, 0.8, 1)
_MODEL = ("model", "version")
_DEPLOYMENT = (*_MODEL, "for_stage")


@dataclass(frozen=True)
class Metric:
    kind: Literal["counter", "gauge", "histogram"]
    help: str
    labels: tuple[str, ...] = ()  # Besides those of the replica.
    buckets: tuple[float, ...] = ()


CATALOG = {
    "utterances": Metric("counter", "Admitted utterances that have ended", (*_MODEL, "outcome")),
    "audio_seconds": Metric("counter", "Audio sent to clients", _MODEL),
    "first_packet_seconds": Metric(
        "histogram", "From enough text to speak until the first packet", _MODEL, _SECONDS
    ),
    "packet_seconds": Metric(
        "histogram", "The wait for each later packet, while there was text", _MODEL, _SECONDS
    ),
    "underruns": Metric(
        "counter", "Packets that came after the player ran out, by the cluster's fault", _MODEL
    ),
    "underrun_causes": Metric(
        "counter", "The same by cause, and also those that the client caused", (*_MODEL, "cause")
    ),
    "refusals": Metric(
        "counter", "Calls that were not admitted, or whose text found no room", ("cause",)
    ),
    "errors": Metric(
        "counter", "Utterances that failed through the server's fault", (*_MODEL, "status")
    ),
    "timeouts": Metric("counter", "Clients and replicas that stayed silent too long", ("kind",)),
    "failovers": Metric("counter", "Streams moved to another replica", (*_MODEL, "from_stage")),
    "fallbacks": Metric("counter", "Calls answered by the fallback model or the phrase pack"),
    "key_characters": Metric("counter", "Text of a key's utterances that have ended", ("key",)),
    "key_audio_seconds": Metric("counter", "Audio of a key's utterances that have ended", ("key",)),
    "key_refusals": Metric("counter", "A key's calls that were refused, for any cause", ("key",)),
    "listener_room": Metric("gauge", "How many more listeners would be admitted", ("model",)),
    "replicas": Metric(
        "gauge", "Warm replicas that the oldest router can use; for routers, all", _DEPLOYMENT
    ),
    "min_replicas": Metric("gauge", "The replicas that should always run", _DEPLOYMENT),
    "max_replicas": Metric("gauge", "The most replicas that autoscaling may start", _DEPLOYMENT),
    "breaker_state": Metric(
        "gauge",
        "0 closed, 1 half open, 2 open. The target is a replica's id, or `model`",
        (*_MODEL, "target"),
    ),
    "degraded": Metric("gauge", "1 while a model is degraded", _MODEL),
    "ready": Metric("gauge", "1 while the router is ready"),
    "connections": Metric("gauge", "Open connections to a public port", ("port",)),
    "loop_lag_seconds": Metric("gauge", "How late the router's event loop runs"),
    "watermark_load": Metric("gauge", "The part of a router's core that marking audio takes"),
    "first_packet_target_seconds": Metric("gauge", "The setting telemetry.first_packet_target_ms"),
    "streams": Metric("gauge", "A router's open utterances, or a stage's open segments"),
    "rtf": Metric("gauge", "A stage replica's predicted real-time factor"),
    "pressure": Metric("gauge", "A replica's listeners over capacity, for autoscaling"),
    "pressure_target": Metric(
        "gauge", "The mean pressure above which a stage needs another replica", _DEPLOYMENT
    ),
    "queue_depth": Metric("gauge", "Streams waiting their turn at a replica"),
    "batch_size": Metric("histogram", "Streams in a step", (), (1, 2, 4, 8, 16, 32, 64, 128, 256)),
    "step_seconds": Metric("histogram", "The time that a step takes", (), _SECONDS),
    "voice_prompts": Metric(
        "counter", "Look-ups of a cloned voice's prompt: `device`, `host` or `miss`", ("found",)
    ),
    "device_use_ratio": Metric(
        "gauge", "For `gpu` the whole card's use; for `cpu` the cores that it uses", ("device",)
    ),
    "device_memory_bytes": Metric(
        "gauge", "For `gpu` the whole card's used memory; for `cpu` its own", ("device",)
    ),
    "rollout_share": Metric("gauge", "The share of a model's traffic that a version gets", _MODEL),
    "rolled_back": Metric("gauge", "1 for a canary that has been rolled back", _MODEL),
    "shadows": Metric("counter", "Shadow utterances that have ended", (*_MODEL, "outcome")),
    "quality_mos": Metric(
        "histogram", "Estimated opinion score, 1 to 5", _MODEL, (1.5, 2, 2.5, 2.75, 3, 3.25, 3.5, 4)
    ),
    "quality_attenuation_db": Metric(
        "histogram",
        "Loudness: how far speech is below full scale",
        _MODEL,
        (6, 12, 18, 24, 30, 36, 45),
    ),
    "quality_clipping_ratio": Metric(
        "histogram", "The share of samples at full scale", _MODEL, _SHARES
    ),
    "quality_silence_ratio": Metric("histogram", "A clip's silent share", _MODEL, _SHARES),
    "quality_length_ratio": Metric(
        "histogram",
        "A clip's length over what its text suggests",
        _MODEL,
        (0.4, 0.6, 0.8, 1, 1.25, 1.6, 2.5),
    ),
}

REFUSAL_CAUSES = (
    "rtf",
    "max_streams",
    "queue",
    "router_lag",
    "watermark",
    "key_streams",
    "key_rate",
    "degraded",
    "breaker",
    "no_replica",
    "draining",
    "unauthenticated",
    "bad_request",
)
UnderrunCause = Literal["text", "lm", "decoder", "router", "reader"]
UNDERRUN_CAUSES = get_args(UnderrunCause)
OTHER_KEYS = "(other)"
TIMEOUT_KINDS = ("client", "ping", "stall")
OUTCOMES = ("completed", "truncated", "cancelled", "rejected", "failed")
