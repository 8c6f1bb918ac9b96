PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test install

demo: install
	$(BIN)/mmdet-nan demo

test: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadfile

# Not an editable install, in which mim finds no tools.
install: $(VENV)/.ready
	rm -rf build
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --force-reinstall .

$(VENV)/.ready: setup.cfg requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install ".[standalone,survey,onnx,dev]"
	touch $@
