# Each target sets up what it needs, in a virtual environment for each version of Blender.
#
#   make test BLENDER=4.2     # 4.2 and 4.5 need Python 3.11; 5.3 needs Python 3.13

find_python = $(shell for p in python$(1) python3 $(wildcard $(HOME)/.pyenv/versions/$(1).*/bin/python); do \
	$$p -c 'import sys; print(sys.executable) if sys.version.startswith("$(1).") else exit(1)' \
	2>/dev/null && break; done)

ifndef BLENDER
BLENDER := $(if $(call find_python,3.13),5.3,4.5)
endif
PYTHON_VERSION := $(if $(filter 4.%,$(BLENDER)),3.11,3.13)
PYTHON ?= $(or $(call find_python,$(PYTHON_VERSION)),$(error Blender $(BLENDER) needs Python $(PYTHON_VERSION)))
VENV := .venv-$(BLENDER)
RUN := $(VENV)/bin/python
LINT := .venv-lint
NEWEST_NUMPY := .venv-numpy
NODE_TOOLS := tools/node/node_modules
PIP_INSTALL := -m pip install -qq --disable-pip-version-check
# actionlint's makers publish nothing on PyPI, so it comes from conda-forge.
ACTIONLINT := .venv-actionlint
WINDOWS := .venv-wine-$(BLENDER)
CONDA_CLIENT = $(firstword $(shell for c in micromamba mamba conda; do command -v $$c; done; true))

.PHONY: demo ruins test test-numpy test-wine sanitize lint format lint-workflows extension wheel bench assets setup clean

demo: setup
	@$(RUN) tools/demo.py

# The scan of docs/walkthrough.md.
ruins: $(VENV)/ready
	@$(RUN) tools/make_ruins.py build/ruins.glb $(ARGS)

test: setup $(NODE_TOOLS)
	$(RUN) -m pytest -q $(ARGS)

# Blender chooses its numpy, but the command line gets the newest. That needs BLENDER=5.3's Python.
test-numpy: setup $(NODE_TOOLS) $(NEWEST_NUMPY)/ready
	PYTHONPATH=$(CURDIR)/$(NEWEST_NUMPY) $(RUN) -m pytest -q -m "not blender" --ignore tests/release $(ARGS)

# The tests on Blender for Windows, under Wine. It needs x64 Linux, and micromamba or conda.
test-wine: $(VENV)/ready $(WINDOWS)/ready $(NODE_TOOLS)
	@command -v wine >/dev/null || .ci/install-libraries wine wine64
	$(RUN) tools/wine.py $(WINDOWS) $(BLENDER) -q $(ARGS)

# The tests that reach the C++, with its assertions and the sanitizers on. It needs Linux and g++.
sanitize: $(VENV)/ready
	$(RUN) tools/sanitize.py $(ARGS)

format: $(LINT)/ready
	$(LINT)/bin/ruff format .
	$(LINT)/bin/clang-format -i addon/native/src/*

lint: $(LINT)/ready
	$(LINT)/bin/ruff check .
	$(LINT)/bin/ruff format --check .
	$(LINT)/bin/clang-format --dry-run --Werror addon/native/src/*
	$(LINT)/bin/lint-imports
	$(LINT)/bin/mypy
	$(if $(CONDA_CLIENT),@$(MAKE) --no-print-directory lint-workflows,@echo "Skipped actionlint, which needs micromamba or conda.")

lint-workflows: $(ACTIONLINT)/ready
	$(ACTIONLINT)/bin/actionlint -shellcheck $(ACTIONLINT)/bin/shellcheck .github/workflows/*.yml

extension: $(VENV)/ready
	@$(RUN) tools/build_extension.py $(ARGS)

# setuptools would pack whatever an earlier build left in build/lib.*.
wheel: $(VENV)/ready
	rm -rf build/lib.*
	$(RUN) -m pip wheel -qq --no-deps -w dist .
	@ls dist/*.whl

bench: setup $(NODE_TOOLS)
	$(RUN) tools/bench.py $(ARGS)

assets: $(LINT)/ready $(NODE_TOOLS)
	$(LINT)/bin/python tools/make_assets.py

setup: $(VENV)/ready
	@$(RUN) tools/native_library.py

$(VENV)/ready: pyproject.toml tools/requirements.txt tools/requirements-$(BLENDER).txt
	@echo "Setting up Blender $(BLENDER) in $(VENV). The first time takes a few minutes."
	@$(PYTHON) -m venv $(VENV)
	@$(RUN) $(PIP_INSTALL) -r tools/requirements-$(BLENDER).txt -e .
	@touch $@

$(NEWEST_NUMPY)/ready: tools/requirements-numpy.txt | $(VENV)/ready
	rm -rf $(NEWEST_NUMPY)
	$(RUN) $(PIP_INSTALL) --target $(NEWEST_NUMPY) -r $<
	touch $@

$(LINT)/ready: tools/requirements-lint.txt
	$(PYTHON) -m venv $(LINT)
	$(LINT)/bin/python $(PIP_INSTALL) -r $<
	touch $@

$(ACTIONLINT)/ready: tools/requirements-actionlint.txt
	rm -rf $(ACTIONLINT)
	$(or $(CONDA_CLIENT),$(error actionlint needs micromamba or conda)) create -q -y \
		-p "$(CURDIR)/$(ACTIONLINT)" --override-channels -c conda-forge --file $<
	touch $@

$(WINDOWS)/ready: pyproject.toml tools/requirements-wine.txt tools/wine_startup.py tools/requirements.txt tools/requirements-$(BLENDER).txt
	rm -rf $(WINDOWS)
	CONDA_SUBDIR=win-64 $(or $(CONDA_CLIENT),$(error Python for Windows needs micromamba or conda)) create -q -y \
		-p "$(CURDIR)/$(WINDOWS)" --override-channels -c conda-forge \
		--file tools/requirements-wine.txt python=$(PYTHON_VERSION)
	touch $@

$(NODE_TOOLS): tools/node/package.json
	cd tools/node && npm install --no-package-lock --ignore-scripts
	touch $@

clean:
	rm -rf build dist addon/native/lib $(NODE_TOOLS) .venv-* *.egg-info
