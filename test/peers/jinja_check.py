"""Compares HLX's Jinja with Python's, as `transformers` sets it up.

    tools/dev build print-templates
    tools/dev exec PYTHON test/peers/jinja_check.py

Checks that test/text/jinja_cases.jsonl says what Python writes. Then both render random expressions, and random mixes
of tags and white space. Wherever Python gives a text, HLX must give the same.
"""

import argparse
import copy
import json
import random
import subprocess
import sys
import warnings
from pathlib import Path

from transformers.utils.chat_template_utils import _compile_jinja_template

ROOT = Path(__file__).resolve().parents[2]
ATOMS = [
    "s",
    "n",
    "x",
    "nothing",
    "missing",
    "list",
    "words",
    "dict",
    "people",
    "0",
    "1",
    "-2",
    "0.5",
    "true",
    "''",
    "'l'",
    "'name'",
    "[]",
    "(1,2)",
    "people[0]",
]
OPERATORS = ["+", "-", "*", "/", "//", "~", "==", "!=", "<", ">=", "and", "or", "in", "not in"]
SUFFIXES = [
    "[0]",
    "[-1]",
    ".name",
    ".strip()",
    ".split()",
    ".upper()",
    ".get('b')",
    ".startswith('l')",
    "|trim",
    "|length",
    "|first",
    "|last",
    "|list",
    "|string",
    "|tojson",
    "|tojson(indent=1)",
    "|default(1)",
    "|join('-')",
    "|int",
    "|float",
    "|abs",
    "|round",
    "|sort",
    "|title",
    "|sum",
    "|max",
    "|capitalize",
    "|unique|list",
    "|reverse|list",
    "|select|list",
    "|map('string')|list",
    "|dictsort",
    "|indent",
    "|items|list",
    "|selectattr('pet')|list",
    "|replace('l',1)",
]
TESTS = ["defined", "none", "string", "mapping", "iterable", "sequence", "number", "true", "odd"]
SPACES = ["", " ", "\n", "\n  ", " \n", "\n\n", "a", " a\n\t", "\r\n"]


def expression(generator, depth):
    if depth == 0:
        return generator.choice(ATOMS)
    first, second, third = (expression(generator, generator.randrange(depth)) for _ in range(3))
    operator, suffix, test = map(generator.choice, (OPERATORS, SUFFIXES, TESTS))
    forms = [f"{first} {operator} {second}", f"({first} {operator} {second})", f"({first}){suffix}"] * 2
    forms += [f"({first} is {test})", f"(not {first})", f"({first} if {second} else {third})", f"[{first}, {second}]"]
    forms += [f"(({first})|string)[1:-1]", f"(({first})|list)[::-2]"]
    return generator.choice(forms)


def layout(generator, depth):
    def tag(opening, text, closing):
        before, after = (generator.choice(["", "", "-", "+" if closing != "}}" else ""]) for _ in range(2))
        return f"{generator.choice(SPACES)}{opening}{before} {text} {after}{closing}{generator.choice(SPACES)}"

    if depth == 0:
        return generator.choice([tag("{{", "n", "}}"), tag("{#", "c", "#}"), tag("{%", "set n = n + 1", "%}")])
    opening = generator.choice(["if n", "for i in (1, 2)", "with", "filter upper"])
    inside = layout(generator, depth - 1) + layout(generator, 0)
    return tag("{%", opening, "%}") + inside + tag("{%", "end" + opening.split()[0], "%}")


def in_python(source, variables):
    try:
        return _compile_jinja_template(source).render(**copy.deepcopy(variables))  # `indent` changes a list.
    except Exception:
        return None


def in_hlx(sources, variables):
    lines = "".join(json.dumps(value) + "\n" for value in [variables, *sources])
    done = subprocess.run(
        [ROOT / "build/test/bin/print-templates"], input=lines.encode(), capture_output=True, check=True
    )
    return [json.loads(line) for line in done.stdout.splitlines()]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=10_000, help="of random templates")
    count, generator = parser.parse_args().count, random.Random(0)
    warnings.simplefilter("ignore", SyntaxWarning)
    variables, *cases = map(json.loads, (ROOT / "test/text/jinja_cases.jsonl").read_bytes().splitlines())
    faults = [f"the file is wrong for {source!r}" for source, text in cases if in_python(source, variables) != text]

    sources = [f"{{{{ {expression(generator, 3)} }}}}" if i % 4 else layout(generator, 2) for i in range(count)]
    equal = lenient = 0
    for source, ours in zip(sources, in_hlx(sources, variables), strict=True):
        theirs = in_python(source, variables)
        if theirs is None and isinstance(ours, str):
            lenient += 1
        elif theirs == (ours if isinstance(ours, str) else None):
            equal += 1
        else:
            faults.append(f"{source!r}: Python {theirs!r}, HLX {ours!r}")
    print(*faults[:20], f"{equal} agree, {lenient} fail only in Python, {len(faults)} differ", sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
