"""Checks the package's shape: its layers, that no modules import each other, and that no folder is crowded.

Every import counts: cimports, imports inside functions, and those under `TYPE_CHECKING`. A module is all the files of
one name (`.py`, `.pyx`, `.pxd`, `.pyi`).
"""

from __future__ import annotations

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PACKAGE = "oc_backend"
MOST_MODULES = 16

# For each folder, its layers from the lowest. The members of one layer do not import each other, and every module or
# folder in it must be listed. The package's `__init__` is its public face, which hosts use as any caller would.
LAYERS = {
    "": [
        "errors",
        "limits",
        "support",
        "grammar vocabulary",
        "core frontends",
        "compiling",
        "hosts",
        "cli",
        "__main__",
    ],
    "core": ["tokens", "lexer", "network", "machines", "endings rules", "masking", "drafting", "api"],
    "frontends.json_schema": ["options", "algebra", "plan read", "emit rules"],
}
# The public face hands out the Transformers host on first use.
LAZY_EXPORT = (PACKAGE, f"{PACKAGE}.hosts.transformers")

_FROM = re.compile(rf"^\s*from ({PACKAGE}[\w.]*|\.[\w.]*) c?import (\([^)]*\)|.*)", re.MULTILINE)
_PLAIN = re.compile(rf"^\s*c?import ({PACKAGE}[\w.]*)", re.MULTILINE)

Imports = dict[str, set[str]]


def read_imports(root: Path) -> Imports:
    """For each module of the package, the others that it imports."""
    texts: defaultdict[str, str] = defaultdict(str)
    for path in sorted((root / PACKAGE).rglob("*")):
        if path.suffix in (".py", ".pyx", ".pxd", ".pyi"):
            name = ".".join(path.relative_to(root).with_suffix("").parts).removesuffix(".__init__")
            texts[name] += path.read_text()
    imports: Imports = {}
    for module, text in texts.items():
        found = set(_PLAIN.findall(text))
        for source, names in _FROM.findall(text):
            if source.startswith("."):
                sys.exit(f"{module}: write its import from {source} in full")
            for name in re.findall(r"(\w+)(?: as \w+)?", re.sub("#.*", "", names)):
                found.add(f"{source}.{name}" if f"{source}.{name}" in texts else source)
        imports[module] = {target for target in found & texts.keys() - {module} if (module, target) != LAZY_EXPORT}
    return imports


def layer_faults(imports: Imports) -> Iterator[str]:
    for folder, layers in LAYERS.items():
        prefix = f"{PACKAGE}.{folder}." if folder else f"{PACKAGE}."
        height = {member: level for level, layer in enumerate(layers) for member in layer.split()}
        member_of = {name: name.removeprefix(prefix).split(".")[0] for name in imports if name.startswith(prefix)}
        for module, member in member_of.items():
            if member not in height:
                yield f"{module} is in no layer"
                continue
            for target in sorted(imports[module] & member_of.keys()):
                if member_of[target] != member and height.get(member_of[target], -1) >= height[member]:
                    yield f"{module} imports {target}, which is not in a lower layer"


def faults(imports: Imports) -> Iterator[str]:
    yield from layer_faults(imports)
    try:
        TopologicalSorter(imports).prepare()
    except CycleError as error:
        yield f"an import cycle: {' <- '.join(error.args[1])}"
    for folder, count in Counter(module.rpartition(".")[0] for module in imports).items():
        if count > MOST_MODULES:
            yield f"{folder} holds {count} modules, and {MOST_MODULES} is the most"


if __name__ == "__main__":
    sys.exit("\n".join(faults(read_imports(ROOT))) or 0)
