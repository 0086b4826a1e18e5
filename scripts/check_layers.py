"""Checks that a folder includes only the layers below it, and that the host layers are free of LibTorch."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
ERRORS = "lockstep/error.h"  # The one public header that every layer shares.
TORCH_FOLDERS = {"ATen", "c10", "torch"}


def read_layers(root: Path, kind: str) -> list[str]:
    found = re.search(rf"set\(LOCKSTEP_{kind}_LAYERS ([a-z ]+)\)", (root / "cmake/layers.cmake").read_text())
    if found is None:
        sys.exit(f"cmake/layers.cmake does not set LOCKSTEP_{kind}_LAYERS")
    return found[1].split()


def includes(folder: Path) -> Iterator[tuple[str, str]]:
    """Where each include stands, and the first folder of what it names."""
    for path in sorted(folder.rglob("*")):
        if path.suffix in {".h", ".cpp", ".cu", ".cuh"}:
            for number, line in enumerate(path.read_text().splitlines(), 1):
                if (match := INCLUDE.match(line)) and match[1] != ERRORS:
                    yield f"{path}:{number}", match[1].split("/")[0]


def faults(root: Path) -> Iterator[str]:
    host = read_layers(root, "HOST")
    layers = host + read_layers(root, "TENSOR")
    # The public headers belong to the top layer, and its clients may use nothing else.
    banned = {root / client: {*layers, *TORCH_FOLDERS} for client in ("cli", "python", "serve")}
    banned |= {root / "include": set(layers), root / "examples": set(layers)}
    for folder in sorted(path for path in (root / "src").iterdir() if path.is_dir()):
        if folder.name not in layers:
            yield f"{folder}: not a layer; cmake/layers.cmake lists them"
            continue
        above = layers[layers.index(folder.name) + 1 :]
        banned[folder] = {*above, *(["lockstep"] if above else []), *(TORCH_FOLDERS if folder.name in host else [])}
    for folder, names in banned.items():
        for where, name in includes(folder):
            if name in names or name == "..":
                yield f"{where}: {folder.name} may not include from {name}"


def main() -> int:
    found = list(faults(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent))
    print("\n".join(found) or "layers: in order")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
