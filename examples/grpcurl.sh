#!/bin/sh
# Streams text in pieces, and prints the events as JSON. Reflection stands in for the .proto file.
grpcurl -plaintext -H "authorization: Bearer ${FIRSTWORD_API_KEY:-none}" -d @ \
  "${FIRSTWORD_ADDRESS:-127.0.0.1:50051}" firstword.v1.SpeechService/Stream <<'JSON'
{"start": {"sample_rate": 24000, "word_timings": true}}
{"text": "How can I he"}
{"text": "lp you this morning?"}
{"finalize": {}}
JSON
