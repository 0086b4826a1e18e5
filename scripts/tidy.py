"""Runs clang-tidy on the given C++ sources, or on all of them, with the flags that the build uses."""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD_ENV = (ROOT / ".env/build").resolve()
DATABASE = ROOT / "build/tidy"


def write_database() -> list[str]:
    """Rewrites GCC's commands for Clang, and returns the project's sources."""
    sysroot = next(BUILD_ENV.glob("*-conda-linux-gnu/sysroot"))
    toolchain = (
        f" --target={sysroot.parent.name} --gcc-toolchain={BUILD_ENV} --sysroot={sysroot}"
        f" -isystem {BUILD_ENV}/include -w"
    )
    entries = json.loads((ROOT / "build/compile_commands.json").read_text())
    entries = [entry for entry in entries if not Path(entry["file"]).is_relative_to(ROOT / "build")]
    for entry in entries:
        # Clang can't read GCC's precompiled header. Without it, a missing include shows too.
        entry["command"] = re.sub(r" -include \S+cmake_pch\.hxx", "", entry["command"]) + toolchain
    DATABASE.mkdir(exist_ok=True)
    (DATABASE / "compile_commands.json").write_text(json.dumps(entries))
    return sorted({entry["file"] for entry in entries})


def passes(source: str) -> bool:
    command = [str(ROOT / ".env/dev/bin/clang-tidy"), "--quiet", "-p", str(DATABASE), source]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    everything = write_database()
    sources = sys.argv[1:] or everything
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(passes, sources)).count(False)
    print(f"clang-tidy: {len(sources)} files, {failures} with findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
