# Qwen3-TTS with a GPU for each replica, and Piper on CPUs behind it. This has not run on a GPU.
image: {repository: firstword-gpu}
models:
  - source: Qwen/Qwen3-TTS-12Hz-1.7B-CustomVoice
    lm: {gpu_share: 1, min_replicas: 2, max_replicas: 4}
    decoder: {gpu_share: 1, min_replicas: 2, max_replicas: 4}
  - source: en_US-ljspeech-medium
    lm: {ray_resource: piper-lm}
    decoder: {ray_resource: piper-decoder}
fallback: {model: en_US-ljspeech-medium}
storage: {enabled: true}
replacementSeconds: 600
pools:
  lm:
    resources:
      requests: {cpu: 4, memory: 24Gi}
      limits: {memory: 24Gi, nvidia.com/gpu: 1}
    tolerations: &gpu
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
  decoder:
    resources:
      requests: {cpu: 2, memory: 12Gi}
      limits: {memory: 12Gi, nvidia.com/gpu: 1}
    tolerations: *gpu
  piper:
    provides: [piper-lm, piper-decoder]
    resources:
      requests: {cpu: 4, memory: 3Gi}
      limits: {memory: 3Gi}
