"""A model keeps what it loaded, or raises, whatever then happens to its files."""

import contextlib
import hashlib
import os
import resource
import shutil
from pathlib import Path

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import contents_of
from tf_models import module_of, save, signature

DATA = "variables/variables.data-00000-of-00001"
SIZE = 1 << 20
lookup = tf.lookup


def save_version(folder, value, words):
    (folder / "words.txt").write_text(words)
    m = module_of(first=np.full(SIZE, value, "f"), second=np.full(SIZE, value, "f"))
    columns = (tf.string, lookup.TextFileIndex.WHOLE_LINE, tf.int64, -1)
    m.table = lookup.StaticHashTable(
        lookup.TextFileInitializer(str(folder / "words.txt"), *columns), -1
    )

    @signature()
    def first():
        return {"y": tf.reduce_max(m.first)}

    @signature()
    def second():
        return {"y": tf.reduce_max(m.second)}

    @signature()
    def both():
        return {"y": tf.reduce_max(m.first + m.second)}

    @signature()
    def find():
        return {"y": m.table.lookup(tf.constant("a"))}

    return save(folder / "model", m, first, second, both, find)


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    new = tmp_path_factory.mktemp
    return save_version(new("old"), 1, "a\nb\n"), save_version(new("new"), 2, "b\na\n")


@pytest.fixture
def folder(versions, tmp_path):
    return shutil.copytree(versions[0], tmp_path / "model")


def call(model, name):
    return model.signatures[name]()["y"]


def overwrite_unseen(source, target):
    before = target.stat()
    with target.open("r+b") as file:
        file.write(source.read_bytes())
    os.utime(target, ns=(before.st_atime_ns, before.st_mtime_ns))


def rename_over(source, target):
    shutil.copy(source, target.with_name("draft")).replace(target)


OVERWRITES = {
    "cp": shutil.copyfile,
    "same size and time": overwrite_unseen,
    "truncated": lambda _, target: os.truncate(target, 1),
}
REPLACEMENTS = {"mv": rename_over, "rm": lambda _, target: target.unlink()}


@pytest.mark.parametrize("how", OVERWRITES)
def test_an_overwritten_checkpoint_gives_the_old_weights_or_an_error(versions, folder, how):
    model = statelift.load(folder)
    assert call(model, "first") == 1
    OVERWRITES[how](versions[1] / DATA, folder / DATA)
    assert call(model, "first") == 1
    model.reset()
    assert call(model, "first") == 1
    message = "fails its checksum" if how == "same size and time" else "has been overwritten"
    for use in [lambda: call(model, "second"), lambda: model.save(folder.with_name("saved"))]:
        with pytest.raises(statelift.Error, match=message):
            use()

    shutil.copyfile(versions[0] / DATA, folder / DATA)
    assert call(model, "second") == 1


def test_weights_that_are_read_together_fail_in_their_order(versions, folder):
    model = statelift.load(folder, threads=2)
    shutil.copyfile(versions[1] / DATA, folder / DATA)
    with pytest.raises(statelift.Error, match=r"cannot read 'first/.*overwritten"):
        call(model, "both")
    shutil.copyfile(versions[0] / DATA, folder / DATA)
    assert call(model, "both") == 2


@pytest.mark.parametrize("how", REPLACEMENTS)
def test_a_replaced_checkpoint_gives_the_old_weights(versions, folder, how):
    model = statelift.load(folder)
    for name in (DATA, "variables/variables.index"):
        REPLACEMENTS[how](versions[1] / name, folder / name)
    model.save(folder.with_name("saved"))
    assert call(model, "first") == call(statelift.load(folder.with_name("saved")), "second") == 1


def open_descriptors():
    return len(list(Path("/proc/self/fd").iterdir()))


@contextlib.contextmanager
def room_for_descriptors(count):
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (open_descriptors() + count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)


def test_more_models_are_loaded_than_files_may_be_open(folder):
    before = open_descriptors()
    with room_for_descriptors(20):
        models = [statelift.load(folder) for _ in range(40)]
        assert call(models[0], "first") == call(models[-1], "first") == 1
        models[-1].save(folder.with_name("saved"))
    del models
    assert open_descriptors() <= before


@pytest.mark.parametrize("how", OVERWRITES | REPLACEMENTS)
def test_a_checkpoint_that_could_not_stay_open_gives_no_new_weights(versions, folder, how):
    with room_for_descriptors(20):
        model = [statelift.load(folder) for _ in range(40)][-1]
    (OVERWRITES | REPLACEMENTS)[how](versions[1] / DATA, folder / DATA)
    with pytest.raises(statelift.Error, match=r"overwritten|fails its checksum|No such file"):
        call(model, "first")


@pytest.mark.parametrize("how", OVERWRITES | REPLACEMENTS)
def test_a_vocabulary_is_the_one_that_was_there_at_load(versions, folder, how):
    model, words = statelift.load(folder), "assets/words.txt"
    (OVERWRITES | REPLACEMENTS)[how](versions[1] / words, folder / words)
    for use in [lambda: call(model, "find")] * 2 + [lambda: model.save(folder.with_name("saved"))]:
        with pytest.raises(statelift.Error, match=r"words\.txt.*since it was loaded"):
            use()
    rename_over(versions[0] / words, folder / words)
    assert call(model, "find") == 0


def test_a_model_is_saved_over_itself_with_a_file_too_large_to_hash_at_load(folder):
    (folder / "assets/large").write_bytes(bytes(33 << 20))
    model = statelift.load(folder)
    model.save(folder)
    model.save(folder)
    assert call(model, "find") == 0

    model = statelift.load(folder)
    overwrite_unseen(folder / "assets/words.txt", folder / "assets/large")
    with pytest.raises(statelift.Error, match=r"large.*since it was loaded"):
        model.save(folder)


def test_a_file_that_the_model_does_not_read_may_change_before_a_save(folder):
    warmup = folder / "assets.extra/tf_serving_warmup_requests"
    warmup.parent.mkdir()
    warmup.write_text("old")
    model = statelift.load(folder)
    warmup.write_text("new")
    model.save(folder.with_name("saved"))
    assert (folder.with_name("saved") / warmup.relative_to(folder)).read_text() == "new"


def snapshot_of(folder, repository, inside):
    """Lays the model out as huggingface_hub does, and gives its folder."""
    model = repository / "snapshots/0123abcd" / inside
    (repository / "blobs").mkdir(parents=True)
    for name, contents in contents_of(folder).items():
        blob = repository / "blobs" / hashlib.sha256(contents).hexdigest()
        blob.write_bytes(contents)
        (model / name).parent.mkdir(parents=True, exist_ok=True)
        (model / name).symlink_to(os.path.relpath(blob, (model / name).parent))
    return model


@pytest.mark.parametrize("inside", ["", "exports/1"])
def test_a_snapshot_in_hugging_faces_cache_loads_and_saves(versions, tmp_path, inside):
    snapshot = snapshot_of(versions[0], tmp_path / "models--me--net", inside)
    statelift.load(snapshot).save(tmp_path / "saved")
    assert not any(path.is_symlink() for path in (tmp_path / "saved").rglob("*"))
    for path in (snapshot, snapshot / "saved_model.pb", tmp_path / "saved"):
        model = statelift.load(path)
        assert (call(model, "first"), call(model, "find")) == (1, 0)


def test_a_snapshot_may_lead_on_to_the_blobs_that_its_cache_shares(versions, tmp_path):
    snapshot = snapshot_of(versions[0], tmp_path / "hub/models--me--net", "exports/1")
    for blob in list((tmp_path / "hub/models--me--net/blobs").iterdir()):
        shared = tmp_path / "hub/blobs" / blob.name[:2] / blob.name
        shared.parent.mkdir(parents=True, exist_ok=True)
        blob.symlink_to(os.path.relpath(blob.rename(shared), blob.parent))
    with pytest.raises(statelift.Error, match="outside the model's folder"):
        statelift.load(snapshot)

    (tmp_path / "hub/blobs/.huggingface-shared-blobs").write_text("1\n")
    (tmp_path / "link").symlink_to(tmp_path / "hub")
    model = statelift.load(tmp_path / "link" / snapshot.relative_to(tmp_path / "hub"))
    assert (call(model, "first"), call(model, "find")) == (1, 0)
    model.save(tmp_path / "saved")

    (tmp_path / "deeper").mkdir()
    moved = (tmp_path / "hub/models--me--net").rename(tmp_path / "deeper/models--me--net")
    (tmp_path / "deeper/blobs").symlink_to(tmp_path / "hub/blobs")
    with pytest.raises(statelift.Error, match="outside the model's folder"):
        statelift.load(moved / "snapshots/0123abcd/exports/1")


@pytest.mark.parametrize(
    "target",
    ["token", "models--me--net/refs", "models--you--net/blobs/x", "models--me--net/blobs/link"],
)
def test_a_snapshot_reads_only_its_repositorys_blobs(versions, tmp_path, target):
    snapshot = snapshot_of(versions[0], tmp_path / "models--me--net", "")
    (tmp_path / "models--me--net/blobs/link").symlink_to(tmp_path / "token")
    (tmp_path / target).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / target).write_text("a\n")
    (snapshot / "assets/words.txt").unlink()
    (snapshot / "assets/words.txt").symlink_to(tmp_path / target)
    model = statelift.load(snapshot)
    for use in [lambda: call(model, "find"), lambda: model.save(tmp_path / "saved")]:
        with pytest.raises(statelift.Error, match="outside the model's folder"):
            use()


def test_a_folder_of_blobs_that_is_a_link_does_not_count(versions, tmp_path):
    snapshot = snapshot_of(versions[0], tmp_path / "models--me--net", "")
    blobs = tmp_path / "models--me--net/blobs"
    blobs.symlink_to(blobs.rename(tmp_path / "blobs"))
    with pytest.raises(statelift.Error, match="outside the model's folder"):
        statelift.load(snapshot)
