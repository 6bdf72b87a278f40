# CosyVoice 3 with both stages in one pod, sharing its GPU. This has not run on a GPU.
image: {repository: firstword-gpu}
models:
  - FunAudioLLM/Fun-CosyVoice3-0.5B-2512
# The checkpoint is float32. The decoder's cache is far larger than the LM's.
lm: {gpu_share: 0.4, dtype: bfloat16}
decoder: {gpu_share: 0.6}
storage: {enabled: true}
replacementSeconds: 600
pools:
  lm: null
  decoder: null
  gpu:
    provides: [lm, decoder]
    resources:
      requests: {cpu: 4, memory: 24Gi}
      limits: {memory: 24Gi, nvidia.com/gpu: 1}
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
