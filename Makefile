# `make demo` and `make test` set up all that they need, in .venv and .redis.
PYTHON ?= $(shell for name in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
CONDA := $(shell command -v micromamba || command -v conda)
export PATH := $(PATH):$(CURDIR)/.redis/bin

# The tests start hundreds of processes, which must not each compile the source.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint docs bench redis

demo: .venv/product redis
	@.venv/bin/stream-recs demo

# Many tests wait for other processes, so it takes more workers than cores to keep two cores busy.
test test-slow: export OPENBLAS_NUM_THREADS = 1
test: .venv/with-dev redis
	.venv/bin/pytest -n 4 --dist worksteal -m "not slow"

test-slow: .venv/with-dev redis .tools/axe
	.venv/bin/pytest -n 3 --dist worksteal -m slow $(ONLY)

lint: .venv/with-dev
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports --no-cache

docs: .venv/with-dev
	.venv/bin/python -m tests.support.reference_page

bench: .venv/with-dev .venv/with-bench redis
	.venv/bin/python -m benchmarks

.venv/bin/pip:
	@test -n "$(PYTHON)" || { echo "stream-recs needs Python 3.11 or later"; exit 1; }
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --editable .
	@touch $@

.venv/with-%: pyproject.toml | .venv/bin/pip
	.venv/bin/pip install --quiet --no-compile --editable '.[$*]'
	@touch $@ .venv/product

# With no server and no conda, the embedded store falls back on the Valkey that pip installed.
redis:
	@command -v redis-server >/dev/null || command -v valkey-server >/dev/null || test -z "$(CONDA)" || \
		"$(CONDA)" create --yes --quiet --prefix "$(CURDIR)/.redis" --override-channels --channel conda-forge \
		redis-server >&2 || echo "conda could not install Redis, so the bundled Valkey will be used" >&2

# The browser tests check each view with axe, and skip that without it.
.tools/axe:
	@! command -v npm >/dev/null || npm install --silent --no-save --no-package-lock --prefix $@ axe-core@4.14
