"""Forks while other threads use models. Takes a scenario's name and a model's folder."""

import os
import signal
import sys
import threading
import traceback

import numpy as np
import pytest
import statelift

scenario, folder = sys.argv[1:]
model = statelift.load(folder, threads=2)


def in_child(work):
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            work()
            os._exit(0)
        except BaseException:
            traceback.print_exc()
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0


def in_background(work):
    threading.Thread(target=work, daemon=True).start()


def use(model, size=1):
    """Each call adds one to both variables, at its start and at its end."""
    before = model.variables["started"]
    assert model.variables["finished"] == before
    for name in ("count", "count_on_host"):
        model.signatures[name](n=3, x=np.ones(size, "f"))
    assert model.variables["finished"] == before + 2


def calls():
    def repeat():
        while True:
            for name in ("count", "count_on_host"):
                model.signatures[name](n=200, x=np.ones(1, "f"))

    in_background(repeat)
    for _ in range(20):
        in_child(lambda: use(model))


def loads():
    def repeat():
        for size in range(2, sys.maxsize):
            use(statelift.load(folder), size)

    def load_and_use():
        use(statelift.load(folder), 10_000)

    in_background(repeat)
    in_background(repeat)
    for _ in range(5):
        in_child(load_and_use)


def endless():
    def refused():
        global model
        for attempt in (lambda: use(model), model.reset):
            with pytest.raises(statelift.Error, match="when this process was forked"):
                attempt()
        model = statelift.load(folder)
        use(model)

    # The call prints a line once it has started.
    printed, sink = os.pipe()
    os.dup2(sink, 1)
    in_background(lambda: model.signatures["spin"]())
    os.read(printed, 1)
    for _ in range(2):
        in_child(refused)


globals()[scenario]()
os._exit(0)
