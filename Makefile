PYTHON ?= python3
BIN := .venv/bin
UV := .uv/bin/uv

.PHONY: run test lab

run: .venv/installed
	$(BIN)/ridgelab run --out outputs

lab: .venv/installed
	$(BIN)/jupyter lab notebooks

test: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal

# Any Python can install uv. It starts outside the checkout, where pyenv does not insist on .python-version.
$(UV):
	cd / && $(PYTHON) -m venv "$(CURDIR)/.uv"
	.uv/bin/pip install --quiet uv

# uv finds the interpreter that .python-version names, or downloads it.
.venv/pyvenv.cfg: .python-version | $(UV)
	$(UV) venv --quiet --clear --seed .venv

# Without bytecode, each process that cannot write it spends three times as long importing torch.
.venv/installed: .venv/pyvenv.cfg pyproject.toml constraints.txt | $(UV)
	$(UV) pip install --python $(BIN)/python --compile-bytecode --constraint constraints.txt --editable '.[dev]'
	touch $@
