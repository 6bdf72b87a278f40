"""What the tests and benchmarks ask of the makers' package."""

import functools
import time

import numpy as np
import torch
from qwen_tts import Qwen3TTSModel, Qwen3TTSTokenizer


@functools.cache
def _load(folder, dtype="float32"):
    return Qwen3TTSModel.from_pretrained(folder, dtype=getattr(torch, dtype))


def _generate(tts, text, speaker, **options):
    if "ref_audio" in options or "voice_clone_prompt" in options:
        return tts.generate_voice_clone(text, **options)[0][0]
    if speaker is None:
        return tts.generate_voice_design(text, **options)[0][0]
    return tts.generate_custom_voice(text, speaker, **options)[0][0]


def tokenize(folder, texts):
    return [_load(folder).processor(text=text)["input_ids"][0] for text in texts]


def encode_clip(folder, clip):
    """The speaker vector and the codes. `clip` is a .npy file of samples at 24 kHz."""
    (item,) = _load(folder).create_voice_clone_prompt((np.load(clip), 24_000), "Any.")
    return item.ref_spk_embedding.numpy(), item.ref_code.numpy()


def clone(folder, text, clip, transcript, language, whole, max_frames):
    """As `speak`, without the clip's own codes."""
    voice = {"ref_text": transcript, "x_vector_only_mode": not transcript}
    voice["ref_audio"] = np.load(clip), 24_000
    codes, samples = _speak(folder, text, None, language, whole, max_frames, **voice)
    return codes[len(codes) - round(len(samples) / 1920) :], samples


def clone_after(folder, text, clip, transcript, said, said_codes, num_heard, max_frames):
    """As `clone` of whole English text, from a clip that goes on with more words and codes.

    The decoder hears the clip, and the last `num_heard` of those codes.
    """
    voice = (np.load(clip), 24_000), transcript, not transcript
    (item,) = _load(folder).create_voice_clone_prompt(*voice)
    said_codes = torch.tensor(said_codes)
    own = item.ref_code if transcript else said_codes[:0]
    item.ref_code, item.ref_text = torch.cat([own, said_codes]), transcript + said
    item.x_vector_only_mode, item.icl_mode = False, True
    codes, _ = _speak(folder, text, None, "English", True, max_frames, voice_clone_prompt=[item])
    codes = codes[len(item.ref_code) :]
    samples = decode(folder, np.concatenate([own, said_codes[-num_heard:], codes]))
    return codes, samples[-1920 * len(codes) :]


def speak(folder, text, speaker, language, instruct, whole, max_frames):
    """Greedy codes [T, 16] and samples."""
    return _speak(folder, text, speaker, language, whole, max_frames, instruct=instruct)


def _speak(folder, text, speaker, language, whole, max_frames, **options):
    tts = _load(folder)
    talker, codec = tts.model.talker, tts.model.speech_tokenizer
    generate, decode, codes = talker.generate, codec.decode, []

    def generate_to_end_of_text(**kwargs):
        # Our one deliberate difference: the end code is masked until all the text has been fed.
        kwargs["min_new_tokens"] = max(2, kwargs["trailing_text_hidden"].shape[1])
        return generate(**kwargs)

    def keep_codes(batch):
        codes.append(batch[0]["audio_codes"].numpy())
        return decode(batch)

    talker.generate, codec.decode = generate_to_end_of_text, keep_codes
    try:
        samples = _generate(
            tts,
            text,
            speaker,
            language=language,
            non_streaming_mode=whole,
            do_sample=False,
            subtalker_dosample=False,
            max_new_tokens=max_frames + 1,
            **options,
        )
    finally:
        talker.generate, codec.decode = generate, decode
    return codes[0], samples


@torch.inference_mode()
def decode(folder, codes):
    """One pass. The package's own `decode` works in chunks, and differs from it beyond 24 s."""
    decoder = _load(folder).model.speech_tokenizer.model.decoder
    return decoder(torch.tensor(codes).T[None])[0, 0].numpy()


def time_speech(folder, texts, num_frames):
    """Seconds and frames for each text in turn, with the package's default sampling."""
    tts = _load(folder)
    _generate(tts, texts[0], "ryan", language="English", max_new_tokens=4)
    timings = []
    for text, count in zip(texts, num_frames, strict=True):
        started = time.perf_counter()
        samples = _generate(tts, text, "ryan", language="English", max_new_tokens=count + 1)
        timings.append((time.perf_counter() - started, len(samples) // 1920))
    return timings


def time_batch(folder, texts, num_frames):
    """Seconds and frames for all the texts in one call."""
    tts, started = _load(folder), time.perf_counter()
    clips, _ = tts.generate_custom_voice(texts, "ryan", "English", max_new_tokens=num_frames + 1)
    return time.perf_counter() - started, sum(len(clip) // 1920 for clip in clips)


def time_frames(folder, threads, dtype, num_steps, texts):
    """Seconds from each talker pass to the next, after the prompt's and one more."""
    torch.set_num_threads(threads)
    tts, starts = _load(folder, dtype), []
    hook = tts.model.talker.register_forward_pre_hook(lambda *_: starts.append(time.perf_counter()))
    _generate(tts, texts, "ryan", language="English", max_new_tokens=num_steps + 3)
    hook.remove()
    return np.diff(starts)[2:].tolist()


@torch.inference_mode()
def time_packets(folder, threads, num_steps, num_frames):
    """Seconds for each pass of the decoder over a packet and its left context, in float32."""
    torch.set_num_threads(threads)
    decoder = Qwen3TTSTokenizer.from_pretrained(f"{folder}/speech_tokenizer").model.decoder.float()
    times = []
    for codes in torch.randint(2048, (1 + num_steps, 1, 16, num_frames)):
        started = time.perf_counter()
        decoder(codes)
        times.append(time.perf_counter() - started)
    return times[1:]
