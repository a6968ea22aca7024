# Each target makes its own environment, so it needs only Python 3.11 or later.
PYTHON ?= python3

# The path reaches the shell in a variable, so it may hold spaces, quotes and dollar signs.
ifeq ($(origin IMAGE),command line)
export DEMO_IMAGE := $(value IMAGE)
unexport IMAGE
endif

.PHONY: demo test examples-typed benchmark
.PRECIOUS: .venv-%/installed

demo: .venv-demo/installed
	@.venv-demo/bin/python examples/photo.py $${DEMO_IMAGE:+-- "$$DEMO_IMAGE"}

test: .venv-dev/installed
	.venv-dev/bin/python -m ruff check .
	.venv-dev/bin/python -m ruff format --check .
	.venv-dev/bin/python -m mypy
	.venv-dev/bin/lint-imports --no-cache
	.venv-dev/bin/python -m pytest -n 2 --dist worksteal $(if $(THOROUGH),--thorough)

# With the checkers' own defaults, as users run them. Some examples need PyTorch, which CI adds.
examples-typed: .venv-dev/installed
	.venv-dev/bin/python -m mypy --config-file= --check-untyped-defs examples
	.venv-dev/bin/python -m pyright --pythonpath .venv-dev/bin/python examples

benchmark: .venv-benchmarks/installed
	.venv-benchmarks/bin/python -m benchmarks

.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check --editable ".[$*]"
	@touch $@
