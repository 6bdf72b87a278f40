"""The blocking client."""

import os
import threading
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Self, Unpack

import grpc

from firstword.errors import FirstwordError
from firstword.options import Options, to_message
from firstword.retry import Backoff
from firstword.speech import Dial, Speech
from firstword.v1 import speech_pb2 as pb
from firstword.v1 import speech_pb2_grpc

DEFAULT_ADDRESS = "127.0.0.1:50051"
DEFAULT_MAX_RETRIES = 5
DEFAULT_RESUME_S = 15.0


class Client:
    """A connection to a cluster, for any number of utterances at once."""

    def __init__(
        self,
        address: str = DEFAULT_ADDRESS,
        *,
        api_key: str | None = None,
        tls: bool = False,
        ca_file: str | os.PathLike[str] | None = None,
        tls_server_name: str | None = None,
        max_retries: int = DEFAULT_MAX_RETRIES,
        resume_s: float = DEFAULT_RESUME_S,
    ) -> None:
        """`ca_file` turns TLS on, and is trusted in place of the usual roots.

        An utterance whose router is lost looks for another for `resume_s`.
        """
        api_key = (api_key or "").strip()
        if not (api_key.isascii() and api_key.isprintable()):
            raise ValueError("api_key holds characters that no key has")
        self._metadata = (("authorization", f"Bearer {api_key}"),) if api_key else ()
        self._max_retries, self._resume_s = max_retries, resume_s
        # A connection of its own, or all the clients of a process would use the same router.
        options: list[tuple[str, int | str]] = [("grpc.use_local_subchannel_pool", 1)]
        # gRPC's own first wait, a second, is longer than a listener's buffer.
        options += [
            ("grpc.initial_reconnect_backoff_ms", 100),
            ("grpc.max_reconnect_backoff_ms", 2000),
        ]
        options += [("grpc.enable_http_proxy", 0)] if _is_loopback(address) else []
        if tls_server_name:
            options.append(("grpc.ssl_target_name_override", tls_server_name))
        if tls or ca_file or tls_server_name:
            roots = Path(ca_file).read_bytes() if ca_file else None
            credentials = grpc.ssl_channel_credentials(roots)
            self._channel = grpc.secure_channel(address, credentials, options)
        else:
            self._channel = grpc.insecure_channel(address, options)
        self._stub = speech_pb2_grpc.SpeechServiceStub(self._channel)

    def speak(
        self,
        text: str | Iterable[str],
        *,
        timeout_s: float | None = None,
        traceparent: str | None = None,
        **options: Unpack[Options],
    ) -> Speech:
        """Speaks a whole text, or pieces of one as an iterable yields them on another thread."""
        if isinstance(text, str):
            request = pb.SynthesizeRequest(options=to_message(options), text=text)
            return Speech(
                lambda _, left_s: self._stub.Synthesize(
                    request, left_s, self._headers(traceparent)
                ),
                Backoff(self._max_retries, timeout_s),
                start=None,
                resume_s=self._resume_s,
                whole=(text, self._dial_stream(traceparent)),
                has_timings=request.options.word_timings,
            )
        arrival = "whole" if isinstance(text, Collection) else "live"
        options["text_arrival"] = options.get("text_arrival") or arrival
        speech = self.stream(timeout_s=timeout_s, traceparent=traceparent, **options)
        threading.Thread(target=speech._send_all, args=(text,), daemon=True).start()
        return speech

    def stream(
        self,
        *,
        timeout_s: float | None = None,
        traceparent: str | None = None,
        **options: Unpack[Options],
    ) -> Speech:
        """Opens an utterance whose text you `send`. Only you can know its `text_arrival`."""
        return Speech(
            self._dial_stream(traceparent),
            Backoff(self._max_retries, timeout_s),
            start=to_message(options),
            resume_s=self._resume_s,
            has_timings=bool(options.get("word_timings")),
        )

    def voices(self, *, timeout_s: float | None = 10) -> list[pb.Voice]:
        try:
            return list(
                self._stub.ListVoices(pb.ListVoicesRequest(), timeout_s, self._metadata).voices
            )
        except grpc.RpcError as error:
            raise FirstwordError.from_rpc(error) from None

    def close(self) -> None:
        self._channel.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exc_info: object) -> None:
        self.close()

    def _dial_stream(self, traceparent: str | None) -> Dial:
        headers = self._headers(traceparent)
        return lambda requests, left_s: self._stub.Stream(requests, left_s, headers)

    def _headers(self, traceparent: str | None) -> tuple[tuple[str, str], ...]:
        return (*self._metadata, ("traceparent", traceparent)) if traceparent else self._metadata


def _is_loopback(address: str) -> bool:
    return address.startswith(("127.", "localhost:", "[::1]"))
