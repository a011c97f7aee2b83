"""The cache of compiled kernels on disk."""

import os
import subprocess

import pytest
from harness import command


class Cache:
    """Runs a model with its compile cache in a folder of its own."""

    def __init__(self, folder, model):
        self.folder = folder
        self.arguments = ["run", str(model), "--signature", "add", "--input", "x=[1,2,3]"]

    def run(self):
        assert "18" in command(*self.arguments).stdout

    def entries(self):
        """An entry that is written again is another file."""
        return {path: path.stat().st_ino for path in self.folder.glob("llvmcache-*")}


@pytest.fixture
def cache(tmp_path, monkeypatch, ledger):
    monkeypatch.setenv("STATELIFT_CACHE_DIR", str(tmp_path / "cache"))
    return Cache(tmp_path / "cache", ledger)


def test_a_second_run_compiles_nothing(cache):
    cache.run()
    first = cache.entries()
    cache.run()
    assert first
    assert cache.entries() == first


def test_the_cache_is_private_and_by_default_the_users(cache, tmp_path, monkeypatch):
    monkeypatch.delenv("STATELIFT_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cache.folder = tmp_path / "statelift"
    cache.run()
    assert cache.entries()
    assert cache.folder.stat().st_mode & 0o077 == 0


DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[:-9],
    "flipped": lambda data: data[:200] + bytes([data[200] ^ 1]) + data[201:],
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_replaced(cache, damage):
    cache.run()
    sound = {path: path.read_bytes() for path in cache.entries()}
    for path, data in sound.items():
        path.write_bytes(DAMAGE[damage](data))
    cache.run()
    assert sound
    assert {path: path.read_bytes() for path in cache.entries()} == sound


def test_processes_can_fill_one_cache_together(cache):
    runs = [
        subprocess.Popen(["statelift", *cache.arguments], stdout=subprocess.PIPE) for _ in range(6)
    ]
    assert all(b"18" in run.communicate()[0] for run in runs)
    filled = cache.entries()
    cache.run()
    assert cache.entries() == filled
    assert not any(path.suffix for path in filled)


def test_a_folder_that_cannot_be_written_means_no_cache(cache):
    cache.folder.write_text("a file")
    cache.run()
    assert cache.folder.read_text() == "a file"


def test_the_cache_drops_the_oldest_entries_and_nothing_else(cache):
    cache.folder.mkdir()
    old, foreign = cache.folder / "llvmcache-old", cache.folder / "notes"
    for path in old, foreign:
        path.touch()
        os.truncate(path, 256 << 20)
        os.utime(path, (path.stat().st_atime - 60,) * 2)
    cache.run()
    assert cache.entries()
    assert not old.exists()
    assert foreign.exists()
