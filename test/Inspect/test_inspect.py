"""What `statelift inspect` says of a model."""

import json

from harness import command


def test_inspect_as_json(ledger):
    facts = json.loads(command("inspect", ledger, "--json").stdout)
    [cluster] = facts["signatures"]["add"].pop("split")
    assert (cluster["op"], cluster["updates"]) == ("cluster", ["calls", "total"])
    assert facts["signatures"]["add"] == {
        "inputs": {"x": {"dtype": "float32", "shape": [3]}},
        "outputs": {"sum": {"dtype": "float32", "shape": []}},
        "reads": ["calls", "scale", "total"],
        "writes": ["calls", "total"],
        "problem": None,
    }
    reset = facts["signatures"]["reset"]
    assert (reset["reads"], reset["writes"]) == (["calls"], ["total"])
    assert facts["signatures"]["repeat"]["inputs"]["row"]["shape"] == [None]
    assert set(facts["variables"]) == {"calls", "scale", "total", "unused"}


def test_inspect_as_text(ledger):
    lines = command("inspect", ledger).stdout.splitlines()
    assert "signature add" in lines
    assert "  writes  calls, total" in lines
    assert "  total: float32[3] (total_name)" in lines
