"""Piper's LM stage: text encoder, durations and flow, from chunks to latent frames."""

import sys
from collections import deque
from collections.abc import Mapping
from multiprocessing.connection import wait
from pathlib import Path

import numpy as np

from serve_app.errors import RequestError, SetupError
from serve_app.models.base import Engine, EngineOptions, Input, Mark, Output, StreamSpec
from serve_app.models.piper.espeak.pool import Reading
from serve_app.models.piper.graph import VoiceGraph
from serve_app.models.piper.net import Floats
from serve_app.models.piper.parts import Run, load_acoustic
from serve_app.models.piper.phonemes import Phonemizer, Phrase, Sentence
from serve_app.models.piper.voice import MAX_STREAMS, config_path, speaker_ids
from serve_app.text.chunks import Chunk

_PATIENCE_S = 0.01  # How long a step waits for espeak, before it leaves the stream for later.
_IDLE_WAIT_S = 0.002


class AcousticStream:
    def __init__(self, spec: StreamSpec, sentence: Sentence, priors: Run) -> None:
        self.spec = spec
        self.sentence = sentence
        self.priors = priors
        self.chunks: deque[Chunk] = deque()
        self.phrases: deque[Phrase] = deque()  # Of the chunk last read.
        self.num_phrases_done = self.num_words_done = self.num_frames_encoded = 0
        self.marks: list[Mark] = []
        self.num_to_skip = spec.num_done_frames
        self.is_sentence_whole = False
        self.has_ended = False

    def push(self, item: Input) -> None:
        self.chunks.extend(item.chunks)
        self.has_ended |= item.end

    @property
    def has_text(self) -> bool:
        return bool(self.chunks or self.phrases)

    @property
    def has_work(self) -> bool:
        return self.has_text or self.priors.num_waiting > 0

    @property
    def is_ready(self) -> bool:
        return self.has_work or self.has_ended


class AcousticEngine(Engine[AcousticStream]):
    # A step advances one stream: on a CPU a batch is no faster, and the most urgent would wait.
    # This grows by the streams that wait for espeak, so that one other is offered with them.
    max_batch = 1

    def __init__(self, path: Path, options: EngineOptions) -> None:
        self._phonemizer = Phonemizer(config_path(path))
        trial = Reading(self._phonemizer.pool, [])  # espeak starts while the weights load.
        self.runs_on, (self.encoder, self.chain) = load_acoustic(VoiceGraph(path), options.threads)
        try:
            trial.result()
        except RequestError as error:
            raise SetupError(f"voice {path.stem}: {error.message}") from None
        self._late: dict[AcousticStream, Reading] = {}
        self._speakers = speaker_ids(path)
        self.max_streams = options.max_streams or MAX_STREAMS

    def open(self, spec: StreamSpec) -> AcousticStream:
        return AcousticStream(spec, *self._new_sentence(spec))

    def step(
        self, batch: Mapping[AcousticStream, int]
    ) -> dict[AcousticStream, Output | RequestError]:
        results: dict[AcousticStream, Output | RequestError] = {}
        for stream, most in batch.items():
            try:
                if output := self._advance(stream, most):
                    results[stream] = output
                    break
            except RequestError as error:
                results[stream] = error
                self.close(stream)
        if not results:
            wait([self._late[stream].fileno() for stream in batch], _IDLE_WAIT_S)
        self.max_batch = 1 + len(self._late)
        return results

    def close(self, stream: AcousticStream) -> None:
        if reading := self._late.pop(stream, None):
            reading.cancel()

    def _new_sentence(self, spec: StreamSpec) -> tuple[Sentence, Run]:
        return Sentence(self._phonemizer), self.chain.start(self._speakers.get(spec.voice, 0))

    def _advance(self, stream: AcousticStream, max_frames: int) -> Output | None:
        """None while the stream waits for espeak."""
        frames = self._flow_phrase(stream, max_frames)
        if stream in self._late:
            return None
        # A phrase's last few frames go with the next, or they would cost the decoder a whole step.
        if 0 < len(frames) < max_frames // 2 and stream.has_text:
            frames = np.concatenate([frames, self._flow_phrase(stream, max_frames - len(frames))])
        marks, stream.marks = stream.marks, []
        return Output(frames, len(frames), stream.has_ended and not stream.has_work, marks=marks)

    def _flow_phrase(self, stream: AcousticStream, max_frames: int) -> Floats:
        if not stream.priors.num_waiting and stream.has_text:
            self._read_phrase(stream)
        # Encoding again gives the same priors, since the noise follows the seed and the phrase.
        if skipped := min(stream.priors.num_waiting, stream.num_to_skip):
            stream.priors.skip(skipped)
            stream.num_to_skip -= skipped
        count = min(stream.priors.num_waiting, max_frames)
        return stream.priors.take(count) if count else np.zeros((0, self.chain.width), np.float32)

    def _read_phrase(self, stream: AcousticStream) -> None:
        if not stream.phrases:
            if stream.is_sentence_whole:
                stream.sentence, stream.priors = self._new_sentence(stream.spec)
                stream.is_sentence_whole = False
            if (phonemes := self._phonemes(stream)) is None:
                return
            chunk = stream.chunks.popleft()
            stream.is_sentence_whole = chunk.ends_sentence
            stream.phrases.extend(stream.sentence.extend(chunk, phonemes))
        if stream.phrases:
            stream.priors.append(*self._encode(stream.phrases.popleft(), stream))
            stream.num_phrases_done += 1

    def _phonemes(self, stream: AcousticStream) -> list[list[str]] | None:
        """For its next chunk. None if they are late."""
        if reading := self._late.pop(stream, None):
            phonemes = reading.poll()
        else:
            reading = Reading(self._phonemizer.pool, stream.sentence.texts_for(stream.chunks[0]))
            # Only a stage bounds the steps. Many bad texts at once must not add up their waits.
            is_serving = self.max_step_frames < sys.maxsize
            phonemes = reading.result(_PATIENCE_S * (not self._late) if is_serving else None)
        if phonemes is None:
            self._late[stream] = reading
        return phonemes

    def _encode(self, phrase: Phrase, stream: AcousticStream) -> tuple[Floats, Floats]:
        """Priors [T, C] of what the phrase says, and of its look-ahead."""
        config, spec = self._phonemizer.config, stream.spec
        temperature = 1.0 if spec.temperature is None else spec.temperature
        rng = spec.rng(stream.num_phrases_done)
        noise = rng.standard_normal((2, len(phrase.ids)), np.float32)
        noise *= np.float32(config.noise_w_scale * temperature)
        speaker = self._speakers.get(spec.voice, 0)
        durations, mean, std = self.encoder(phrase.ids, noise, config.length_scale, speaker)
        noise = rng.standard_normal(mean.shape[::-1], np.float32).T
        priors = mean + noise * std * np.float32(config.noise_scale * temperature)
        starts = [0, *np.cumsum(durations).tolist()]
        start, stop = starts[phrase.start], starts[phrase.stop]
        shift = stream.num_frames_encoded - start
        for first, end in phrase.words:
            stream.marks.append((stream.num_words_done, starts[first] + shift, starts[end] + shift))
            stream.num_words_done += 1
        stream.num_frames_encoded += stop - start
        return priors[start:stop], priors[stop:]
