# Every setting in docs/settings.md is a value of the same name. These are the chart's defaults.
models:
  - en_US-ljspeech-medium
router:
  replicas: 2
  ray_resource: router
  lame_duck_s: 5
lm:
  min_replicas: 1
  cpus: 2
  ray_resource: lm
decoder:
  min_replicas: 1
  cpus: 2
  ray_resource: decoder
stream:
  # The longest that an upgrade or a drain waits for an utterance. All grace periods follow it.
  drain_s: 60

# The rest is about Kubernetes. docs/deployment.md explains it.

image:
  # Build it from cluster/ and push it to your registry.
  repository: firstword
  tag: ""  # The chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []

head:
  resources:
    requests: {cpu: 1, memory: 3Gi}
    limits: {memory: 3Gi}

# Ray worker groups. A pod holds one replica for each name in `provides` (by default the pool's own
# name), which is matched with the `ray_resource` settings. Pod counts follow the replica counts.
# Each also takes nodeSelector, tolerations, affinity and runtimeClassName. Set one to null to drop it.
pools:
  router:
    resources:
      requests: {cpu: 1, memory: 2Gi}
      limits: {memory: 2Gi}
  lm:
    resources:
      requests: {cpu: 2, memory: 2Gi}
      limits: {memory: 2Gi}
  decoder:
    resources:
      requests: {cpu: 2, memory: 2Gi}
      limits: {memory: 2Gi}

# How long an evicted pod serves on while its replacement starts and loads its model.
replacementSeconds: 120

# For every Ray pod, such as OTEL_EXPORTER_OTLP_ENDPOINT or HF_TOKEN.
env: []
podAnnotations: {}
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}

secrets:
  keys: ""  # A Secret with a keys.yaml.
  tls: ""  # A Secret of type kubernetes.io/tls.

# The model cache, rollout decisions and registered voices. Without it each pod downloads the models
# for itself, and no voice can be registered.
storage:
  enabled: false
  existingClaim: ""
  storageClass: ""  # It must offer ReadWriteMany.
  size: 20Gi
# Never contact the model hub: the models must be on the volume.
offline: false

ray:
  tokenAuth: true
  faultTolerance:
    redisAddress: ""  # host:port. Setting it turns on GCS fault tolerance.
    passwordSecret: ""  # A Secret with a `password`.

service:
  type: ClusterIP
  annotations: {}

# What an Ingress or a Gateway publishes of the HTTP port. /metrics and /v1/status need no key.
# A path that ends in / is matched exactly, and any other as a prefix.
publicPaths: [/healthz, /readyz, /v1/, /v1/audio, /v1/models, /v1/stream, /v1/voices, /tts, /, /playground]

ingress:
  enabled: false
  className: nginx
  grpcHost: ""
  httpHost: ""
  tlsSecret: ""
  annotations: {}

gateway:
  enabled: false
  parentRefs: []
  grpcHost: ""
  httpHost: ""

podDisruptionBudget:
  enabled: true
  protectHead: false  # Blocks its eviction, and so node drains, until you move it yourself.

networkPolicy:
  enabled: true
  clients: []  # Peers that may reach the two public ports. Empty: any. List Prometheus and your ingress too.
  operator:  # KubeRay's, which calls the head's dashboard.
    - namespaceSelector: {}
      podSelector:
        matchLabels: {app.kubernetes.io/component: kuberay-operator}

monitoring:
  serviceMonitor: false
  prometheusRule: false
  dashboard: false  # A ConfigMap for Grafana's sidecar.
  labels: {}  # What your Prometheus selects by.

test:
  apiKeySecret: ""  # A Secret with a `key`, for `helm test` when secrets.keys is set.
  tlsServerName: ""  # A name in the certificate, if the Service's own is not.
