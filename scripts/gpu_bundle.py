"""Packs what scripts/gpu_check.py needs on a GPU host that has pip's torch and a compiler, but no conda or network."""

import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENV = ROOT / ".env/build"
DATA = Path(os.environ.get("LOCKSTEP_DATA", ROOT.parent / "shared/data"))
BUNDLE = ROOT / "gpu-bundle.tar.xz"
MOST_BYTES = 50_000_000

# Of environment.yml's packages, those that the host brings itself or can do without.
HOSTS_OWN = {"gxx", "cmake", "ninja", "ccache", "mold", "pkg-config", "libtorch"}
# What those in environment.yml depend on for more than a shared library.
ALSO = ["libpmix", "libzlib"]
# One OpenMP pool must serve LibTorch and us, and pip's torch brings GNU's.
OPENMP = {"libgomp.so.1", "libomp.so"}
UNUSED = re.compile(r"share/(doc|man|info|locale|licenses)/|ssl/|.*\.mod$|lib/lib(mpi_|oshmem)|bin/(osh|shmem)")
PYTHON_PACKAGES = ["pytest", "pytest-xdist", "execnet", "iniconfig", "packaging", "pluggy", "pygments"]
DATA_FILES = ["sst2/sentences.tsv", "wikitext2/test.txt", "vocab/uncased/vocab.txt"]


def package_files() -> Iterator[Path]:
    listed = re.findall(r"^  - ([\w-]+)", (ROOT / "environment.yml").read_text().split("dependencies:")[1], re.M)
    wanted = {*listed, *ALSO} - HOSTS_OWN
    for record in (ENV / "conda-meta").glob("*.json"):
        if record.stem.rsplit("-", 2)[0] in wanted:
            yield from (ENV / name for name in json.loads(record.read_text())["files"] if not UNUSED.match(name))


def needed_by(path: Path) -> Iterator[Path]:
    """What a link points to, or the environment's libraries that a program or library loads."""
    if path.is_symlink():
        yield Path(os.path.normpath(path.parent / path.readlink()))
    elif is_binary(path):
        entries = subprocess.check_output([tool("readelf"), "-d", path], text=True)
        yield from (ENV / "lib" / name for name in re.findall(r"\(NEEDED\).*\[(.+)\]", entries) if name not in OPENMP)


def is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        return not path.is_symlink() and file.read(4) == b"\x7fELF"


def tool(name: str) -> Path:
    return next((ENV / "bin").glob(f"*-linux-gnu-{name}"))


def environment_files() -> list[Path]:
    # The libraries were built for a newer libstdc++ than the host may have, so that one is linked too.
    waiting = [*package_files(), ENV / "lib/libstdc++.so"]
    found: set[Path] = set()
    while waiting:
        path = waiting.pop()
        if path not in found and path.is_file():
            found.add(path)
            waiting += needed_by(path)
    return sorted(found)


def add_environment(bundle: tarfile.TarFile) -> None:
    for path in environment_files():
        name = f"prefix/{path.relative_to(ENV)}"
        if is_binary(path):
            with tempfile.TemporaryDirectory() as folder:
                copy = shutil.copy(path, folder)
                subprocess.run([tool("strip"), "--strip-unneeded", copy], check=True)
                bundle.add(copy, name)
        else:
            bundle.add(path, name)


def add_python_packages(bundle: tarfile.TarFile) -> None:
    for package in PYTHON_PACKAGES:
        for file in importlib.metadata.files(package) or []:
            if file.suffix != ".pyc" and ".." not in file.parts and Path(file.locate()).is_file():
                bundle.add(file.locate(), f"python/{file}")


def main() -> None:
    with tarfile.open(BUNDLE, "w:xz", preset=2) as bundle:
        add_environment(bundle)
        add_python_packages(bundle)
        for name in DATA_FILES:
            if (DATA / name).exists():
                bundle.add((DATA / name).resolve(), f"data/{name}")
            else:
                print(f"warning: {DATA / name} is absent, so the check will time nothing. Set LOCKSTEP_DATA.")
    size = BUNDLE.stat().st_size
    print(f"{BUNDLE.name}: {size / 1e6:.1f} MB. Copy it with the checkout, and run `make gpu-check` there.")
    if size >= MOST_BYTES:
        sys.exit(f"error: the bundle should be under {MOST_BYTES / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
