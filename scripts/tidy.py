"""Runs clang-tidy on the C++ code a folder at a time, as the build does. Arguments such as src/ops select layers."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD_ENV = (ROOT / ".env/build").resolve()
DATABASE = ROOT / "build/tidy"


def write_database() -> list[str]:
    """Lists the build's commands without GCC's precompiled header, which Clang can't read, and returns their files."""
    plain = ["-DCMAKE_UNITY_BUILD=ON", "-DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON"]
    configure = [str(BUILD_ENV / "bin/cmake"), "--preset", "default", "-B", str(DATABASE), *plain]
    result = subprocess.run(configure, cwd=ROOT, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(result.stderr)
    files = {entry["file"] for entry in json.loads((DATABASE / "compile_commands.json").read_text())}
    return sorted(file for file in files if not file.endswith("generated/empty.cpp"))


def toolchain() -> list[str]:
    """Points Clang at the headers that the environment's GCC finds by itself."""
    sysroot = next(BUILD_ENV.glob("*-conda-linux-gnu/sysroot"))
    flags = [f"--target={sysroot.parent.name}", f"--gcc-toolchain={BUILD_ENV}", f"--sysroot={sysroot}"]
    return [f"--extra-arg={flag}" for flag in [*flags, f"-isystem{BUILD_ENV}/include", "-w"]]


def passes(source: str) -> bool:
    command = [str(ROOT / ".env/dev/bin/clang-tidy"), "--quiet", "-p", str(DATABASE), *toolchain(), source]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    sources = [file for file in write_database() if not sys.argv[1:] or any(part in file for part in sys.argv[1:])]
    if not sources:
        sys.exit("no unit of the build matches that")
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(passes, sources)).count(False)
    print(f"clang-tidy: {len(sources)} units, {failures} with findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
