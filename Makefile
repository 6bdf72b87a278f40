.PHONY: demo setup check test lint rehearse pods bench drills generate protos pins clean

BIN := .venv/bin

demo: ## Speak a sentence into demo.wav through a cluster started for it.
	@scripts/install base
	$(BIN)/firstword say "Hello from Firstword, where speech starts before the sentence is finished." -o demo.wav

setup: ## Install and download all that the tests need.
	@scripts/install test
	@scripts/install reference
	@scripts/install clients
	@scripts/tools
	$(BIN)/python -m tests.support.downloads
	$(BIN)/python -m tests.support.reference

check: ## The linters, and the quick tests.
	@scripts/install test
	$(BIN)/python -m tests.support.downloads
	$(MAKE) lint & scripts/test --quick; tested=$$?; wait $$! && exit $$tested

test: setup
	scripts/test $(ARGS)

lint:
	@scripts/install test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

rehearse: ## Run what can be run of the GPU path with no GPU; see docs/gpu.md.
	@scripts/install test
	scripts/rehearse

pods: ## Build the CPU image and run the chart's pods, as root; see docs/deployment.md.
	@scripts/install test
	@scripts/tools
	$(BIN)/python -m tests.pods $(ARGS)

bench: setup ## Measure against the peers; see docs/performance.md.
	for name in piper_first_audio piper_processes piper_engines piper_server_peer first_packet_parts \
		word_timings doors overhead mechanisms sweep qwen3_throughput qwen3_peer qwen3_prompts \
		qwen3_host watermark families.chatterbox; do \
		$(BIN)/python -m load_tests.$$name || exit; done

drills: setup ## Overload and break the cluster; see docs/performance.md.
	for drill in overload quiet_calls failover router_loss flaky autoscale controller partition \
		soak simulation canary; do \
		$(BIN)/python -m load_tests.drills.$$drill || exit; done

generate: ## Rewrite the settings and metrics pages, and the chart's schema and copies.
	@scripts/install test
	$(BIN)/python scripts/generate.py

protos:
	@scripts/install test
	scripts/protos

pins: ## Rewrite requirements/*.txt from pyproject.toml and requirements/*.in.
	scripts/pins

clean:
	rm -rf .venv .venv-* serve_app/models/piper/native/lib .tools build dist demo.wav overload.png
