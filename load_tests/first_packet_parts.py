"""Whether the parts of Done.first_packet add up to the client's time, and what tracing costs."""

import statistics
import time

from firstword import Client
from serve_app.api.ports import free_ports
from serve_app.verify.sentences import SENTENCES
from tests.support.cluster import Cluster


def measure(cluster: Cluster, is_streamed: bool) -> list[tuple[float, float]]:
    """Milliseconds at the client, and in the parts."""
    pairs = []
    with Client(cluster.address) as client:
        client.voices()
        for seed, text in enumerate(SENTENCES):
            started = time.perf_counter()
            speech = client.speak([text] if is_streamed else text, seed=seed)
            next(iter(speech))
            client_ms = 1000 * (time.perf_counter() - started)
            speech.read()
            assert speech.done
            pairs.append((client_ms, sum(ms for _, ms in speech.done.first_packet.ListFields())))
    return pairs


def main() -> None:
    nobody = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{free_ports(1)[0]}"}
    for name, env in (("No export", {}), ("Export to a collector that is down", nobody)):
        with Cluster(env=env) as cluster:
            pairs = measure(cluster, is_streamed=False) + measure(cluster, is_streamed=True)
        num_close = sum(abs(whole - parts) <= max(5, 0.1 * whole) for whole, parts in pairs)
        whole_ms, parts_ms = map(statistics.median, zip(*pairs, strict=True))
        print(f"{name}: median {whole_ms:.1f} ms at the client, {parts_ms:.1f} ms in the parts")
        print(f"  {num_close} of {len(pairs)} within 10% or 5 ms")


if __name__ == "__main__":
    main()
