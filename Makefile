ENV := $(CURDIR)/.env/build
DEV := $(CURDIR)/.env/dev
export PATH := $(ENV)/bin:$(PATH)
# ccache needs these to cache the files that use a precompiled header.
export CCACHE_SLOPPINESS := pch_defines,time_macros,include_file_mtime,include_file_ctime
export CCACHE_DEPEND := 1
JOBS ?= $(shell nproc)

.PHONY: all env dev-env configure

all: configure
	@$(ENV)/bin/cmake --build build --parallel $(JOBS)

env:
	@scripts/make-env $(ENV) environment.yml

dev-env:
	@scripts/make-env $(DEV) environment-dev.yml

configure: env
	@[ build/build.ninja -nt $(ENV)/.installed-from ] || $(ENV)/bin/cmake --preset default --fresh --log-level=WARNING
