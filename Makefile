# pyenv obeys .python-version even where it lacks that version, hence the look from outside.
FIND_PYTHON := -c 'import os, sys; assert sys.version_info >= (3, 14); print(os.path.realpath(sys.executable))'
ifndef PYTHON
PYTHON := $(shell { python3 $(FIND_PYTHON) || python3.14 $(FIND_PYTHON) || python3.15 $(FIND_PYTHON) \
	|| (cd / && python3 $(FIND_PYTHON)); } 2>/dev/null)
endif
NAME_PYTHON := -c 'import sys, zlib; print(zlib.crc32(f"{sys.base_prefix} {sys.version}".encode()))'
PYTHON_ID := $(if $(PYTHON),$(shell "$(PYTHON)" $(NAME_PYTHON)))
ifeq ($(PYTHON_ID),)
$(error Stridula needs Python 3.14 or newer; name it with PYTHON=/path/to/python)
endif

BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
RUNS := .venv/.runs-$(PYTHON_ID)
READY := .venv/.ready-$(PYTHON_ID)

.PHONY: demo test lint wheel kafka soak bench

demo: $(RUNS)
	$(BIN)/stridula demo $(ARGS)

test: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: $(READY)
	$(BIN)/python -m tests.support.installed $(ARGS)

kafka: $(READY)
	$(BIN)/python -m tests.support.broker

soak: $(READY)
	$(BIN)/python -m benchmarks.soak $(ARGS)

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

# aiokafka has no build for 3.15. Its C parts are optional, and `true` as the compiler skips them.
$(RUNS): pyproject.toml constraints.txt
	@test "$$($(BIN)/python $(NAME_PYTHON) 2>/dev/null)" = $(PYTHON_ID) && $(BIN)/python -c 'import pip' 2>/dev/null \
		|| { echo "Making .venv with $(PYTHON)" && "$(PYTHON)" -m venv --clear .venv; }
	@$(INSTALL) aiokafka 2>/dev/null \
		|| { echo "Installing aiokafka without its C parts" && CC=true LDSHARED=true $(INSTALL) --no-cache-dir aiokafka; }
	$(INSTALL) --editable .
	@touch $@

$(READY): $(RUNS)
	$(INSTALL) --editable '.[dev]'
	@touch $@
