"""The gRPC port: its limits and TLS, and the health and reflection services."""

import asyncio

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from serve_app.api.grpc.door import SERVICE_NAME, SpeechService
from serve_app.api.tls import watch_certificate
from serve_app.routing.router import Router
from serve_app.stages.wire import join_address

_NEVER_MS = 2**31 - 1
_MIN_PING_INTERVAL_MS = 250


class GrpcServer:
    def __init__(self, router: Router) -> None:
        self._router = router
        self._health = health.aio.HealthServicer()
        self._is_serving: bool | None = None
        self._renewing: asyncio.Task[None] | None = None
        limits = router.settings.limits
        age_ms = round(1000 * limits.connection_age_s) if limits.connection_age_s else _NEVER_MS
        self._server = grpc.aio.server(
            options=[
                # Routers on one machine share the port, as do the old and the new in a redeploy.
                ("grpc.so_reuseport", 1),
                ("grpc.max_receive_message_length", limits.max_message_bytes),
                ("grpc.max_allowed_incoming_connections", limits.max_connections),
                ("grpc.server_handshake_timeout_ms", round(1000 * limits.handshake_s)),
                ("grpc.max_connection_idle_ms", round(1000 * limits.idle_connection_s)),
                ("grpc.max_connection_age_ms", age_ms),  # Its open calls may take any time.
                # Finds a client that vanished without closing its connection.
                ("grpc.keepalive_time_ms", 30_000),
                # By default, a client that pings more than once in five minutes is cut off.
                ("grpc.http2.min_ping_interval_without_data_ms", _MIN_PING_INTERVAL_MS),
                ("grpc.keepalive_permit_without_calls", 1),
            ]
        )

    async def start(self, host: str, port: int) -> None:
        self._server.add_generic_rpc_handlers([SpeechService(self._router).handler()])
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        names = (SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME)
        reflection.enable_server_reflection(names, self._server)
        await self.refresh_health()
        if certificate := watch_certificate(self._router.settings.tls):
            self._renewing = asyncio.create_task(certificate.follow())
            credentials = grpc.dynamic_ssl_server_credentials(
                certificate.value.for_grpc, lambda: certificate.value.for_grpc
            )
            self._server.add_secure_port(join_address(host, port), credentials)
        else:
            self._server.add_insecure_port(join_address(host, port))
        await self._server.start()

    async def follow_health(self) -> None:
        router = self._router
        while True:
            await router.pool.changes.until(lambda: router.is_ready != self._is_serving)
            await self.refresh_health()

    async def refresh_health(self) -> None:
        if self._is_serving == self._router.is_ready:
            return
        self._is_serving = self._router.is_ready
        response = health_pb2.HealthCheckResponse
        for name in ("", SERVICE_NAME):
            await self._health.set(
                name, response.SERVING if self._is_serving else response.NOT_SERVING
            )

    async def stop(self, grace_s: float) -> None:
        """Sends clients elsewhere for new calls, and lets open utterances finish."""
        if self._renewing:
            self._renewing.cancel()
        await self.refresh_health()
        await self._server.stop(grace_s)
