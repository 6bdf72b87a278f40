"""Text wait against packet size: latency, word error rate and cost. The profiles come from this.

The router and Piper's stages run in this process, so the cost includes the client's.
"""

import asyncio
import statistics
import time

from serve_app.bench.runner import run
from serve_app.bench.workload import Workload
from serve_app.verify.scoring import word_error_rate
from serve_app.verify.sentences import SENTENCES
from tests.support.alignment import transcribe
from tests.support.hearing import hear
from tests.support.rig import Rig, piper_cluster

FIRST_CHUNK_WORDS = (1, 3, 8)
PACKETS_MS = ((80, 320), (120, 500), (640, 2000))  # The first, and the largest.
_SLOW_LLM = Workload(rate=2, duration_s=6, tokens_per_s=20, stall_share=0)


async def error_rate(rig: Rig) -> float:
    """Packet size does not change the samples, so this is measured once for each wait."""
    clips = [await hear(rig, text, seed=seed) for seed, text in enumerate(SENTENCES)]
    return word_error_rate(SENTENCES, [transcribe(clip.samples, clip.rate) for clip in clips])


async def whole_text(rig: Rig) -> tuple[float, float]:
    """The median first packet, and CPU per second of audio, both in milliseconds."""
    started = time.process_time()
    clips = [await hear(rig, text, seed=seed) for seed, text in enumerate(SENTENCES[:16])]
    cost = (time.process_time() - started) / sum(clip.seconds for clip in clips)
    parts = (clip.events[-1].done.first_packet.ListFields() for clip in clips)
    return statistics.median(sum(ms for _, ms in own) for own in parts), 1000 * cost


async def main() -> None:
    print("Words, packets: first packet of whole text; at 20 tokens a second; cost; word errors")
    for words in FIRST_CHUNK_WORDS:
        rate = None
        for first_ms, max_ms in PACKETS_MS:
            packets = {"first_ms": first_ms, "max_ms": max_ms}
            async with piper_cluster(text={"first_chunk_words": words}, packets=packets) as rig:
                whole_ms, cost_ms = await whole_text(rig)
                slow = (await run(f"grpc://{rig.address}", _SLOW_LLM)).summary()
                rate = await error_rate(rig) if rate is None else rate
            print(
                f"| {words} | {first_ms} to {max_ms} ms | {whole_ms:.0f} ms "
                f"| {slow['first_audio_ms']['p50']:.0f} ms | {slow['gaps']} in {slow['heard']} "
                f"| {cost_ms:.0f} ms | {rate:.1%} |",
                flush=True,
            )


if __name__ == "__main__":
    asyncio.run(main())
