"""How replicas learn of each other: each writes its own entries to Ray's key-value store.

Asking the replicas through a Serve handle would let one frozen replica hide all the others.
"""

import asyncio
import json
import os
import secrets
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Literal, get_args

import ray
from ray import serve
from ray.experimental import internal_kv

from serve_app.replicas.placement import Replica

Topic = Literal["replica", "metrics", "rollouts"]
_NAMESPACE = b"firstword"
_SECRET_VARIABLE = "CHECKPOINT_SIGNING_SECRET"  # For Ray clusters that take over from each other.


class Directory:
    def __init__(self, stage: str, model: str = "", version: str = "") -> None:
        context = serve.get_replica_context()
        with warnings.catch_warnings(action="ignore"):  # Ray calls a deprecated method of its own.
            self._app, self._actor = context.app_name, ray.get_runtime_context().get_actor_name()
        # One thread keeps the writes in order, and is all that hangs while Ray's head is down.
        self._thread = ThreadPoolExecutor(1, "directory")
        self.node: str = ray.util.get_node_ip_address()
        own = (stage, context.replica_id.unique_id, model, self.node, os.getpid())
        self.own = Replica(*own, version=version, started_at=time.time())

    async def publish(self, topic: Topic, content: Any) -> None:
        await asyncio.wrap_future(self._thread.submit(self._publish, topic, content))

    async def read(self, topic: Topic) -> dict[str, Any]:
        """By replica id. Entries of the dead are removed."""
        return await asyncio.wrap_future(self._thread.submit(self._read, topic))

    async def shared_secret(self) -> bytes:
        """The first router's, which outlives it."""
        return await asyncio.wrap_future(self._thread.submit(self._shared_secret))

    async def was_whole(self, build_id: str, is_whole: bool) -> bool:
        """Whether any router of this build has ever said that it could serve every model."""
        return await asyncio.wrap_future(self._thread.submit(self._was_whole, build_id, is_whole))

    def _was_whole(self, build_id: str, is_whole: bool) -> bool:
        key = f"{self._app}/whole".encode()
        if is_whole:
            internal_kv._internal_kv_put(key, build_id.encode(), namespace=_NAMESPACE)
        return bool(internal_kv._internal_kv_get(key, namespace=_NAMESPACE) == build_id.encode())

    def _shared_secret(self) -> bytes:
        key = f"{self._app}/secret".encode()
        own = os.environ.get(_SECRET_VARIABLE, "").encode() or secrets.token_bytes()
        internal_kv._internal_kv_put(key, own, overwrite=False, namespace=_NAMESPACE)
        return bytes(internal_kv._internal_kv_get(key, namespace=_NAMESPACE))

    def _publish(self, topic: Topic, content: Any) -> None:
        key, entry = self._prefix(topic) + self._actor.encode(), json.dumps([self.own.id, content])
        internal_kv._internal_kv_put(key, entry.encode(), namespace=_NAMESPACE)

    def _read(self, topic: Topic) -> dict[str, Any]:
        # Keys first: a replica that starts between the two calls must not pass for dead.
        keys = internal_kv._internal_kv_list(self._prefix(topic), namespace=_NAMESPACE)
        actors = ray.util.list_named_actors(all_namespaces=True)
        alive = {actor["name"].encode() for actor in actors}
        entries = []
        for key in keys:
            if (actor := key.removeprefix(self._prefix(topic))) not in alive:
                for any_topic in get_args(Topic):
                    internal_kv._internal_kv_del(
                        self._prefix(any_topic) + actor, namespace=_NAMESPACE
                    )
            elif entry := internal_kv._internal_kv_get(key, namespace=_NAMESPACE):
                entries.append(json.loads(entry))
        return dict(entries)

    def _prefix(self, topic: Topic) -> bytes:
        return f"{self._app}/{topic}/".encode()
