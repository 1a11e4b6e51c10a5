PYTHON ?= python3
BIN := .venv/bin
SOURCE := flows operations engine tasks planning connectors state delivery mapping config sandbox
STEPS ?= 100000
PLATFORM :=

.PHONY: demo test test-live simulate lint bench reference links types imports

demo: .venv/installed
	$(BIN)/waybill demo

# Many tests wait for a timeout or a server, so three processes keep two cores busy.
test: .venv/installed-test
	$(BIN)/pytest --numprocesses 3 --dist loadgroup

# A long traceback would print the servers' passwords among a function's arguments.
test-live: .venv/installed-test
	$(BIN)/pytest tests/live --verbose --tb=short $(ARGS)

# The order of a set of texts would otherwise differ between two runs with the same seed.
simulate: .venv/installed-test
	PYTHONHASHSEED=0 $(BIN)/python -m tests.simulation --steps $(STEPS) $(if $(SEED),--seed $(SEED)) \
		$(if $(PROJECT),--project "$(PROJECT)") $(if $(EXAMPLES),--examples $(EXAMPLES))

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(MAKE) --no-print-directory types imports
	$(MAKE) --no-print-directory types PLATFORM=win32

bench: .venv/installed-bench
	$(BIN)/python -m benchmarks $(ARGS)

reference: .venv/installed
	$(BIN)/python -P tests/reference_pages.py

# Static tools do not follow pyproject.toml's package-dir; this tree shows them the installed layout.
links:
	@mkdir -p build/links/waybill
	@find build/links/waybill -maxdepth 1 -type l ! -exec test -e {} \; -delete
	@for path in waybill/* $(SOURCE); do ln -sfn "../../../$$path" "build/links/waybill/$${path##*/}"; done

# A wrong link tree makes mypy pass on almost nothing, so its count of files is checked too.
types: links
	@files=$$(find waybill $(SOURCE) -name '*.py' | wc -l | tr -d ' '); \
	result=$$(cd build/links && $(abspath $(BIN))/mypy --config-file ../../pyproject.toml --cache-dir ../mypy$(PLATFORM) \
		$(if $(PLATFORM),--platform $(PLATFORM)) -p waybill); \
	status=$$?; echo "$$result"; [ $$status -eq 0 ] || exit $$status; \
	echo "$$result" | grep -q " $$files source files" || { echo "mypy should have read $$files files"; exit 1; }

imports: links
	cd build/links && $(abspath $(BIN))/lint-imports ../../pyproject.toml --no-cache

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/installed-%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@
