"""Times the makers' CosyVoice code for cosyvoice.py, in their environment.

Their `tts` runs the LM on a thread, polls it ten times a second, and keeps a request's grown chunk
size for the next. This calls their LM and `token2wav` in turn, on a first request's schedule, so
that none of that counts against them.
"""

import json
import sys
import time
from functools import partial
from typing import Any

import torch
from cosyvoice.cli.model import CosyVoice2Model, CosyVoice3Model
from cosyvoice.flow import flow
from cosyvoice.flow.decoder import CausalConditionalDecoder
from cosyvoice.flow.DiT.dit import DiT
from cosyvoice.flow.flow_matching import CausalConditionalCFM
from cosyvoice.hifigan import f0_predictor, generator
from cosyvoice.llm import llm
from cosyvoice.transformer.upsample_encoder import PreLookaheadLayer, UpsampleConformerEncoder
from cosyvoice.utils.common import ras_sampling
from omegaconf import DictConfig
from transformers import Qwen2Config, Qwen2ForCausalLM
from transformers.modeling_utils import no_init_weights

_END_OF_PROMPT, _LOOKAHEAD = 151_646, 3
_SOLVER = {
    "sigma_min": 1e-6,
    "solver": "euler",
    "t_scheduler": "cosine",
    "training_cfg_rate": 0.2,
    "inference_cfg_rate": 0.7,
}


def build_lm(job: dict[str, Any]) -> Any:
    qwen = llm.Qwen2Encoder.__new__(llm.Qwen2Encoder)  # Its constructor wants a folder.
    torch.nn.Module.__init__(qwen)
    with no_init_weights():
        qwen.model = Qwen2ForCausalLM(Qwen2Config(**job["qwen"]))
    kind = llm.CosyVoice3LM if job["version"] == 3 else llm.Qwen2LM
    return kind(896, 896, 6561, qwen, partial(ras_sampling, top_p=0.8, top_k=25))


def build_flow(version: int, depths: dict[str, int]) -> Any:
    solver = partial(CausalConditionalCFM, 240, DictConfig(_SOLVER), 1, 80)
    if version == 3:
        dit = DiT(dim=1024, depth=depths["transformer_blocks"], heads=16, ff_mult=2, spk_dim=80)
        lookahead = PreLookaheadLayer(80, 1024, _LOOKAHEAD)
        return flow.CausalMaskedDiffWithDiT(
            80, vocab_size=6561, pre_lookahead_layer=lookahead, decoder=solver(dit)
        )
    encoder = UpsampleConformerEncoder(
        512,
        512,
        attention_heads=8,
        input_layer="linear",
        pos_enc_layer_type="rel_pos_espnet",
        use_cnn_module=False,
        macaron_style=False,
        static_chunk_size=25,
    )
    unet = CausalConditionalDecoder(320, 80, [256], 0, 64, 4, depths["mid_blocks"], 8, "gelu")
    return flow.CausalMaskedDiffWithXvec(vocab_size=6561, encoder=encoder, decoder=solver(unet))


def build_vocoder(version: int) -> Any:
    kind, pitch = {
        3: (generator.CausalHiFTGenerator, f0_predictor.CausalConvRNNF0Predictor),
        2: (generator.HiFTGenerator, f0_predictor.ConvRNNF0Predictor),
    }[version]
    return kind(
        sampling_rate=24_000,
        upsample_rates=[8, 5, 3],
        upsample_kernel_sizes=[16, 11, 7],
        source_resblock_kernel_sizes=[7, 7, 11],
        source_resblock_dilation_sizes=[[1, 3, 5]] * 3,
        f0_predictor=pitch(),
    )


def speak(model: Any, job: dict[str, Any], num_frames: int, clip_frames: int) -> list[float]:
    """When the first audio and the last came, and the LM's time."""
    tokens, mel, speaker = job["reference"]
    clip, mel, speaker = tokens[None, :clip_frames], mel[None, : 2 * clip_frames], speaker[None]
    transcript = [_END_OF_PROMPT] * (job["version"] == 3) + job["transcript"]
    prompt = [torch.tensor([job["text"]]), torch.tensor([transcript]), clip]
    with_lengths = [part for own in prompt for part in (own, torch.tensor([own.shape[1]]))]
    model.hift_cache_dict[""] = None
    started, lm_s, times = time.process_time(), 0.0, []
    drawing, drawn, num_done, hop = model.llm.inference(*with_lengths, speaker), [], 0, 25
    while num_done < num_frames:
        before, wanted = time.process_time(), num_done + hop + _LOOKAHEAD
        drawn += [next(drawing) for _ in range(min(wanted, num_frames) - len(drawn))]
        lm_s, is_last = lm_s + time.process_time() - before, wanted > num_frames
        so_far = torch.tensor([drawn])
        model.token2wav(so_far, clip, mel, speaker, num_done, "", not is_last, is_last)
        times.append(time.process_time() - started)
        num_done, hop = num_frames if is_last else num_done + hop, min(2 * hop, 100)
    return [times[0], times[-1], lm_s]


def main() -> None:
    torch.set_num_threads(1)
    job = torch.load(sys.argv[1], weights_only=True, mmap=True)
    version = job["version"]
    parts = build_lm(job), build_flow(version, job["depths"]), build_vocoder(version)
    for name, part in zip(("llm", "flow", "hift"), parts, strict=True):
        part.eval().load_state_dict(job[name])
    model = (CosyVoice3Model if version == 3 else CosyVoice2Model)(*parts)
    speak(model, job, 5, 5)
    print(json.dumps(speak(model, job, job["num_frames"], len(job["reference"][0]))))


if __name__ == "__main__":
    main()
