# Each target sets up what it needs in a virtual environment inside this folder. ARGS is passed on.
PYTHON ?= python3
ARGS ?=
BENCH ?= encode

.PHONY: serve test test-slow lint format bench clean

serve: .venv/.runtime
	.venv/bin/tokpin serve $(or $(ARGS),gpt2)

test: .venv/.dev
	.venv/bin/pytest $(ARGS)

test-slow: .venv/.dev
	.venv/bin/pytest -m slow $(ARGS)

lint: .venv/.dev
	.venv/bin/ruff format --check .
	.venv/bin/ruff check .
	.venv/bin/mypy
	.venv/bin/mypy deploy/image
	.venv/bin/lint-imports

format: .venv/.dev
	.venv/bin/ruff check --fix-only .
	.venv/bin/ruff format .

bench: .venv-bench/.peers
	.venv-bench/bin/python -m benchmarks.$(BENCH) $(ARGS)

clean:
	rm -rf .venv .venv-bench

.PRECIOUS: %/bin/pip
%/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "tokpin needs Python 3.11+. Try: make PYTHON=python3.11")'
	$(PYTHON) -m venv $*

.venv/.runtime: pyproject.toml | .venv/bin/pip
	@echo "Installing tokpin in .venv. This takes about a minute, once."
	.venv/bin/pip install --quiet -e .
	@touch $@

.venv/.dev: pyproject.toml | .venv/bin/pip
	@echo "Installing tokpin and its test tools in .venv. This takes a minute or two, once."
	.venv/bin/pip install --quiet -e '.[dev]'
	@touch $@ .venv/.runtime

.venv-bench/.peers: pyproject.toml benchmarks/requirements.txt | .venv-bench/bin/pip
	@echo "Installing tokpin and its peers in .venv-bench. This takes a minute or two, once."
	.venv-bench/bin/pip install --quiet -e . -r benchmarks/requirements.txt
	@touch $@
