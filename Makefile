# Each target sets up the virtual environment that it needs, once.

PYTHON ?= python3
ENVS ?= .venvs
ENGINE ?= vllm
MODEL ?= HuggingFaceTB/SmolLM2-135M-Instruct
PORT ?= 8000
ARGS ?=
OLDER_ENGINES = vllm-0.35.0 sglang-0.5.23
UNFIT_ENGINE = vllm-0.34.0
OTHER_PYTHONS = python3.12 python3.14

DEV = $(ENVS)/dev/bin
INSTALL = -m uv pip install --quiet --no-deps --no-build-isolation

.PHONY: serve test test-install test-servers test-older-engines test-pythons test-sanitizers test-threads gpu-check lint bench bench-engines fuzz fuzz-steps clean
.PRECIOUS: $(ENVS)/%/ready

$(ENVS)/%/ready: pyproject.toml tools/environment.py $(wildcard tools/cpu/vllm/*/*.py)
	$(if $(filter python%,$*),$*,$(PYTHON)) tools/environment.py $* $(ENVS)/$*
	touch $@

# An engine gets a real install, as an operator's would. The others run the checkout, rebuilt in place.
$(addprefix install-,vllm sglang $(OLDER_ENGINES) $(UNFIT_ENGINE)): install-%: $(ENVS)/%/ready
	$(ENVS)/$*/bin/python $(INSTALL) --reinstall-package oc-backend .

$(addprefix build-,dev bench $(OTHER_PYTHONS)): build-%: $(ENVS)/%/ready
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

test-older-engines: $(addprefix test-,$(OLDER_ENGINES) $(UNFIT_ENGINE))

$(addprefix test-,$(OLDER_ENGINES)): test-%: install-%
	$(ENVS)/$*/bin/pytest tests/servers/test_requests.py --engine $(firstword $(subst -, ,$*)) $(ARGS)

test-$(UNFIT_ENGINE): test-%: install-%
	$(ENVS)/$*/bin/pytest tests/servers/unfit_vllm.py $(ARGS)

# Each of these Pythons must be on the PATH.
test-pythons: $(addprefix test-,$(OTHER_PYTHONS))

$(addprefix test-,$(OTHER_PYTHONS)): test-%: build-%
	$(ENVS)/$*/bin/pytest $(ARGS)

test-sanitizers: $(ENVS)/dev/ready
	$(DEV)/python tools/sanitize.py $(ARGS)

test-threads: $(ENVS)/dev/ready
	$(DEV)/python tools/sanitize.py --threads $(ARGS)

# It sets up no environment, and needs no network: only a Python with torch, Triton, NumPy, Cython, setuptools and pytest.
gpu-check:
	$(PYTHON) tools/gpu_check.py $(ARGS)

# cython-lint looks for pycodestyle on the PATH. oc_backend/support/locks.pxd says why the grep must find nothing.
lint: build-dev
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	PATH="$(DEV):$$PATH" $(DEV)/cython-lint $$(find oc_backend -name '*.pyx' -o -name '*.pxd')
	! grep -rnE --include='*.pyx' --include='*.pxd' 'except ?[?*].* nogil' oc_backend
	$(DEV)/python tools/typecheck.py
	$(DEV)/python tools/layers.py

bench: build-bench
	$(ENVS)/bench/bin/python -m benchmarks $(ARGS)

bench-engines: install-vllm install-sglang build-dev
	$(ENVS)/vllm/bin/python -m benchmarks vllm vllm-reasoning vllm-way vllm-formats vllm-gaps $(ARGS)
	$(ENVS)/sglang/bin/python -m benchmarks sglang sglang-trees sglang-formats sglang-gaps $(ARGS)

fuzz: build-bench
	$(ENVS)/bench/bin/python tests/fuzz.py $(ARGS)

fuzz-steps: build-bench
	$(ENVS)/bench/bin/python tests/slow_steps.py $(ARGS)

clean:
	rm -rf build $(ENVS)
	find oc_backend -name '*.so' -delete
