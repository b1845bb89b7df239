"""The names that programs rely on, and the baseline that each release must keep.

buf compares the contract. A line of the baseline is a name, a colon, and what holds of it.
Run this to add what is new.
"""

import dataclasses
import inspect
import re
import subprocess
import tempfile

import numpy as np

import tensorhold
from servers import BIN, METRICS, ROOT, Server, clean_environment

BASELINE = ROOT / "tests" / "baseline" / "surface.txt"
# A server without GPUs has no series of it.
ONLY_WITH_GPUS = "metric tensorhold_link_info"


def counts(noun, bounds):
    """A wider range keeps every word of a narrower one."""
    least, most = bounds
    allowed = range(least, 4 if most is None else most + 1)
    return {f"{noun}={count}" for count in [*allowed, *["any"] * (most is None)]}


def ops(hold):
    for op in hold.ops():
        attributes = {f"{a.name}:{a.type}" for a in op.attributes}
        yield f"op {op.name}", counts("in", op.inputs) | counts("out", op.outputs) | attributes


def metrics(server, hold):
    hold.put("x", np.ones(1))
    text = server.scrape()
    for name, kind in re.findall(r"^# TYPE ((?:tensorhold|process)_\w+) (\w+)", text, re.MULTILINE):
        labels = re.search(rf"^{name}(?:_count)?(\{{.*\}})? ", text, re.MULTILINE)[1] or ""
        keys = sorted(re.findall(r'(\w+)="', labels))
        yield f"metric {name}", {kind, "labels=" + ",".join(keys)}
    for label in ("path", "phase"):
        yield f"label {label}", set(re.findall(rf'\b{label}="(\w+)"', text))


def flags(program, *subcommand, **variables):
    words = [BIN / program, *subcommand, "--help"]
    text = subprocess.check_output(words, env=clean_environment(**variables), text=True)
    text = text.partition("\nExamples:")[0]
    options, _, subcommands = text.partition("\nSubcommands:")
    listed = re.findall(r"^  (-\S+)", options, re.MULTILINE)
    twins = re.findall(r"Env:(\w+)", options)
    name = " ".join(["command", program, *subcommand])
    yield name, {*(flag for both in listed for flag in both.split(",")), *twins}
    for names in re.findall(r"^  (\w+(?:, \w+)*)", subcommands, re.MULTILINE):
        for own in names.split(", "):
            yield from flags(program, *subcommand, own)


def parameters(function):
    found, required = set(), []
    for place, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            found.add("*" if parameter.kind == parameter.VAR_POSITIONAL else "**")
        elif name != "self":
            found.add(name if parameter.kind == parameter.KEYWORD_ONLY else f"{name}@{place}")
            required += [name] * (parameter.default is parameter.empty)
    return found | {"requires=" + ",".join(required)}


def python():
    for name in tensorhold.__all__:
        value = getattr(tensorhold, name)
        if inspect.isfunction(value):
            yield f"python {name}", parameters(value)
        elif dataclasses.is_dataclass(value):
            yield f"python {name}", {field.name for field in dataclasses.fields(value)}
        elif inspect.isclass(value):
            members = {k: v for k, v in inspect.getmembers(value) if not k.startswith("_")}
            yield f"python {name}", members.keys() - dir(Exception)
            for key, member in members.items():
                if inspect.isfunction(member):
                    yield f"python {name}.{key}", parameters(member)


def current():
    with (
        tempfile.TemporaryDirectory() as folder,
        Server("--data-dir", folder, "--logical-devices", "2", *METRICS) as server,
        server.connect() as hold,
    ):
        # `run` shows its flags only for an op, which it looks up on the server.
        running = flags("tensorhold", "run", "copy", TENSORHOLD_SERVER=server.address)
        served = [*ops(hold), *metrics(server, hold), *running]
    return dict([*served, *flags("tensorhold-server"), *flags("tensorhold"), *python()])


def recorded():
    lines = (line.partition(":") for line in BASELINE.read_text().splitlines())
    return {name: set(words.split()) for name, _, words in lines}


def lacking(wanted, found):
    """Returns the lines of `wanted`, or those parts of them, that `found` does not have."""
    return {
        name: words - found.get(name, set())
        for name, words in wanted.items()
        if name not in found or words - found[name]
    }


if __name__ == "__main__":
    merged = recorded()
    for name, words in current().items():
        merged.setdefault(name, set()).update(words)
    lines = (
        " ".join([f"{name}:", *sorted(words)]) + "\n" for name, words in sorted(merged.items())
    )
    BASELINE.write_text("".join(lines))
