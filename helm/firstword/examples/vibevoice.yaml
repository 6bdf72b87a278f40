# VibeVoice-Realtime with both stages in one pod, sharing its GPU. This has not run on a GPU.
# Its makers limit it to research. The first start gets its voices from raw.githubusercontent.com.
image: {repository: firstword-gpu}
models:
  - microsoft/VibeVoice-Realtime-0.5B
lm: {gpu_share: 0.7}
decoder: {gpu_share: 0.3}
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
