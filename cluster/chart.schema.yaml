# The chart's own values. `make generate` joins them with Firstword's settings in values.schema.json.
definitions:
  text: &text {type: string}
  flag: &flag {type: boolean}
  list: &list {type: array, items: {type: object}}
  object: &object {type: object}
  labels: &labels {type: object, additionalProperties: *text}
  image: &image
    repository: {type: string, minLength: 1}
    tag: *text
    pullPolicy: {type: string, enum: [Always, IfNotPresent, Never]}
  extras: &extras
    env: *list
    envFrom: *list
    extraVolumes: *list
    extraVolumeMounts: *list
    podLabels: *labels
    priorityClassName: *text
  pod: &pod
    <<: *extras
    image: {type: object, additionalProperties: false, properties: *image}
    serviceAccountName: *text
    resources: *object
    nodeSelector: *labels
    tolerations: *list
    affinity: *object
    runtimeClassName: *text

# A mapping with no `type` is an object that has only those keys.
values:
  <<: *extras
  image:
    <<: *image
    pullSecrets: *list
  head: *pod
  pools:
    type: object
    propertyNames: {pattern: "^[a-z]([a-z0-9-]{0,13}[a-z0-9])?$", not: {enum: [head, public]}}
    additionalProperties:
      type: [object, "null"]
      additionalProperties: false
      required: [resources]
      properties:
        <<: *pod
        provides: {type: array, minItems: 1, items: {type: string, pattern: "^[A-Za-z0-9_.-]+$"}}
  replacementSeconds: {type: integer, minimum: 1}
  publicPaths: {type: array, minItems: 1, items: {type: string, pattern: "^/"}}
  serviceAccount: {create: *flag, name: *text, annotations: *labels}
  podAnnotations: *labels
  podSecurityContext: *object
  securityContext: *object
  secrets: {keys: *text, tls: *text}
  storage: {enabled: *flag, existingClaim: *text, storageClass: *text, size: *text}
  offline: *flag
  ray:
    tokenAuth: *flag
    faultTolerance: {redisAddress: *text, passwordSecret: *text}
  service:
    type: object
    additionalProperties: false
    properties:
      type: {enum: [ClusterIP, NodePort, LoadBalancer]}
      annotations: *labels
  ingress:
    enabled: *flag
    className: *text
    grpcHost: *text
    httpHost: *text
    tlsSecret: *text
    annotations: *labels
  gateway: {enabled: *flag, parentRefs: *list, grpcHost: *text, httpHost: *text}
  podDisruptionBudget: {enabled: *flag, protectHead: *flag}
  networkPolicy: {enabled: *flag, clients: *list, operator: *list}
  monitoring: {serviceMonitor: *flag, prometheusRule: *flag, dashboard: *flag, labels: *labels}
  test: {apiKeySecret: *text, tlsServerName: *text}
  global: *object
