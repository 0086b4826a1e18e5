# Every target makes the environments that it needs inside the checkout, under .env.
ENV := .env/build
DEV := .env/dev
JOBS ?= $(shell nproc)
export PATH := $(CURDIR)/$(ENV)/bin:$(PATH)
# Without these, ccache passes over every file that uses the precompiled header, or preprocesses it twice.
export CCACHE_SLOPPINESS := pch_defines,time_macros,include_file_mtime,include_file_ctime
export CCACHE_DEPEND := 1

CXX_FILES = $(shell git ls-files --cached --others --exclude-standard '*.h' '*.cpp')

.PHONY: all quickstart test lint format bench clean env dev-env configure

all: configure
	@$(ENV)/bin/cmake --build build --parallel $(JOBS)

quickstart: all
	@examples/quickstart.sh

test: configure dev-env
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

bench: all dev-env
	$(DEV)/bin/python bench/classify_speed.py

clean:
	rm -rf build

env:
	@scripts/make-env $(ENV) environment.yml

dev-env:
	@scripts/make-env $(DEV) environment-dev.yml

configure: env
	@[ build/build.ninja -nt $(ENV)/.installed-from ] || $(ENV)/bin/cmake --preset default --fresh --log-level=WARNING
