"""From the upper stack's output to the next latent, or the end. Its graph has not run on a GPU."""

import torch
from torch import Tensor
from torch.nn import functional as F

from serve_app.models.runtime.graphs import BucketedStep, Capture
from serve_app.models.runtime.kernels.plain import rms_norm
from serve_app.models.runtime.products import Linear
from serve_app.models.runtime.weights import Weights
from serve_app.models.vibevoice.config import Config
from serve_app.models.vibevoice.parts import HEAD, STOP
from serve_app.models.vibevoice.solver import solver_steps

# As in the makers' demos, though the config says 20 steps.
_NUM_STEPS, _GUIDANCE = 5, 1.5
_LONGEST_PERIOD = 10_000


class DiffusionHead:
    """It keeps no state. All its solver steps, guided and not, are one fixed-shape step."""

    def __init__(self, config: Config, weights: Weights) -> None:
        def take(*names: str) -> Tensor:
            return torch.cat([weights.take(f"{HEAD}.{name}.weight") for name in names])

        self._eps, self._width = config.head.eps, config.upper.hidden_size
        self._latent_size, self._dtype = config.decoder.latent_size, weights.dtype
        self._steps = solver_steps(config.head.num_noise_levels, _NUM_STEPS)
        self._levels = _embed_levels([step.level for step in self._steps], weights)
        self._input, self._condition = Linear(take("noisy_images_proj")), Linear(take("cond_proj"))
        names = [f"layers.{index}" for index in range(config.head.num_layers)]
        self._layers = [
            (
                take(f"{name}.norm"),
                Linear(take(f"{name}.ffn.gate_proj", f"{name}.ffn.up_proj")),
                Linear(take(f"{name}.ffn.down_proj")),
            )
            for name in names
        ]
        # Modulations do not depend on the latent, so one product makes them for every step.
        modulations = (f"{name}.adaLN_modulation.1" for name in (*names, "final_layer"))
        self._modulations = Linear(take(*modulations))
        self._output = Linear(take("final_layer.linear"))
        self._stop = [Linear(*weights.with_bias(f"{STOP}.{name}")) for name in ("fc1", "fc2")]

    def bucketed(self, max_batch: int, capture: Capture | None) -> BucketedStep:
        hidden = self._levels.new_zeros(2, self._width)
        noise = self._levels.new_zeros(self._latent_size, dtype=torch.float32)
        return BucketedStep(self.step, (hidden, noise), max_batch, capture)

    def step(self, hidden: Tensor, noise: Tensor) -> Tensor:
        """`hidden` [B, 2, H] is each stream's, then its unguided twin's. `noise` is [B, L].

        Returns [B, L + 1] in float32: the latent, and the logit that the speech has ended.
        """
        modulations = self._modulations(F.silu(self._condition(hidden) + self._levels))
        x = last_clean = noise
        for step, own in zip(self._steps, modulations, strict=True):
            guided, unguided = self._velocities(x, own).float().unbind(1)
            velocity = torch.lerp(unguided, guided, _GUIDANCE)
            clean = (step.signal * x).sub_(velocity, alpha=step.noise)
            x = (step.of_noisy * x).add_(clean, alpha=step.of_clean)
            x, last_clean = x.add_(last_clean, alpha=step.of_last_clean), clean
        ending = self._stop[1](self._stop[0](hidden[:, 0]).relu_())
        return torch.cat([x, ending.float()], 1)

    def _velocities(self, latents: Tensor, modulations: Tensor) -> Tensor:
        parts = iter(modulations.split(self._width, -1))

        def modulated(x: Tensor, norm: Tensor | None) -> Tensor:
            shift, scale, x = next(parts), next(parts), rms_norm(x, norm, self._eps)
            return torch.addcmul(x + shift, x, scale)

        x = self._input(latents.to(self._dtype))[:, None]
        for norm, gate_up, down in self._layers:
            opening, up = gate_up(modulated(x, norm)).chunk(2, -1)
            x = torch.addcmul(x, next(parts), down(F.silu(opening) * up))
        return self._output(modulated(x, None))


def _embed_levels(levels: list[int], weights: Weights) -> Tensor:
    """[steps, 1, 1, H]. The makers round a level to the model's dtype: 999 is 1000 in bfloat16."""
    first, second = (weights.on_host(f"{HEAD}.t_embedder.mlp.{index}.weight") for index in (0, 2))
    half = first.shape[1] // 2
    frequencies = _LONGEST_PERIOD ** -(torch.arange(half) / half)
    angles = torch.tensor(levels).to(weights.dtype).float()[:, None] * frequencies
    waves = torch.cat([angles.cos(), angles.sin()], 1)
    return (F.silu(waves @ first.T) @ second.T).to(weights.device, weights.dtype)[:, None, None]
