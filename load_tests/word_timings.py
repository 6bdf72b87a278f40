"""Piper's word timings against a forced alignment, and what chunking does to a word's length."""

import asyncio
from dataclasses import replace

import numpy as np

from serve_app.models.base import TextMode
from serve_app.text.chunks import ChunkPolicy
from serve_app.verify.sentences import SENTENCES
from tests.support.alignment import align
from tests.support.hearing import hear
from tests.support.rig import Rig, piper_cluster


def use_card(rig: Rig, **changes: object) -> None:
    router = rig.router
    router.releases = type(router.releases)(rig.settings, [replace(rig.cards[0], **changes)], {})


async def errors_ms(rig: Rig, texts: tuple[str, ...], **options: object) -> np.ndarray:
    """For each word, how much later than the alignment it starts and ends."""
    errors = []
    for seed, text in enumerate(texts):
        heard = await hear(rig, text, word_timings=True, seed=seed, **options)
        aligned = align(heard.samples, heard.rate, [word.spoken for word in heard.words])
        errors.append(heard.spans - aligned)
    return np.concatenate(errors)


async def length_changes(rig: Rig, texts: tuple[str, ...], **policy: object) -> np.ndarray:
    """Each word's time to the next, cut as usual, over that in a sentence encoded whole."""
    lengths = []
    for chunking in (
        replace(rig.cards[0].text_mode.chunking, **policy),
        ChunkPolicy(sizes=(1000,)),
    ):
        use_card(rig, text_mode=TextMode(chunking=chunking))
        heard = [await hear(rig, text, word_timings=True, temperature=0) for text in texts]
        lengths.append(np.array([np.diff(one.spans[:9, 0]) for one in heard if len(one.words) > 8]))
    use_card(rig)
    return lengths[0] / lengths[1] - 1


async def main() -> None:
    texts = SENTENCES[:20]
    async with piper_cluster() as rig:
        for name, has_marks in (("From durations", True), ("Estimated", False)):
            use_card(rig, marks_words=has_marks)
            errors = await errors_ms(rig, texts)
            start, end = np.median(np.abs(errors), axis=0)
            print(f"{name}: median error of {len(errors)} starts {start:.0f} ms, ends {end:.0f} ms")
        for name, policy in (("As served", {}), ("With no look-ahead", {"lookahead": 0})):
            changes = 100 * np.median(np.abs(await length_changes(rig, texts, **policy)), axis=0)
            print(f"{name}: median change in the length of words 1 to 8, in %: {changes.round()}")


if __name__ == "__main__":
    asyncio.run(main())
