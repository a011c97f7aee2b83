"""Writes docs/passes.md and docs/ops.md from the passes' descriptions and the op registry.

Runs the statelift-opt that is on PATH.
"""

import argparse
import json
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
PASS_FILES = [ROOT / "lib" / folder / "Passes.td" for folder in ("Transforms", "Export", "Engine")]
EXAMPLES = Path("test/docs/passes")

Record = dict[str, Any]


def run(*command: str | Path, stdin: str = "") -> subprocess.CompletedProcess[str]:
    result = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
    return result


def read_passes(llvm_root: Path) -> Iterator[Record]:
    """Yields the passes in the order of their definitions, with their options resolved."""
    for path in PASS_FILES:
        dump = run(llvm_root / "bin/llvm-tblgen", "--dump-json", "-I", llvm_root / "include", path)
        records = json.loads(dump.stdout)
        for name in re.findall(r"^def (\w+)", path.read_text(), re.MULTILINE):
            options = [records[option["def"]] for option in records[name]["options"]]
            yield records[name] | {"options": options}


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def fenced(language: str, text: str) -> str:
    return f"```{language}\n{text.strip()}\n```"


def example(flag: str) -> Iterator[str]:
    """Yields the paragraphs that show a pass's test, and what the pass makes of it."""
    path = EXAMPLES / f"{flag}.mlir"
    before = re.sub(r"^ *//.*\n", "", (ROOT / path).read_text(), flags=re.MULTILINE).strip()
    result = run("statelift-opt", f"--{flag}", stdin=before)
    yield f"Before ([{path.name}](../{path})):"
    yield fenced("mlir", before)
    if remarks := re.findall(r"^<stdin>:(\d+):\d+: remark: (.*)", result.stderr, re.MULTILINE):
        remarks.sort(key=lambda remark: int(remark[0]))
        yield "The program is unchanged, and the remarks are:"
        yield fenced("text", "\n".join(f"line {line}: {text}" for line, text in remarks))
        return
    after = textwrap.dedent(result.stdout.strip().removeprefix("module {").removesuffix("}"))
    # The printer spells out the types that the example gave short names.
    aliases = re.findall(r"^(!\w+) = (.*)", before, re.MULTILINE)
    for name, spelling in aliases:
        after = after.replace(spelling, name)
    yield "After:"
    yield fenced("mlir", after)


def passes_page(llvm_root: Path) -> Iterator[str]:
    passes = list(read_passes(llvm_root))
    yield "# Passes"
    yield (
        "`statelift-opt FILE --PASS` runs a pass, and `--PASS=OPTION` turns on one of its options."
        "\nEach example below is a test, and its result is what `statelift-opt` prints."
    )
    yield table(
        ["Pass", "What it does"],
        [[f"[`--{p['argument']}`](#{p['argument']})", p["summary"]] for p in passes],
    )
    for record in passes:
        yield f"## {record['argument']}"
        yield f"{record['summary']}."
        yield textwrap.dedent(record["description"]).strip()
        if record["options"]:
            yield "### Options"
            yield table(
                ["Option", "Default", "Meaning"],
                [
                    [f"`{option['argument']}`", option["defaultValue"], option["description"]]
                    for option in record["options"]
                ],
            )
        yield "### Example"
        yield from example(record["argument"])


def op_section(flag: str, claim: str) -> Iterator[str]:
    lines = run("statelift-opt", flag).stdout.splitlines()
    families = {name: ops.split() for name, ops in (line.split(": ") for line in lines)}
    count = sum(map(len, families.values()))
    yield f"{claim.format(count)} `statelift-opt {flag}` prints the same list."
    yield table(
        ["Family", "Count", "Ops"],
        [[name, str(len(ops)), ", ".join(ops)] for name, ops in families.items()],
    )


def ops_page() -> Iterator[str]:
    yield "# Supported ops"
    yield "## Compiled"
    yield from op_section("--list-ops", "statelift compiles these {} TensorFlow ops.")
    yield "## On the host"
    yield from op_section(
        "--list-host-ops",
        "[The host](host.md) runs these {}. One that is also listed above runs here only on"
        " strings, or on lists and variables that compiled code cannot hold.",
    )
    yield "## Rewritten by the import"
    yield from op_section(
        "--list-imported-ops",
        "Loading a SavedModel or a frozen graph turns these {} into the ops above.",
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only fail if a page is stale")
    parser.add_argument("--llvm-root", type=Path, default=Path("/usr/lib/llvm-22"))
    args = parser.parse_args()

    stale = False
    for name, paragraphs in {"passes": passes_page(args.llvm_root), "ops": ops_page()}.items():
        path = ROOT / "docs" / f"{name}.md"
        text = "\n\n".join(["<!-- Generated by scripts/generate_docs.py. -->", *paragraphs]) + "\n"
        if not args.check:
            path.write_text(text)
        elif not path.exists() or path.read_text() != text:
            print(f"{path.relative_to(ROOT)} is stale; run `make docs`", file=sys.stderr)
            stale = True
    return int(stale)


if __name__ == "__main__":
    sys.exit(main())
