#!/usr/bin/env bash
set -euo pipefail

common=(-G Ninja -DCMAKE_BUILD_TYPE=Release -DCMAKE_PREFIX_PATH="$PREFIX")
if [ -n "${CCACHE_DIR:-}" ]; then
  export CCACHE_DEPEND=1 CCACHE_COMPILERCHECK=content
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
  common+=(-DCMAKE_CXX_COMPILER_LAUNCHER=ccache)
fi

# Open MPI is found relative to the library, so no path in a binary has to be rewritten on installing.
cmake -S . -B build "${common[@]}" -DCMAKE_UNITY_BUILD=ON -DLOCKSTEP_TESTS=OFF -DLOCKSTEP_MPI_PREFIX=..
cmake --build build --parallel "${JOBS:-$CPU_COUNT}"
cmake --install build --prefix "$PREFIX" --strip

cmake -S python -B build/python "${common[@]}" -DPython_EXECUTABLE="$PYTHON" -DLOCKSTEP_MODULE_RPATH="$PREFIX/lib"
cmake --build build/python --parallel "${JOBS:-$CPU_COUNT}"
cmake --install build/python --prefix "$SP_DIR" --strip
