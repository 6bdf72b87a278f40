#!/bin/sh
# Speaks into curl.wav through OpenAI's speech API.
curl --silent --show-error --fail "${FIRSTWORD_URL:-http://127.0.0.1:8000}/v1/audio/speech" \
  --header "Authorization: Bearer ${FIRSTWORD_API_KEY:-none}" \
  --header "Content-Type: application/json" \
  --data '{"input": "How can I help you this morning?", "response_format": "wav"}' \
  --output curl.wav
