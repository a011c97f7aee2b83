"""Times statelift beside TensorFlow, TensorFlow with XLA, and jaxlib, each in a fresh process.

"call" is the median time of a call from Python, with the outputs read as numpy arrays. "cold" is
from the start of a process to its first result with an empty compile cache, and "warm" is the same
with the cache that the cold run left. A ratio is the fastest peer's time over statelift's. A
contender that fails, or whose outputs are not TensorFlow's, gets a dash.

jaxlib runs the StableHLO that the `statelift` on PATH compiles beforehand, so it is no peer for
the cold ratio.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import textwrap
import time
from pathlib import Path

import report
from chart import chart
from contenders import CONTENDERS
from recording import Recording

BENCH = Path(__file__).resolve().parent
PAGE = BENCH.parent / "docs/performance.md"
BETWEEN_MARKERS = re.compile(r"(?<=<!-- bench -->).*?(?=<!-- /bench -->)", re.DOTALL)


def record(names: list[str]) -> list[Recording]:
    # Another process does it, so that no thread of TensorFlow's is alive during the timing.
    command = [sys.executable, str(BENCH / "workloads.py"), *names]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.returncode)
    return [Recording(name) for name in done.stdout.split()]


def measure(contender: str, recording: Recording, cache: str) -> dict[str, float]:
    """Returns nothing, and says why, if the contender fails or is wrong."""

    def run(*command: str | Path) -> str:
        env = os.environ | {"STATELIFT_CACHE_DIR": cache}
        return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout

    try:
        if contender == "jaxlib":
            run("statelift", "compile", recording.model, "-o", recording.bundle)
        started = str(time.monotonic())
        output = run(sys.executable, BENCH / "contenders.py", contender, recording.name, started)
    except subprocess.CalledProcessError as error:
        # Of a Python traceback, only the exception.
        cause = re.sub(r"(?s).*^Traceback.*?\n(?=\S)", "", error.stderr, flags=re.MULTILINE)
        cause = textwrap.shorten(cause, 400) or f"exit status {error.returncode}"
        print(f"{contender} failed on {recording.name}: {cause}", file=sys.stderr)
        return {}
    return dict(json.loads(output.splitlines()[-1]))


def compare(recording: Recording) -> report.Result:
    with tempfile.TemporaryDirectory() as cache:
        times = {contender: measure(contender, recording, cache) for contender in CONTENDERS}
        warm = measure("statelift", recording, cache) if times["statelift"] else {}
    return report.Result(
        title=recording.index["title"],
        call={contender: time["call"] for contender, time in times.items() if time},
        cold={contender: time["start"] for contender, time in times.items() if time},
        warm=warm.get("start"),
    )


def write(page: Path, results: list[report.Result]) -> None:
    table = f"\n\n{report.table(results)}\n\n"
    page.write_text(BETWEEN_MARKERS.sub(lambda _: table, page.read_text()))
    page.with_suffix(".svg").write_text(chart(results))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    # The page always holds every workload, from one run.
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument(
        "--only", nargs="+", default=[], metavar="NAME", help="workloads; see workloads.py --help"
    )
    choice.add_argument(
        "--write", action="store_true", help=f"rewrite the table and the chart of docs/{PAGE.name}"
    )
    args = parser.parse_args()
    if args.write and not BETWEEN_MARKERS.search(PAGE.read_text()):
        sys.exit(f"{PAGE} has no place for the table; add <!-- bench --> and <!-- /bench -->")

    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    recordings = record(args.only)
    print(report.machine(), report.HEADER, sep="\n\n", flush=True)
    results = []
    for recording in recordings:
        results.append(compare(recording))
        print(report.rows(results[-1]), flush=True)
    if failed := [result.title for result in results if result.warm is None]:
        sys.exit(f"statelift failed, so nothing is written: {'; '.join(failed)}")
    if args.write:
        write(PAGE, results)


if __name__ == "__main__":
    main()
