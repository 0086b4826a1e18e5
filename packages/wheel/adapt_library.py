"""Usage: adapt_library.py LIBRARY FOLDER

Copies a library that GCC 14 or later compiled, so that it loads with the libstdc++ of GCC 12. All that conda's builds
need of a newer one is __cxa_call_terminate, which notes the exception and calls std::terminate. The copy calls that.
"""

import struct
import sys
from pathlib import Path

from elftools.elf.elffile import ELFFile

NEW_SYMBOL, NEW_VERSION = b"__cxa_call_terminate", "CXXABI_1.3.15"
OLD_SYMBOL, OLD_VERSION = b"_ZSt9terminatev", "GLIBCXX_3.4"


def needed_versions(elf: ELFFile) -> dict[str, tuple[int, int, int]]:
    """For each version that the library needs: where its entry lies in the file, its hash, and where its name does."""
    section = elf.get_section_by_name(".gnu.version_r")
    versions = {}
    start = section["sh_offset"]
    for library, entries in section.iter_versions():
        offset = start + library["vn_aux"]
        for entry in entries:
            versions[entry.name] = (offset, entry["vna_hash"], entry["vna_name"])
            offset += entry["vna_next"]
        start += library["vn_next"]
    return versions


def main(library: Path, folder: Path) -> None:
    image = bytearray(library.read_bytes())
    with library.open("rb") as file:
        elf = ELFFile(file)
        versions = needed_versions(elf)
        names = elf.get_section_by_name(".dynstr")["sh_offset"]
    if NEW_VERSION in versions:
        name = image.index(NEW_SYMBOL + b"\0", names)
        image[name : name + len(OLD_SYMBOL) + 1] = OLD_SYMBOL + b"\0"
        entry = versions[NEW_VERSION][0]
        _, old_hash, old_name = versions[OLD_VERSION]
        struct.pack_into("=I", image, entry, old_hash)  # Elf64_Vernaux: hash, flags, index, name, next
        struct.pack_into("=I", image, entry + 8, old_name)
    (folder / library.name).write_bytes(image)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
