"""Installs the CMake package, and builds and runs programs against it."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/stream"
GUIDE = (ROOT / "docs/cpp.md").read_text()
FRAME, RATE = 256, 16000


def run(*command, status=0, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, **options)
    assert done.returncode == status, done.stderr.decode()
    return done


def build(source, folder, prefix, compiler):
    options = f"-DCMAKE_PREFIX_PATH={prefix}", f"-DCMAKE_CXX_COMPILER={compiler}"
    run("cmake", "-S", source, "-B", folder, *options, "-DCMAKE_CXX_FLAGS=-Wall -Werror")
    run("cmake", "--build", folder)


def block(language):
    (text,) = re.findall(rf"```{language}\n(.*?)```", GUIDE, re.DOTALL)
    return text


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after it is installed, as a package manager would move it."""
    folder = tmp_path_factory.mktemp("install")
    built = Path(shutil.which("statelift")).resolve().parents[1]
    run("cmake", "--install", built, "--prefix", folder / "staged")
    return (folder / "staged").rename(folder / "moved here")


@pytest.fixture(scope="module")
def stream(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stream")
    build(EXAMPLE, folder, prefix, "g++")
    return folder / "stream"


@pytest.fixture(scope="module")
def noisy():
    """A second of noise, then noise and a tone. It ends within a frame."""
    time = np.arange(2 * RATE + 100) / RATE
    tone = 8000 * np.sin(2 * np.pi * 440 * time) * (time > 1)
    return (tone + np.random.default_rng(0).normal(0, 500, time.shape)).astype(np.int16)


def denoise(stream, audio):
    done = run(stream, EXAMPLE / "denoiser", input=audio.tobytes())
    return np.frombuffer(done.stdout, np.int16).astype(np.float64)


def test_the_example_gives_tensorflows_audio(stream, noisy):
    model = tf.saved_model.load(EXAMPLE / "denoiser")
    frames = np.pad(noisy, (0, -len(noisy) % FRAME)).reshape(-1, FRAME) / np.float32(32768)
    expected = np.concatenate([model(frame)["clean"] for frame in frames]) * 32768
    np.testing.assert_allclose(denoise(stream, noisy), expected[: len(noisy)], atol=0.6)


def test_the_example_removes_the_noise_and_keeps_the_tone(stream, noisy):
    clean = denoise(stream, noisy)
    noise, tone = slice(RATE // 2, RATE - FRAME), slice(RATE + 4 * FRAME, None)
    assert clean[noise].std() < noisy[noise].std() / 3
    assert clean[tone].std() == pytest.approx(noisy[tone].std(), rel=0.02)


def test_the_example_catches_the_librarys_errors(stream, tmp_path):
    assert b"absent" in run(stream, tmp_path / "absent", status=1).stderr


def test_the_guides_program_builds_with_clang(prefix, tmp_path):
    (tmp_path / "app.cpp").write_text(block("cpp"))
    start = "cmake_minimum_required(VERSION 3.25)\nproject(app CXX)\nadd_executable(app app.cpp)\n"
    (tmp_path / "CMakeLists.txt").write_text(start + block("cmake"))
    build(tmp_path, tmp_path / "build", prefix, "clang++-22")
    output = run(tmp_path / "build/app", cwd=ROOT).stdout.decode()
    assert re.match(r"loss 0\.0\d+\nclass \d\nclass \d\nstep 5000\n.*trian", output), output


CALLS_A_FUNCTION = """
#include <statelift/statelift.h>
#include <iostream>
int main(int, char **argv) {
  using statelift::parseTensor;
  statelift::Model model(argv[1]);
  statelift::Signature &f = model.signature(model.functionNames().at(0));
  for (const auto &[name, y] : f.call({{"x", parseTensor("2")}, {"flip", parseTensor("True")}}))
    std::cout << name << formatTensor(y) << " ";
  auto inOrder = f.call(std::vector{parseTensor("3"), statelift::Tensor()});
  std::cout << formatTensor(inOrder[0]) << " " << bool(inOrder[1]);
}
"""


def test_a_saved_function_chooses_its_trace(prefix, tmp_path):
    module = tf.Module()
    module.f = tf.function(lambda x, flip=False: {"minus": -x} if flip else {"plus": x})
    for flip in False, True:
        module.f.get_concrete_function(tf.TensorSpec([]), flip)
    tf.saved_model.save(module, str(tmp_path / "model"), signatures={})
    (tmp_path / "app.cpp").write_text(CALLS_A_FUNCTION)
    (library,) = prefix.rglob("libstatelift.so")
    flags = "-std=c++20", f"-I{prefix}/include", f"-Wl,-rpath,{library.parent}"
    run("g++", *flags, tmp_path / "app.cpp", library, "-o", tmp_path / "app")
    assert run(tmp_path / "app", tmp_path / "model").stdout == b"minus-2 3 0"


def test_the_installed_commands_run(prefix):
    assert b"train" in run(prefix / "bin/statelift", "inspect", ROOT / "examples/spirals").stdout
    assert b"tf-resource-op-lifting" in run(prefix / "bin/statelift-opt", "--help").stdout


def test_the_installed_command_writes_a_c_library(prefix, tmp_path):
    run(prefix / "bin/statelift", "compile", EXAMPLE / "denoiser", "-o", tmp_path, "--native")
    assert b" T model_create\n" in run("nm", tmp_path / "libmodel.a").stdout


def test_the_headers_include_only_each_other_and_the_standard_library(prefix):
    assert [path.name for path in (prefix / "include").iterdir()] == ["statelift"]
    for header in (prefix / "include/statelift").iterdir():
        for name in re.findall(r"#include [<\"](.*)[>\"]", header.read_text()):
            assert name.isidentifier() or (header.parents[1] / name).is_file(), (header.name, name)


def test_the_library_exports_its_namespace_and_nothing_else(prefix):
    (library,) = prefix.rglob("libstatelift.so")
    listed = run("nm", "--dynamic", "--defined-only", "--demangle", "-j", library).stdout.decode()
    assert "typeinfo for statelift::Error\n" in listed
    ours = re.compile(r"([a-z ]+ for )?statelift::")
    assert [name for name in listed.splitlines() if not ours.match(name)] == []


def test_a_build_without_mlir_says_what_to_install(tmp_path):
    options = "-B", tmp_path / "build", f"-DSTATELIFT_LLVM_ROOT={tmp_path}"
    message = run("cmake", "-S", ROOT, *options, status=1).stderr.decode()
    packages = (ROOT / "requirements/debian-build.txt").read_text().split()
    assert "MLIR_TBLGEN" in message
    assert f"sudo apt-get install {' '.join(packages)}\n" in message
