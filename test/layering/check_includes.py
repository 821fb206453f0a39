"""Checks that a library includes headers only from itself and from the libraries that CMake links it to.

Every folder is on the include path, so the compiler would accept an include that goes against the layering.
The argument is a file with a line for each library: its name, its folder and what it links to.
"""

import re
import sys
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def read_libraries(path):
    """The library of each folder, and all that each library may use. A cycle raises an error."""
    rows = [line.split() for line in Path(path).read_text().splitlines()]
    owners = {Path(folder): name for name, folder, *_ in rows if not folder.startswith("test")}
    links = {name: set(linked) for name, _, *linked in rows}
    usable = {}
    for name in TopologicalSorter(links).static_order():
        usable[name] = {name}.union(*(usable[linked] for linked in links.get(name, ())))
    return owners, usable


def main():
    owners, usable = read_libraries(sys.argv[1])

    def owner_of(file):
        return next((owners[folder] for folder in file.parents if folder in owners), None)

    sources = {path.relative_to(ROOT) for folder in owners for path in (ROOT / folder).rglob("*")}
    faults = [
        f"{source} includes {header}, but {owner_of(source)} does not link to {owner_of(header)}"
        for source in sorted(sources)
        if source.suffix in (".cpp", ".h")
        for header in map(Path, re.findall(r'^#include "(.+)"', (ROOT / source).read_text(), re.MULTILINE))
        if header in sources and owner_of(header) not in usable[owner_of(source)]
    ]
    print(*faults, f"{len(sources)} files in {len(owners)} libraries", sep="\n")
    return bool(faults) or not sources


if __name__ == "__main__":
    sys.exit(main())
