"""Reads a Markdown page. As a program, runs its examples in order in the current folder.

A `python` or `sh` block must succeed. In a `console` block, each command after a `$` must print
what follows it, where `...` stands for any text, and may fail only if that shows an error.
"""

import math
import re
import subprocess
import sys
import textwrap
from pathlib import Path

FENCE = re.compile(r"^( *)```(\S*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
FLOAT = r"(-?\d+\.\d+(?:e[-+]?\d+)?)"
NUMBER = r"(-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)"
# Training amplifies the rounding in which processors differ.
TOLERANCE = 0.1
LANGUAGES = ("python", "sh", "console")


def examples_of(text):
    """The language, first line number and code of each block that is run."""
    return [
        (block[2], text.count("\n", 0, block.start(3)) + 1, textwrap.dedent(block[3]))
        for block in FENCE.finditer(text)
        if block[2] in LANGUAGES
    ]


def links_of(text):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", text))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose) if "://" not in link]


def anchors_of(text):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", text), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def agrees(shown, printed):
    """Ignores spacing, and small differences in floats."""
    pieces = re.split(FLOAT, " ".join(shown.split()))
    texts = [re.sub(r"(\\ )?(\\\.){3}(\\ )?", ".*?", re.escape(text)) for text in pieces[::2]]
    found = re.fullmatch(NUMBER.join(texts), " ".join(printed.split()))
    return found is not None and all(
        math.isclose(float(wanted), float(got), rel_tol=TOLERANCE, abs_tol=1e-6)
        for wanted, got in zip(pieces[1::2], found.groups(), strict=True)
    )


def run_shell(script):
    bash = ["bash", "-e", "-o", "pipefail", "-c", script]
    return subprocess.run(bash, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def run_console(code):
    preamble, *steps = re.split(r"^\$ ((?:.*\\\n)*.*)\n", code, flags=re.MULTILINE)
    assert not preamble.strip(), "a console block starts with a command"
    for command, shown in zip(steps[::2], steps[1::2], strict=True):
        done = run_shell(command)
        assert agrees(shown, done.stdout), f"{command}\nprinted:\n{done.stdout}\nnot:\n{shown}"
        assert (done.returncode != 0) == ("error:" in shown), f"{command}: {done.returncode}"


def run_page(page):
    namespace = {"__name__": "__main__"}
    for language, line, code in examples_of(page.read_text()):
        print(f"{page.name}:{line}", flush=True)
        if language == "python":
            exec(compile("\n" * (line - 1) + code, page, "exec"), namespace)
        elif language == "console":
            run_console(code)
        else:
            done = run_shell(code)
            assert done.returncode == 0, done.stdout


if __name__ == "__main__":
    run_page(Path(sys.argv[1]))
