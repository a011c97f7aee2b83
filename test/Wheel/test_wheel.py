"""Installs the wheel that `make wheel` left in dist/, and uses it outside the checkout."""

import ctypes
import itertools
import json
import os
import re
import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from server import serving

ROOT = Path(__file__).parents[2]
PROGRAMS = Path(__file__).parent
# What the manylinux standard lets a wheel expect of a machine.
SYSTEM_LIBRARY = re.compile(r"(ld-linux.*|libc|libm|libgcc_s|libstdc\+\+|libz)\.so")
TRAIN = "run", "spirals", "--signature", "train", "--input", "steps=1000"


def run(*command, **variables):
    done = subprocess.run(
        [*map(str, command)], capture_output=True, text=True, env=os.environ | variables
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_trained(output):
    assert float(re.search(r"loss = (\S+)", output)[1]) == pytest.approx(0.34747, abs=1e-3)


def native_files(folder):
    for path in folder.rglob("*"):
        if path.is_file():
            with path.open("rb") as file:
                if file.read(4) == b"\x7fELF":
                    yield path


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples/spirals", tmp_path / "spirals")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("STATELIFT_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def wheel():
    (path,) = (ROOT / "dist").glob("statelift-*.whl")
    return path


@pytest.fixture(scope="session")
def venv(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("my venv")
    run(sys.executable, "-m", "venv", folder)
    run(folder / "bin/python", "-m", "pip", "install", wheel)
    return folder


@pytest.fixture(scope="session")
def installed(venv):
    (folder,) = venv.glob("lib/*/site-packages")
    return folder


def test_the_commands_are_native_and_do_the_main_job(venv):
    for name in "statelift", "statelift-opt":
        assert (venv / "bin" / name).read_bytes().startswith(b"\x7fELF")
    assert_trained(run(venv / "bin/statelift", *TRAIN))
    run(venv / "bin/statelift", "compile", "spirals", "-o", "bundle", "--signature", "train")
    assert "stablehlo.while" in run(venv / "bin/statelift-opt", "bundle/train.mlir")


def test_the_server_answers(venv):
    with serving("spirals", command=[venv / "bin/statelift"]) as server:
        assert server.call("train", 1000) == pytest.approx(0.34747, abs=1e-3)


def test_the_command_writes_c_libraries(venv):
    for target, machine in ("aarch64", "AArch64"), ("x86_64", "X86-64"):
        options = "--signature", "train", "--native", "--target", target
        run(venv / "bin/statelift", "compile", "spirals", "-o", "library", *options)
        assert machine in run("readelf", "--file-header", "library/libmodel.a")
    run("c++", "-shared", "-Wl,-z,defs,-u,model_create", "library/libmodel.a", "-o", "model.so")
    assert ctypes.CDLL("./model.so").model_create() != 0


def test_the_package_runs_as_a_program(venv):
    assert_trained(run(venv / "bin/python", "-m", "statelift", *TRAIN))


def test_a_link_to_the_command_runs_as_pipx_makes_one(venv, tmp_path):
    (tmp_path / "link").symlink_to(venv / "bin/statelift")
    assert_trained(run(tmp_path / "link", *TRAIN))


@pytest.mark.parametrize("option", ["--user", "--prefix=here", "--target=here"])
@pytest.mark.parametrize("python", [sys._base_executable, "/usr/bin/python3"])
def test_the_command_finds_its_library_wherever_pip_puts_it(wheel, tmp_path, python, option):
    version = "import sys; print(sys.version_info[:2])"
    if run(python, "-c", version) != run(sys.executable, "-c", version):
        pytest.skip("The wheel is for another version of Python")
    pip = Path(site.getsitepackages()[0], "pip/__pip-runner__.py")
    options = "--no-deps", "--ignore-installed", "--break-system-packages", option
    run(python, pip, "install", *options, wheel, PYTHONUSERBASE="here")
    (command,) = tmp_path.glob("here/**/bin/statelift")
    assert_trained(run(command, *TRAIN))


def test_everything_tells_one_version(wheel, venv):
    version = wheel.name.split("-")[1]
    assert run(venv / "bin/statelift", "--version").split() == ["statelift", version]
    script = "import statelift; print(statelift.__version__)"
    assert run(venv / "bin/python", "-c", script).strip() == version


def test_only_the_most_basic_libraries_come_from_the_machine(venv, installed):
    for file in venv / "bin/statelift", *native_files(installed / "statelift"):
        loaded = dict(re.findall(r"(\S+) => (.*?)(?: \(0x.*)?$", run("ldd", file), re.MULTILINE))
        assert "libc.so.6" in loaded
        for name, path in loaded.items():
            assert path.startswith(str(venv)) or SYSTEM_LIBRARY.match(name), (file, name, path)


def test_our_binaries_are_stripped_and_export_only_our_names(installed):
    for library in (installed / "statelift").glob("*.so"):
        assert ".symtab" not in run("readelf", "--sections", "--wide", library)
        names = run("nm", "--dynamic", "--defined-only", "-j", library).split()
        assert names
        others = [name for name in names if "9statelift" not in name]
        assert others in ([], ["PyInit__native"], ["stateliftServe"])


def test_the_wheel_has_its_types_and_no_strays(wheel):
    names = zipfile.ZipFile(wheel).namelist()
    assert {"statelift/py.typed", "statelift/_native.pyi"} <= set(names)
    runtimes = {f"statelift/statelift-runtime-{target}.a" for target in ("x86_64", "aarch64")}
    assert {name for name in names if re.search(r"\.(a|o|h|cpp|pyc|cmake)$", name)} == runtimes
    assert all(name.startswith("statelift") for name in names)
    assert "manylinux" in wheel.name
    assert wheel.stat().st_size < 60e6


def test_each_library_comes_with_its_licence(installed):
    (metadata,) = installed.glob("statelift-*.dist-info")
    components = json.loads((metadata / "sboms/auditwheel.cdx.json").read_text())["components"]
    added = {component["name"] for component in components} - {"statelift"}
    assert len(added) > 5
    licensed = {path.name for path in (metadata / "licenses/third-party").iterdir()}
    codecs = {"libgif-dev", "libjpeg62-turbo-dev", "libpng-dev"}
    headers = {"libboost1.81-dev", "rapidjson-dev"}
    assert added | codecs | headers | {"llvm-22-dev", "libmlir-22-dev", "nanobind"} <= licensed


@pytest.mark.parametrize(
    "order", list(itertools.permutations(["statelift", "tensorflow", "jax"])), ids="-".join
)
def test_it_shares_a_process_with_tensorflow_and_jax(venv, installed, order):
    # They are borrowed from the tests' environment, to save installing them again.
    borrowed = site.getsitepackages()[0]
    output = run(venv / "bin/python", PROGRAMS / "together.py", borrowed, *order)
    assert output.startswith(str(installed))
