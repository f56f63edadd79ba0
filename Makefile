# Each target sets up the virtual environment that it needs, once.

PYTHON ?= python3
ENVS ?= .venvs
ENGINE ?= vllm
MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
PORT ?= 8000
ARGS ?=

DEV = $(ENVS)/dev/bin
INSTALL = -m uv pip install --quiet --no-deps --no-build-isolation

.PHONY: serve test test-install test-servers test-sanitizers lint bench bench-engines fuzz clean
.PRECIOUS: $(ENVS)/%/ready

$(ENVS)/%/ready: pyproject.toml tools/environment.py $(wildcard tools/cpu/vllm/*/*.py)
	$(PYTHON) tools/environment.py $* $(ENVS)/$*
	touch $@

# An engine gets a real install, as an operator's would. The others run the checkout, rebuilt in place.
install-vllm install-sglang: install-%: $(ENVS)/%/ready
	$(ENVS)/$*/bin/python $(INSTALL) --reinstall-package oc-backend .

build-dev build-bench: build-%: $(ENVS)/%/ready
	$(ENVS)/$*/bin/python $(INSTALL) --reinstall-package oc-backend --editable .

serve: install-$(ENGINE)
	$(ENVS)/$(ENGINE)/bin/python tools/serve.py $(ENGINE) $(MODEL) $(PORT) $(ARGS)

test: build-dev
	$(DEV)/pytest $(ARGS)

test-install: build-dev
	$(DEV)/pytest tests/installed $(ARGS)

test-servers: test-vllm test-sglang

test-vllm test-sglang: test-%: install-%
	$(ENVS)/$*/bin/pytest tests/servers --engine $* $(ARGS)

test-sanitizers: $(ENVS)/dev/ready
	$(DEV)/python tools/sanitize.py $(ARGS)

# cython-lint looks for pycodestyle on the PATH.
lint: build-dev
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	PATH="$(DEV):$$PATH" $(DEV)/cython-lint $$(find oc_backend -name '*.pyx' -o -name '*.pxd')
	$(DEV)/python tools/typecheck.py
	$(DEV)/python tools/layers.py

bench: build-bench
	$(ENVS)/bench/bin/python -m benchmarks $(ARGS)

bench-engines: install-vllm install-sglang build-dev
	$(ENVS)/vllm/bin/python -m benchmarks vllm vllm-gaps $(ARGS)
	$(ENVS)/sglang/bin/python -m benchmarks sglang sglang-gaps $(ARGS)

fuzz: build-bench
	$(ENVS)/bench/bin/python tests/fuzz.py $(ARGS)

clean:
	rm -rf build $(ENVS)
	find oc_backend -name '*.so' -delete
