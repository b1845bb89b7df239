"""Prints docs/ops.md, from the op table of the server at the given address."""

import itertools
import sys
from collections.abc import Sequence

import tensorhold
from tensorhold import OpInfo

INTRODUCTION = """\
<!-- scripts/generate writes this page from the op table. -->
# Ops

Every op runs on the host and on a GPU, on views and on groups. [Semantics](semantics.md) has the
rules that they share, and [ND4J's names](nd4j.md) says which op stands for which of ND4J's.
"""


def count(bounds: tuple[int, int | None]) -> str:
    """Says how many operands an op takes."""
    least, most = bounds
    if most is None:
        return f"{least}+"
    return str(least) if least == most else f"{least} or {most}"


def attributes_of(op: OpInfo, left_out: set[tensorhold.AttributeInfo]) -> list[str]:
    """Describes each attribute."""
    kept = (attribute for attribute in op.attributes if attribute not in left_out)
    return [f"`{a.name}` ({a.type.replace('_', ' ')}): {a.summary}" for a in kept]


def section(category: str, ops: Sequence[OpInfo]) -> str:
    """Returns the table of a category, after the attributes that all its ops have."""
    shared = set(ops[0].attributes).intersection(*(op.attributes for op in ops))
    lines = [f"## {category}", ""]
    if shared:
        own = set(ops[0].attributes) - shared
        lines += ["All take:", "", *(f"- {line}" for line in attributes_of(ops[0], own)), ""]
    lines += ["| Op | In | Out | Result |", "|---|---|---|---|"]
    for op in ops:
        text = "<br>".join([op.summary, *attributes_of(op, shared)]).replace("*", r"\*")
        lines.append(f"| `{op.name}` | {count(op.inputs)} | {count(op.outputs)} | {text} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    with tensorhold.connect(sys.argv[1]) as hold:
        groups = itertools.groupby(hold.ops(), lambda op: op.category)
        print(INTRODUCTION, *(section(name, list(ops)) for name, ops in groups), sep="\n", end="")
