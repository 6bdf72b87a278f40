"""How routers find replicas: each writes its own entry to Ray's key-value store.

Asking the replicas through a Serve handle would let one frozen replica hide all the others.
These calls block, so run them off the event loop.
"""

import json
import os
from dataclasses import asdict

import ray
from ray import serve
from ray.experimental import internal_kv

from serve_app.router.placement import Replica

_NAMESPACE = b"firstword"


class Directory:
    def __init__(self, stage: str, model: str = "") -> None:
        context = serve.get_replica_context()
        self._prefix = f"{context.app_name}/".encode()
        self._key = self._prefix + ray.get_runtime_context().get_actor_name().encode()
        self.node: str = ray.util.get_node_ip_address()
        self.own = Replica(stage, context.replica_id.unique_id, model, self.node, os.getpid())

    def publish(self, replica: Replica) -> None:
        entry = json.dumps(asdict(replica)).encode()
        internal_kv._internal_kv_put(self._key, entry, namespace=_NAMESPACE)

    def read(self) -> list[Replica]:
        """The live replicas. Entries of the dead are removed."""
        # Keys first: a replica that starts between the two calls must not pass for dead.
        keys = internal_kv._internal_kv_list(self._prefix, namespace=_NAMESPACE)
        actors = ray.util.list_named_actors(all_namespaces=True)
        alive = {self._prefix + actor["name"].encode() for actor in actors}
        replicas = []
        for key in keys:
            if key not in alive:
                internal_kv._internal_kv_del(key, namespace=_NAMESPACE)
            elif entry := internal_kv._internal_kv_get(key, namespace=_NAMESPACE):
                replicas.append(Replica(**json.loads(entry)))
        return replicas
