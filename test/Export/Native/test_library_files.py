"""The folder that `compile --native` writes, the programs that link it, and what is refused."""

import io
import json
import os
import re
import shutil
import struct
import wave

import numpy as np
import pytest
import statelift
from c_library import link_plugin, link_program, run
from harness import EXAMPLES, MODELS, command, contents_of

DENOISER = EXAMPLES / "stream/denoiser"
BLOCK, RATE = 256, 16000


@pytest.fixture(scope="module")
def denoiser(tmp_path_factory):
    """Written with no program to be found, and then moved."""
    folder = tmp_path_factory.mktemp("denoiser")
    options = "-o", folder / "written", "--native", "--name", "denoiser"
    run(shutil.which("statelift"), "compile", DENOISER, *options, env=os.environ | {"PATH": ""})
    return (folder / "written").rename(folder / "moved here")


@pytest.fixture(scope="module")
def denoise(denoiser, tmp_path_factory):
    folder = tmp_path_factory.mktemp("denoise")
    flags = "-DCMAKE_C_FLAGS=-std=c99 -pedantic -Wall -Wextra -Werror"
    run("cmake", "-S", EXAMPLES / "denoise", "-B", folder, f"-Ddenoiser_DIR={denoiser}", flags)
    run("cmake", "--build", folder)
    return folder / "denoise"


def compile_ledger(folder, *options, status=0):
    model = MODELS / "ledger", "--signature", "add"
    return command("compile", *model, "-o", folder, *options, status=status).stderr


def wav_of(samples, width=2):
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((samples.shape[1], width, RATE, 0, "NONE", ""))
        writer.writeframes(samples.tobytes())
    return file.getvalue()


def test_the_example_gives_the_engines_audio_and_keeps_the_tags(denoise):
    time = np.arange(RATE + 100) / RATE
    tones = 8000 * np.sin(2 * np.pi * np.outer(time, [440, 1000])) * (time[:, None] > 0.5)
    noisy = (tones + np.random.default_rng(0).normal(0, 500, tones.shape)).astype(np.int16)
    plain, tag = wav_of(noisy), b"note" + struct.pack("<I", 3) + b"odd\0"
    header = plain[:36] + tag + plain[36:44]
    output = run(denoise, input=header + plain[44:] + tag).stdout
    assert (output[: len(header)], output[-len(tag) :]) == (header, tag)

    clean = np.frombuffer(output[len(header) : -len(tag)], np.int16).reshape(noisy.shape)
    for channel in range(2):
        step = statelift.load(DENOISER).signatures["serving_default"]
        padded = np.pad(noisy[:, channel], (0, -len(noisy) % BLOCK + BLOCK)) / 32768
        late = np.concatenate([step(frame=block)["clean"] for block in padded.reshape(-1, BLOCK)])
        np.testing.assert_allclose(clean[:, channel], 32768 * late[BLOCK:][: len(noisy)], atol=0.6)
    quiet = slice(RATE // 4, RATE // 2 - BLOCK)
    assert clean[quiet].std() < noisy[quiet].std() / 3


def test_the_example_refuses_other_files(denoise):
    assert b"not a WAV" in run(denoise, input=b"an MP3 file, say", status=1).stderr
    assert b"16-bit" in run(denoise, input=wav_of(np.zeros((4, 1), np.uint8), 1), status=1).stderr


def test_a_small_model_adds_under_500_kb(denoise, tmp_path):
    run("strip", denoise, "-o", tmp_path / "stripped")
    assert (tmp_path / "stripped").stat().st_size < 500_000


def test_the_archive_exports_its_own_names_and_has_no_compiler(denoiser):
    archive = denoiser / "libdenoiser.a"
    exported = run("nm", "--extern-only", "--defined-only", "-j", archive).stdout.decode().split()
    functions = "create", "destroy", "error", "get", "serving_default", "set", "set_threads"
    assert exported == [f"denoiser_{function}" for function in functions]
    names = run("nm", "--demangle", "-j", archive).stdout.decode()
    assert "statelift::exec::Walker" in names
    assert not [word for word in ("llvm::", "mlir::", "protobuf") if word in names]


def test_the_runtime_exchanges_no_strings_or_streams_with_the_cxx_library(tmp_path):
    """Its private `delete` could not free what that library has allocated."""
    compile_ledger(tmp_path, "--native")
    needed = run("nm", "--undefined-only", "--demangle", "-j", tmp_path / "libmodel.a").stdout
    assert b"malloc" in needed
    assert not re.findall(rb"(?m)^std::__cxx11::.*|.*stream.*|^operator .*", needed)


TWO_MODELS = """
#include "denoiser.h"
#include "model.h"
#include <stdio.h>
int main(void) {
  denoiser *first = denoiser_create();
  model *second = model_create();
  float block[256] = {0}, x[] = {1, 1, 1}, sum = 0;
  int64_t frames = 0;
  int failed = denoiser_serving_default(first, block, block) + model_add(second, x, &sum) +
               denoiser_get(first, "frames", &frames, sizeof frames);
  printf("%d %g %d", failed, sum, (int)frames);
  denoiser_destroy(first);
  model_destroy(second);
  return 0;
}
"""


@pytest.mark.parametrize(
    "compiler",
    [
        ("gcc",),
        ("gcc", "-static", "-Wl,--fatal-warnings"),
        ("clang-22", "-fuse-ld=lld", "-Wl,--gc-sections"),
    ],
)
def test_two_models_link_into_one_program(denoiser, tmp_path, compiler):
    compile_ledger(tmp_path / "ledger", "--native")
    (tmp_path / "two.c").write_text(TWO_MODELS)
    folders = denoiser, tmp_path / "ledger"
    program = link_program(tmp_path / "two", tmp_path / "two.c", *folders, compiler=compiler)
    assert run(program).stdout == b"0 12 1"


UNLOADS = """
#include <dlfcn.h>
#include <stdlib.h>
int main(int argc, char **argv) {
  void *plugin = dlopen(argv[argc - 2], RTLD_NOW), *(*create)(void), *handle;
  int (*set_threads)(void *, int);
  void (*destroy)(void *);
  *(void **)&create = dlsym(plugin, "model_create");
  *(void **)&set_threads = dlsym(plugin, "model_set_threads");
  *(void **)&destroy = dlsym(plugin, "model_destroy");
  set_threads(handle = create(), atoi(argv[argc - 1]));
  destroy(handle);
  dlclose(plugin);
  return dlopen(argv[argc - 2], RTLD_NOW | RTLD_NOLOAD) ? 3 : 0;
}
"""


def test_a_plugin_is_unloaded_unless_it_may_have_threads(tmp_path):
    compile_ledger(tmp_path / "ledger", "--native")
    (tmp_path / "host.c").write_text(UNLOADS)
    host, plugin = (
        link_program(tmp_path / "host", tmp_path / "host.c"),
        link_plugin(tmp_path / "ledger"),
    )
    run(host, plugin, 1)
    run(host, plugin, 2, status=3)


def test_the_manifest_and_the_header_describe_the_functions(tmp_path):
    options = "--signature", "repeat", "--constant", "times=2"
    compile_ledger(tmp_path, "--native", "--name", "ledger", *options)
    assert set(contents_of(tmp_path)) == {
        "libledger.a",
        "ledger.h",
        "ledgerConfig.cmake",
        "manifest.json",
    }
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert manifest["variables"]["total"] == {
        "name": "total_name",
        "dtype": "float32",
        "shape": [3],
    }
    assert manifest["signatures"]["repeat"] == {
        "symbol": "ledger_repeat",
        "sizes_symbol": "ledger_repeat_sizes",
        "arguments": [{"input": "row", "dtype": "float32", "shape": [None]}],
        "results": [{"output": "y", "dtype": "float32", "shape": [None]}],
    }
    header = (tmp_path / "ledger.h").read_text()
    for line in '"total": float32[3], 12 bytes', '"x", float32[3]', '"row", float32[in_row_dim0]':
        assert line in header
    run("g++", "-fsyntax-only", "-Wall", "-Werror", "-x", "c++", tmp_path / "ledger.h")


def test_the_same_model_gives_the_same_bytes_and_replaces_an_export(tmp_path):
    compile_ledger(tmp_path / "first", "--native")
    compile_ledger(tmp_path / "second")
    compile_ledger(tmp_path / "second", "--native", "--name", "other")
    compile_ledger(tmp_path / "second", "--native")
    assert contents_of(tmp_path / "second") == contents_of(tmp_path / "first")


def test_a_folder_with_the_users_files_is_kept(tmp_path):
    compile_ledger(tmp_path, "--native")
    (tmp_path / "main.c").write_text("mine")
    before = contents_of(tmp_path)
    assert "'main.c', which is no part of a library" in compile_ledger(
        tmp_path, "--native", status=1
    )
    assert contents_of(tmp_path) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "my-model"}, "cannot be named 'my-model'"),
        ({"name": "../up"}, "cannot be named '../up'"),
        ({"name": ""}, "cannot be named ''"),
        ({"name": "switch"}, "which C or C\\+\\+ reserves"),
        ({"cpu": "haswel"}, "did you mean 'haswell'"),
        ({"target": "aarch64", "cpu": "haswell"}, "no aarch64 processor 'haswell'"),
        ({"target": "riscv64"}, "no target 'riscv64'"),
        ({"target": "x86_64-pc-windows-msvc"}, "is for Linux"),
        ({"native": False, "name": "mine"}, "pass native=True"),
    ],
)
def test_a_bad_option_is_refused(ledger, tmp_path, options, message):
    with pytest.raises(statelift.Error, match=message):
        statelift.load(ledger).compile(
            tmp_path / "out", signatures="add", **{"native": True} | options
        )
    assert not (tmp_path / "out").exists()
