PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

.PHONY: demo test jobs-test thorough-test bounds-test cluster-test connect-test oldest-test lint bench java

demo: java $(VENV)/.spark
	$(BIN)/bnspark sample --config conf/sample.toml
	$(BIN)/bnspark fit --config conf/fit.toml
	@echo; echo "Learned probabilities, with the true ones in brackets:"; echo
	@$(BIN)/bnspark show build/demo/model --beside conf/wet-grass.toml

test: java $(VENV)/.dev
	$(BIN)/pytest -q --numprocesses 2 --dist loadgroup

jobs-test: java $(VENV)/.dev
	$(BIN)/pytest -q --numprocesses 2 tests/jobs

thorough-test: java $(VENV)/.dev
	$(BIN)/pytest -q --numprocesses 2 tests/thorough

# numba's cache does not know whether its code checks bounds, so this has one of its own.
bounds-test: $(VENV)/.dev
	NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=build/checked-kernels $(BIN)/pytest -q tests/inference tests/prediction/test_queries.py \
		tests/missingness/test_missingness.py tests/learning/test_sampled.py tests/api/test_predict.py tests/search

cluster-test: java $(VENV)/.dev
	$(BIN)/pytest -q tests/cluster -k "$(ONLY)"

connect-test: java $(VENV)/.dev
	SPARK_REMOTE='local[2,3]' $(BIN)/pytest -q tests/spark

oldest-test: java
	$(MAKE) VENV=.venv-oldest .venv-oldest/.oldest
	.venv-oldest/bin/pytest -q tests/spark

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: java $(VENV)/.bench
	$(BIN)/python -m benchmarks $(ONLY)

java:
	@"$(if $(JAVA_HOME),$(JAVA_HOME)/bin/)java" -version >/dev/null 2>&1 || { \
		echo "Spark needs Java, and none was found. Install Java 17 (apt install openjdk-17-jre-headless, or"; \
		echo "brew install openjdk@17), and set JAVA_HOME if it is not on PATH."; exit 1; } >&2

# One stamp for each extra of pyproject.toml.
$(VENV)/.%: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable ".[$*]"
	touch $@
