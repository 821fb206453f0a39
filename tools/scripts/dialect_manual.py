#!/usr/bin/env python3
"""Prints docs/dialect.md from the Markdown that mlir-tblgen makes of the dialect's definitions.

tools/scripts/dialect_manual.py build/generated/dialects/hlx/Dialect.md > docs/dialect.md
"""

import re
import sys
from pathlib import Path

DEFINITIONS = Path(__file__).resolve().parents[2] / "dialects" / "hlx"
GROUPS = ["Structure", "Primitives", "Composites", "Products"]

PREAMBLE = """<!-- Generated from dialects/hlx/*.td by tools/scripts/dialect_manual.py. Edit those instead. -->
# The hlx dialect

{overview}

`hlxc MODEL --emit import` prints a model in this form, and `hlx-opt` runs single passes on it. The float64 interpreter
in `compiler/ir/interpreter` is the executable definition of every op."""


def sections(text: str, heading: str) -> dict[str, str]:
    """The text under each heading that matches, by the heading's group."""
    parts = re.split(f"^{heading}.*\n", text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def describe(name: str, text: str, words: dict[str, list[str]]) -> str:
    """Keeps the summary, the syntax and the description. Tables become one line of names."""
    prose, *_ = re.split(r"^(?:Traits:|Interfaces:|#### )", text, flags=re.MULTILINE)
    prose = re.sub(r"^_(.*)_$", r"\1.", prose.strip(), count=1, flags=re.MULTILINE)
    prose = prose.replace("Syntax:\n\n", "").replace("operation ::= ", "").replace("\n" + " " * 14, "\n  ")
    facts = []
    for title, table in sections(text, r"#### (\w+):").items():
        names = [f"`{item}`" for item in re.findall(r"^\| `(\w+)`", table, re.MULTILINE)]
        for item, kind in re.findall(r"<code>(\w+)</code></td><td>::\w+::(\w+)Attr", table):
            names.append(f"`{item}` ({', '.join(words[kind])})" if kind in words else f"`{item}`")
        facts.append(f"- {title}: {', '.join(names)}")
    return "\n\n".join([f"### `hlx.{name}`", prose, "\n".join(facts)]).rstrip()


def main() -> None:
    head, rest = Path(sys.argv[1]).read_text().split("[TOC]")
    operations, enums = rest.split("\n## Enums\n")
    words = {name: re.findall(r"`\d+` \| (\w+) \|", table) for name, table in sections(enums, r"### (\w+)").items()}
    texts = sections(operations, r"### `hlx\.(\w+)`")
    parts = [PREAMBLE.format(overview=head.strip().split("\n\n")[-1])]
    for group in GROUPS:
        parts.append(f"## {group}")
        source = (DEFINITIONS / f"{group}.td").read_text()
        parts += [
            describe(name, texts.pop(name), words) for name in re.findall(r'^def \w+ : \w+<"(\w+)"', source, re.M)
        ]
    if texts:
        sys.exit(f"no group has these ops: {', '.join(texts)}")
    print("\n\n".join(parts))


if __name__ == "__main__":
    main()
