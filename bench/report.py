"""What was measured, and the Markdown table of it."""

import math
import os
import platform
import re
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from contenders import CONTENDERS

# Seconds by contender. One that could not run the workload is absent.
Times = dict[str, float]

HEADER = (
    f"| Workload | | {' | '.join(CONTENDERS)} | Ratio |\n|---|---|{'--:|' * len(CONTENDERS)}--:|"
)
DASH = "\N{EN DASH}"


@dataclass
class Result:
    title: str
    call: Times
    cold: Times
    warm: float | None

    @property
    def call_ratio(self) -> float | None:
        return ratio(self.call)

    @property
    def cold_ratio(self) -> float | None:
        # jaxlib starts from a bundle that statelift has already compiled.
        return ratio({name: time for name, time in self.cold.items() if name != "jaxlib"})


def ratio(times: Times) -> float | None:
    peers = [time for name, time in times.items() if name != "statelift"]
    return min(peers) / times["statelift"] if peers and "statelift" in times else None


def rounded(value: float) -> str:
    """Two significant digits, but all of a whole number's."""
    return f"{value:,.{max(0, 1 - math.floor(math.log10(value)))}f}"


def cell(value: float | None, scale: float = 1) -> str:
    return DASH if value is None else rounded(scale * value)


def rows(result: Result) -> str:
    call = [cell(result.call.get(name), 1e3) for name in CONTENDERS]
    cold = [cell(result.cold.get(name), 1e3) for name in CONTENDERS]
    cold[0] += f" ({cell(result.warm, 1e3)})"
    return (
        f"| {result.title} | call | {' | '.join(call)} | {cell(result.call_ratio)} |\n"
        f"| | cold (warm) | {' | '.join(cold)} | {cell(result.cold_ratio)} |"
    )


def machine() -> str:
    named = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return (
        f"Times are in milliseconds. CPU: {named[1] if named else platform.machine()}."
        f" Cores: {len(os.sched_getaffinity(0))}. Python {platform.python_version()},"
        f" TensorFlow {version('tensorflow-cpu')}, jaxlib {version('jaxlib')}."
    )


def table(results: list[Result]) -> str:
    return "\n".join([HEADER, *map(rows, results), "", machine()])
