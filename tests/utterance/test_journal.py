import asyncio

import pytest

from firstword.v1 import speech_pb2 as pb
from firstword.v1.journal_pb2 import Cut
from serve_app.utterance.journal import Journal
from tests.support.fakes import CARD, HOP, until
from tests.support.rig import echo_cluster


async def test_it_holds_the_seed_and_each_cut_and_outlives_serialising():
    async with echo_cluster(text={"idle_ms": 10}) as rig:
        utterance = await rig.router.open(pb.Options(speed=1.5))
        utterance.push_text("One")
        utterance.flush()
        utterance.flush()
        utterance.push_text("Three")
        reading = asyncio.create_task(anext(e async for e in utterance.events() if e.done.reason))
        await until(lambda: len(utterance.journal.segment_samples) == 2)
        utterance.finalize()
        await reading
    journal = Journal.from_bytes(data := utterance.journal.to_bytes(), [CARD])
    assert [(cut.at, cut.reason, cut.count) for cut in journal.cuts] == [
        (3, Cut.REASON_FLUSH, 2),
        (8, Cut.REASON_IDLE, 1),
        (8, Cut.REASON_FINALIZE, 1),
    ]
    assert journal.segment_samples == [3 * HOP, 5 * HOP]
    assert (journal.options.seed, journal.options.speed) == (utterance.request.spec.seed, 1.5)
    assert journal.to_bytes() == data
    with pytest.raises(LookupError):
        Journal.from_bytes(data, [])
