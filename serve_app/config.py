"""Typed settings. docs/configuration.md explains each."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

DEFAULT_MODEL = "en_US-ljspeech-medium"
DEFAULT_MAX_RTF = 0.8
Stage = Literal["lm", "decoder"]
STAGES: tuple[Stage, ...] = ("lm", "decoder")
# Absolute, because the replicas that read it may start in another folder.
File = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class RouterSettings(Section):
    replicas: int = Field(default=1, ge=1)
    ray_resource: str | None = Field(default=None, min_length=1)


class StageSettings(Section):
    min_replicas: int = Field(default=1, ge=1)
    max_replicas: int | None = Field(default=None, ge=1)
    cpus: float | None = Field(default=None, gt=0)
    gpu_share: float | None = Field(default=None, ge=0, le=1)
    max_streams: int | None = Field(default=None, ge=1, le=4096)
    dtype: Literal["auto", "float32", "bfloat16"] = "auto"
    ray_resource: str | None = Field(default=None, min_length=1)

    @property
    def most_replicas(self) -> int:
        return self.max_replicas or self.min_replicas

    @model_validator(mode="after")
    def _check_range(self) -> Self:
        if self.max_replicas is not None and self.max_replicas < self.min_replicas:
            raise ValueError("max_replicas is below min_replicas")
        return self


class TextSettings(Section):
    idle_ms: float = Field(default=500, gt=0)
    segment_s: float = Field(default=30, ge=1, le=30)
    max_chars: int = Field(default=100_000, ge=1, le=1_000_000)


class StreamSettings(Section):
    window_s: float = Field(default=4, ge=1)
    timeout_s: float = Field(default=120, gt=0)
    max_head_start_ms: float = Field(default=1000, ge=0, le=1000)
    drain_s: float = Field(default=60, ge=0)


class AdmissionSettings(Section):
    max_rtf: float | None = Field(default=DEFAULT_MAX_RTF, gt=0)
    hysteresis: float = Field(default=0.1, ge=0, lt=1)
    headroom_replicas: int = Field(default=0, ge=0)
    batch_share: float = Field(default=0.75, gt=0, le=1)
    max_loop_lag_ms: float = Field(default=200, gt=0)


class BreakerSettings(Section):
    error_rate: float = Field(default=0.01, gt=0, le=1)
    window_s: float = Field(default=30, gt=0)
    min_requests: int = Field(default=10, ge=1)
    min_errors: int = Field(default=3, ge=1)
    failure_run: int = Field(default=5, ge=1)
    outage_rate: float = Field(default=0.5, gt=0, le=1)
    outage_s: float = Field(default=2, ge=0)
    open_s: float = Field(default=5, gt=0)
    probes: int = Field(default=10, ge=1)
    degrade_rate: float = Field(default=0.001, gt=0, le=1)
    degrade_min_errors: int = Field(default=2, ge=1)
    safe_step_ms: float = Field(default=640, gt=0, le=1000)


class FailoverSettings(Section):
    ping_timeout_ms: float = Field(default=1000, ge=400)
    stall_s: float = Field(default=4.5, gt=0)
    wait_s: float = Field(default=30, ge=0)
    max_per_utterance: int = Field(default=10, ge=0)
    max_strikes: int = Field(default=2, ge=1)


class FallbackSettings(Section):
    model: str | None = None
    phrases: File | None = None


class AutoscalingSettings(Section):
    target_load: float = Field(default=0.7, gt=0, le=1)
    up_delay_s: float = Field(default=1, ge=0)
    down_delay_s: float = Field(default=30, ge=0)
    surge_percent: int = Field(default=100, ge=0, le=100)


class AuthSettings(Section):
    keys_file: File | None = None


class TlsSettings(Section):
    cert_file: File | None = None
    key_file: File | None = None

    @model_validator(mode="after")
    def _check_pair(self) -> Self:
        if (self.cert_file is None) != (self.key_file is None):
            raise ValueError("cert_file and key_file go together")
        return self


class LimitSettings(Section):
    max_connections: int = Field(default=1000, ge=1, lt=2**31)
    # Above any text.max_chars, so that the clearer error wins.
    max_message_bytes: int = Field(default=16 * 2**20, ge=1024, lt=2**31)
    handshake_s: float = Field(default=30, gt=0, le=3600)
    idle_connection_s: float = Field(default=900, ge=1, le=86_400)


class ModelSettings(Section):
    source: str = Field(min_length=1)
    name: str | None = Field(default=None, min_length=1)
    lm: StageSettings = StageSettings()
    decoder: StageSettings = StageSettings()

    @model_validator(mode="before")
    @classmethod
    def _from_source(cls, value: Any) -> Any:
        return {"source": value} if isinstance(value, str) else value


class Settings(Section):
    host: str = "127.0.0.1"
    grpc_port: int = Field(default=50051, ge=1, le=65535)
    http_port: int = Field(default=8000, ge=1, le=65535)
    models: list[ModelSettings] = Field(default=[ModelSettings(source=DEFAULT_MODEL)], min_length=1)
    router: RouterSettings = RouterSettings()
    lm: StageSettings = StageSettings()
    decoder: StageSettings = StageSettings()
    text: TextSettings = TextSettings()
    stream: StreamSettings = StreamSettings()
    admission: AdmissionSettings = AdmissionSettings()
    breaker: BreakerSettings = BreakerSettings()
    failover: FailoverSettings = FailoverSettings()
    fallback: FallbackSettings = FallbackSettings()
    autoscaling: AutoscalingSettings = AutoscalingSettings()
    auth: AuthSettings = AuthSettings()
    tls: TlsSettings = TlsSettings()
    limits: LimitSettings = LimitSettings()

    def stage(self, model: ModelSettings, stage: Stage) -> StageSettings:
        """The cluster's settings for a stage, under the model's own."""
        own = getattr(model, stage).model_dump(exclude_unset=True)
        return StageSettings(**getattr(self, stage).model_dump() | own)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.grpc_port == self.http_port:
            raise ValueError("grpc_port and http_port are the same")
        for model in self.models:
            for stage in STAGES:
                self.stage(model, stage)
        return self
