# Every target makes the environments that it needs inside the checkout, under .env.
ENV := .env/build
DEV := .env/dev
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 120
export PATH := $(CURDIR)/$(ENV)/bin:$(PATH)
# Without these, ccache passes over every file that uses the precompiled header, or preprocesses it twice.
export CCACHE_SLOPPINESS := pch_defines,time_macros,include_file_mtime,include_file_ctime
export CCACHE_DEPEND := 1

CXX_FILES = $(shell git ls-files --cached --others --exclude-standard '*.h' '*.cpp')

.PHONY: all quickstart test lint format docs fuzz bench soak clients wheel conda-package check-packages clean env dev-env configure

all: configure
	@$(ENV)/bin/cmake --build build --parallel $(JOBS)

quickstart: all
	@examples/quickstart.sh

test: configure dev-env clients
	@$(ENV)/bin/cmake --build build --parallel $(JOBS) --target all tests
	OMP_WAIT_POLICY=passive $(ENV)/bin/ctest --test-dir build --parallel $(JOBS) --verbose --no-tests=error
	$(DEV)/bin/python -m pytest --quiet --numprocesses $(JOBS) --dist loadfile

lint: env dev-env
	@$(DEV)/bin/clang-format --dry-run --Werror $(CXX_FILES)
	$(DEV)/bin/ruff format --check
	$(DEV)/bin/ruff check
	$(DEV)/bin/mypy
	$(DEV)/bin/python scripts/check_layers.py
	$(DEV)/bin/python scripts/tidy.py

format: dev-env
	@$(DEV)/bin/clang-format -i $(CXX_FILES)
	$(DEV)/bin/ruff format

docs: all dev-env
	$(DEV)/bin/python scripts/option_reference.py

fuzz: env dev-env
	@JOBS=$(JOBS) scripts/fuzz $(FUZZ_SECONDS)

bench: all dev-env
	$(DEV)/bin/python -m pip install --quiet --requirement bench/requirements.txt
	$(DEV)/bin/python bench/speed.py

soak: all dev-env
	$(DEV)/bin/python bench/soak.py

# Installs the build into build/python/lockstep, laid out as in a wheel, and builds on that as a user would: the Python
# module, for the Python of $(DEV), and the example of a custom task.
INSTALLED := $(CURDIR)/build/python/lockstep
clients: all dev-env
	@rm -rf build/python
	@$(ENV)/bin/cmake --install build --prefix $(INSTALLED) > /dev/null
	@$(ENV)/bin/cmake -S python --preset default --log-level=WARNING -DCMAKE_COMPILE_WARNING_AS_ERROR=ON \
	  -DCMAKE_PREFIX_PATH=$(INSTALLED) -DPython_EXECUTABLE=$(CURDIR)/$(DEV)/bin/python > /dev/null
	@$(ENV)/bin/cmake --build build/python-module --parallel $(JOBS)
	@$(ENV)/bin/cmake --install build/python-module --prefix $(CURDIR)/build/python > /dev/null
	@$(ENV)/bin/cmake -S examples/custom-task -B build/custom-task -G Ninja --log-level=WARNING \
	  -DCMAKE_PREFIX_PATH=$(INSTALLED) -DCMAKE_CXX_COMPILER=g++ -DCMAKE_CXX_COMPILER_LAUNCHER=ccache > /dev/null
	@$(ENV)/bin/cmake --build build/custom-task

wheel:
	LOCKSTEP_BUILD_DIR=$(CURDIR)/.env $(or $(PYTHON),python3) -m pip wheel --no-deps --verbose --wheel-dir dist .

conda-package:
	@scripts/make-env .env/conda packages/conda/environment.yml
	.env/conda/bin/rattler-build build --recipe packages/conda --channel conda-forge --no-build-id --output-dir dist/conda

check-packages:
	packages/check

clean:
	rm -rf build

env:
	@scripts/make-env $(ENV) environment.yml

dev-env:
	@scripts/make-env $(DEV) environment-dev.yml

configure: env
	@[ build/build.ninja -nt $(ENV)/.installed-from ] || $(ENV)/bin/cmake --preset default --fresh --log-level=WARNING
