host: 0.0.0.0
grpc_port: 0x2000
profile: latency
models:
  - en_US-ljspeech-medium
  - source: narrator.onnx
    name: narrator
    version: 1.10
    canary: {source: narrator-2.onnx, version: 1.20, share: .1}
lm: &stage
  min_replicas: 2
  cpus: 1.5
decoder:
  <<: *stage
  cpus: 3
router:
text.idle_ms: 1_000
text:
  lexicon: {SQL: sequel, Node.js: node, 911: nine one one}
styles:
  calm: {instruction: "Calm: slow.", speed: 0.9}
aliases:
  voices: {alloy: narrator, gpt-4.1: ""}
stream: {drain_s: 1:30}
admission: {max_rtf: null}
fallback: {model: narrator, phrases: /srv/phrases}
voices: {dir: /srv/voices}
rollout: {state_dir: /srv/state}
auth: {keys_file: /srv/keys.yaml}
