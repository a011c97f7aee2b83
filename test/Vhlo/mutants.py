"""Runs damaged copies of the modules in a folder, and prints how each ended.

Usage: mutants.py FOLDER COUNT SEED. For each NAME, the folder holds the artifact NAME.vhlo, its
inputs NAME.npz, and a model NAME.txt with MODULE in the artifact's place. The mutant that is being
run is always in mutant.mlir, so it is there after a crash.
"""

import random
import signal
import sys
import threading
from pathlib import Path

import numpy as np
import statelift


def mutate(artifact, choose):
    mutant = bytearray(artifact)
    for _ in range(choose.choice([1, 1, 1, 2, 4])):
        at = choose.randrange(len(mutant))
        # Small numbers are stored doubled, so a step of two keeps the form of the file.
        near = (mutant[at] + choose.choice([-4, -2, 2, 4])) % 256
        mutant[at] = choose.choice([near, near, near, 0, 1, 255, choose.randrange(256)])
    return mutant


def outcome(path, inputs):
    # A mutant may loop for ever, and only Ctrl-C ends a call.
    timer = threading.Timer(2, signal.raise_signal, [signal.SIGINT])
    try:
        timer.start()
        try:
            statelift.load(path, threads=1).signatures["f"](**inputs)
        finally:
            timer.cancel()
            timer.join()
    except statelift.Error:
        return "refused"
    except KeyboardInterrupt:
        return "stopped"
    return "ran"


if __name__ == "__main__":
    folder, count, choose = Path(sys.argv[1]), int(sys.argv[2]), random.Random(sys.argv[3])
    signal.signal(signal.SIGINT, signal.default_int_handler)
    seeds = [
        (
            path.read_bytes(),
            path.with_suffix(".txt").read_text(),
            {**np.load(path.with_suffix(".npz"))},
        )
        for path in sorted(folder.glob("*.vhlo"))
    ]
    for _ in range(count):
        artifact, model, inputs = choose.choice(seeds)
        escaped = "\\" + mutate(artifact, choose).hex("\\")
        (folder / "mutant.mlir").write_text(model.replace("MODULE", escaped))
        print(outcome(folder / "mutant.mlir", inputs), flush=True)
