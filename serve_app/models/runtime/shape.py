"""A transformer's sizes, under the key names of Hugging Face configs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TransformerConfig:
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    head_dim: int
    rms_norm_eps: float
    rope_theta: float

    @property
    def kv_values_per_position(self) -> int:
        return 2 * self.num_hidden_layers * self.num_key_value_heads * self.head_dim
