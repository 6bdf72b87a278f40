import asyncio
import contextlib
import time

import grpc

from serve_app.config import Settings
from serve_app.replicas import link
from serve_app.replicas.breaker import Breaker
from serve_app.replicas.placement import Replica
from serve_app.timers import Changes


async def test_it_closes_though_grpc_turns_the_cancel_into_a_failed_call(monkeypatch):
    """A router waits for that, and finds no new replica meanwhile."""
    dials = asyncio.Queue()

    class Refused:
        async def __aiter__(self):
            dials.put_nowait(None)
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.Future()
            raise grpc.RpcError
            yield

    monkeypatch.setattr(link, "dial", lambda replica: contextlib.nullcontext(Refused()))
    settings, replica = Settings(), Replica("lm", "a", "m", "", 0)
    breaker = Breaker(settings.breaker, time.monotonic)
    dialling = link.Link(replica, breaker, settings.failover, Changes())
    await dials.get()
    closed, redialled = map(asyncio.create_task, (dialling.close(), dials.get()))
    done, _ = await asyncio.wait([closed, redialled], return_when=asyncio.FIRST_COMPLETED)
    redialled.cancel()
    assert done == {closed}
