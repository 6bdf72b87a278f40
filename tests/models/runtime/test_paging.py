from dataclasses import dataclass

from hypothesis import given
from hypothesis import strategies as st

from serve_app.models.base import Standing
from serve_app.models.runtime.backbones.paging import Pager

BLOCK = 16


@dataclass(eq=False)
class Stream:
    num_prompt_positions: int
    in_hand_s: float = 0
    is_paused: bool = False
    num_positions: int = 0
    num_drops: int = 0
    num_step_positions: int = 1


class Cache:
    def __init__(self, num_blocks):
        self.pager = Pager(num_blocks, BLOCK, self.drop)

    def drop(self, stream):
        self.pager.release(stream)
        stream.num_positions, stream.num_drops = 0, stream.num_drops + 1

    def step(self, *ready):
        chosen = self.pager.choose(ready, 100, lambda s: Standing(s.in_hand_s, s.is_paused))
        for stream in chosen:
            stream.num_positions = stream.num_prompt_positions
            stream.num_prompt_positions += stream.num_step_positions
        return chosen

    def holding(self, *in_hand_s):
        """Streams that each fill one block."""
        streams = [Stream(BLOCK, seconds) for seconds in in_hand_s]
        assert self.step(*streams) == streams
        return streams


def drops(streams):
    return [stream.num_drops for stream in streams]


def test_the_stream_with_the_most_audio_in_hand_gives_way():
    cache = Cache(3)
    streams = cache.holding(0.2, 3, 2)
    assert cache.step(streams[0]) == streams[:1]
    assert drops(streams) == [0, 1, 0]


def test_a_paused_stream_whose_listener_is_silent_gives_way_first():
    cache = Cache(2)
    streams = _, paused = cache.holding(3, -5)
    paused.is_paused, new = True, Stream(10)
    assert cache.step(new) == [new]
    assert drops(streams) == [0, 1]


def test_a_new_stream_takes_from_the_paused_but_not_from_one_about_to_run_dry():
    cache = Cache(3)
    speaking, paused = Stream(5, 0.3), Stream(20, 0.3)
    cache.step(speaking, paused)
    new = Stream(10)
    assert cache.step(new, speaking) == [speaking]
    paused.is_paused = True
    assert cache.step(new, speaking) == [new, speaking]
    assert drops([speaking, paused]) == [0, 1]


def test_nobody_is_dropped_in_vain():
    cache = Cache(3)
    near, far = Stream(20, 0.3), Stream(5, 4)
    cache.step(near, far)
    assert cache.step(Stream(2 * BLOCK), near) == [near]
    assert not far.num_drops


def test_room_is_counted_in_typical_streams_and_shrinks_as_they_outgrow_that():
    cache = Cache(500 * 19)
    assert cache.pager.num_fitting == 500
    short, long = Stream(10), Stream(3 * 19 * BLOCK)
    cache.step(short)
    assert cache.pager.num_fitting == 500
    cache.step(long)
    assert cache.pager.num_fitting == 498
    cache.drop(long)
    assert cache.pager.num_fitting == 500


@given(st.lists(st.tuples(st.integers(1, 60), st.booleans()), min_size=1, max_size=12))
def test_under_any_pressure_the_cache_is_never_overfull_and_all_who_speak_finish(kinds):
    """A step takes 10 ms and makes 80. Those that pause never go on."""
    cache, num_blocks = Cache(8), 8
    streams = {Stream(prompt): prompt + (3 if pauses else 60) for prompt, pauses in kinds}
    pausing = {stream for stream, (_, pauses) in zip(streams, kinds, strict=True) if pauses}
    while ready := sorted((s for s in streams if not s.is_paused), key=lambda s: s.in_hand_s):
        chosen = cache.step(*ready)
        assert chosen
        assert sum(-(-s.num_positions // BLOCK) for s in streams) <= num_blocks
        for stream in list(streams):
            stream.in_hand_s += 0.08 * (stream in chosen) - 0.01
            if stream.num_positions == streams[stream]:
                stream.is_paused = True
                if stream not in pausing:
                    assert stream.num_drops < 20  # Replays do not take the place of frames.
                    cache.pager.release(stream)
                    del streams[stream]
    assert streams.keys() == pausing
