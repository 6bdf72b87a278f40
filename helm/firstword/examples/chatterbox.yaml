# Chatterbox-Turbo with both stages in one pod, sharing its GPU.
# It is experimental, and has not run on a GPU.
image: {repository: firstword-gpu}
models:
  - ResembleAI/chatterbox-turbo
lm: {gpu_share: 0.6}
decoder: {gpu_share: 0.4}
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
