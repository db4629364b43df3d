# `make run` and `make test` set up all that they need. Pass options as ARGS, as in: make run ARGS="--port 8080"

UV := $(or $(shell command -v uv),.tools/uv/bin/uv)

.PHONY: run test test-all lint install

run: install
	@exec .venv/bin/weighbridge serve $(ARGS)

test: install
	.venv/bin/pytest --numprocesses=auto -m "not slow" $(ARGS)

test-all: install
	.venv/bin/pytest --numprocesses=auto $(ARGS)

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	WEIGHBRIDGE_DATA=.tools/data .venv/bin/mypy
	.venv/bin/lint-imports
	.venv/bin/djlint templates --check --lint --quiet

install: $(UV)
	$(UV) sync --frozen --quiet
	@.venv/bin/python -m compileall -q scheduler console api

# Debian's python3 comes without venv's own pip, so fall back on the system's.
.tools/uv/bin/uv:
	@echo "Installing uv into .tools"
	@(python3 -m venv .tools/uv && .tools/uv/bin/pip install --quiet uv) >/dev/null 2>&1 \
		|| (rm -rf .tools/uv && python3 -m pip install --quiet --target .tools/uv uv) \
		|| (echo "Could not install uv. Install it, or Python's venv or pip module, and run make again." >&2; exit 1)
