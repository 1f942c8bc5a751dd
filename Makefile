# Every target sets up what it needs. Pass options with ARGS, as in `make sim ARGS="--seed 7"`.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
ARGS ?=
BUILT_IN := conv fast fast-sad fast-sad8 pointwise ternary ternary-conv ternary-maxpool ternary-avgpool ternary-fc

.PHONY: sim fuzz vectors test lint rtl bench nightly clean

sim: $(VENV)/.all
	$(BIN)/bittrue cosim examples/gain --no-html
	$(BIN)/bittrue halide examples/halide/fast.py --no-html
	$(BIN)/bittrue sim $(ARGS)

fuzz: $(VENV)/.all
	for bench in $(or $(BENCH),$(BUILT_IN)); do $(BIN)/bittrue fuzz $$bench $(ARGS) || exit; done

vectors: $(VENV)/.all
	$(BIN)/bittrue export $(or $(BENCH),fast) --out bittrue-out/vectors $(ARGS)

test: $(VENV)/.dev
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(BIN)/python tests/lint_rtl.py

rtl: $(VENV)/.all
	$(BIN)/python -m bittrue.testbenches.kernels rtl/exported

bench: $(VENV)/.dev
	status=0; for name in $(or $(ONLY),speed); do \
		$(BIN)/python benchmarks/$$name.py $(ARGS) || status=1; done; exit $$status

nightly: $(VENV)/.dev
	HYPOTHESIS_PROFILE=nightly $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal
	$(BIN)/python tests/check_install.py sdist git
	$(MAKE) sim ARGS="--examples 2000 --seed $$(date +%Y%m%d)"
	$(BIN)/bittrue sim --bus-models cocotbext
	$(MAKE) fuzz ARGS="--examples 20000 --seed $$(date +%Y%m%d)"

clean:
	rm -rf $(VENV) bittrue-out

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "bittrue needs Python 3.11 or later. Name one with: make PYTHON=python3.11"; exit 1; }
	$(PYTHON) -m venv $(VENV)

# A stamp for each extra, so that `make sim` does not wait for the tests' packages.
$(VENV)/.all $(VENV)/.dev: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Python packages into $(VENV)"
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[$*]'
	@touch $@
