PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
# With these links, editors and mypy find twinshot.core and the other subpackages in the checkout.
LINKS := $(addprefix twinshot/,$(filter-out twinshot,$(patsubst %/__init__.py,%,$(wildcard */__init__.py))))

.PHONY: test lint demo

# Many tests wait on a simulated camera, so there are more processes than cores, and PyTorch gets one thread in each.
test: $(INSTALLED) .venv/basicsr | $(LINKS)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist loadfile

lint: $(INSTALLED) | $(LINKS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy -p twinshot

demo: $(INSTALLED) | $(LINKS)
	$(BIN)/twinshot demo demo

# A reader that one test uses. Its own requirements name nightly builds.
.venv/basicsr: $(INSTALLED)
	$(BIN)/pip install --quiet --no-deps --no-build-isolation basicsr==1.4.2
	touch $@

$(LINKS):
	ln -s ../$(@F) $@

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
