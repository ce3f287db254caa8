# Every target sets itself up: uv goes into .tools, everything else into .venv.
PYTHON ?= python3
UV := .tools/bin/uv
RUN := $(UV) run --quiet --python $(PYTHON)
# The tests start hundreds of processes, each of which would compile every module again.
unexport PYTHONDONTWRITEBYTECODE

VSCODE := clients/vscode
NPM_PACKAGES := $(VSCODE)/node_modules/.package-lock.json
MISSING := $(shell for tool in npm code-server chromium; do command -v $$tool >/dev/null || echo $$tool; done)

.PHONY: demo test test-windows lint vsix test-vscode lint-vscode screenshots clean

demo: $(UV)
	@echo '$$ irlens check examples/wrong-stride.xml examples/pinned-batch.xml'
	@$(RUN) --no-dev irlens check examples/wrong-stride.xml examples/pinned-batch.xml; test $$? -eq 1
	@echo; echo '$$ irlens fix examples/pinned-batch.xml -o build/any-batch.xml'
	@mkdir -p build
	@$(RUN) --no-dev irlens fix examples/pinned-batch.xml -o build/any-batch.xml
	@echo; echo '$$ irlens run build/any-batch.xml'
	@$(RUN) --no-dev irlens run build/any-batch.xml

test: $(UV)
	OPENBLAS_NUM_THREADS=1 $(RUN) pytest -q -n auto --maxprocesses 4 --dist loadfile --max-worker-restart 0
ifneq ($(if $(IRLENS_REQUIRE_EDITORS),,$(MISSING)),)
	@echo 'Skipped the tests of the VS Code extension. Not on PATH: $(MISSING)'
else
	$(MAKE) test-vscode
endif

test-windows: $(UV)
ifeq ($(shell uname -sm),Linux x86_64)
	.ci/install-windows
	IRLENS_TEST_WINDOWS=1 $(RUN) pytest -q tests/windows
else
	@echo 'Skipped the tests on Windows Python, which Wine runs only on Linux x86_64.'
endif

lint: $(UV)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) basedpyright

vsix: $(NPM_PACKAGES)
	npm --prefix $(VSCODE) run package

test-vscode: $(UV) vsix
	$(RUN) npm --prefix $(VSCODE) test

lint-vscode: $(NPM_PACKAGES)
	npm --prefix $(VSCODE) run lint

screenshots:
	IRLENS_SCREENSHOTS=1 IRLENS_REQUIRE_EDITORS=1 $(MAKE) test-vscode
	$(RUN) python docs/images/update.py

clean:
	rm -rf .editors .tools .venv build *.egg-info uv.lock $(addprefix $(VSCODE)/,build dist node_modules)

$(NPM_PACKAGES): $(VSCODE)/package-lock.json
	npm --prefix $(VSCODE) ci --ignore-scripts --no-audit --no-fund --loglevel error

$(UV):
	$(PYTHON) -m pip install --quiet --target .tools 'uv>=0.9,<1'
