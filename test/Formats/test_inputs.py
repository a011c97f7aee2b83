"""Arrays as numpy saves them, and values as people type them."""

import io
import pickle
import struct
import zipfile

import ml_dtypes
import numpy as np
import pytest
from harness import MODELS, command

# Every floating dtype holds these values exactly.
MATRIX = np.arange(-3, 9, dtype=np.float32).reshape(2, 3, 2) / 2
WORDS = np.array([["a", "né"], ["", "模型 x"]])


@pytest.fixture
def run(tmp_path):
    """Runs a signature of echo, and returns its output, or its error if `status` is not 0."""

    def run(name, *flags, status=0):
        outputs = tmp_path / "outputs.npz"
        done = command(
            "run", MODELS / "echo", "--signature", name, *flags, "--outputs", outputs, status=status
        )
        return done.stderr if status else np.load(outputs)["y"]

    return run


def npy(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


def header(descr, shape):
    file = io.BytesIO()
    fields = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, fields)
    return file.getvalue()


def npz(*members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for member in members:
            with archive.open("x.npy", "w", force_zip64=True) as stream:
                stream.write(member)
    return file.getvalue()


def assert_identical(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


SAVED = {
    "fortran": (np.asfortranarray(MATRIX), MATRIX),
    "big-endian": (MATRIX.astype(">f4"), MATRIX),
    "all at once": (np.asfortranarray(MATRIX.astype(">f8")), MATRIX),
    "float16": (MATRIX.astype(">f2"), MATRIX),
    "bfloat16": (MATRIX.astype(ml_dtypes.bfloat16), MATRIX),
    "rounded": (np.float64([0.1, np.nan, -np.inf]), np.float32([0.1, np.nan, -np.inf])),
    "integers": (np.array([-300, 7], ">i2"), np.int64([-300, 7])),
    "complex": (np.array([1 - 2j], ">c16"), np.complex64([1 - 2j])),
    "scalar": (np.float64(2.5), np.float32(2.5)),
    "empty": (np.zeros((0, 3)), np.zeros((0, 3), np.float32)),
    "bool": (np.uint8([0, 1, 2]).view(bool), np.array([False, True, True])),
    "str": (WORDS, np.char.encode(WORDS)),
    "big-endian str": (np.asfortranarray(WORDS.astype(">U9")), np.char.encode(WORDS)),
    "bytes": (np.array([b"a\0b", b"\xff"]), np.array([b"a\0b", b"\xff"])),
    "empty str": (np.str_(""), np.array(b"")),
}


@pytest.mark.parametrize("form", SAVED)
def test_array_as_saved(run, tmp_path, form):
    array, expected = SAVED[form]
    name = "string" if expected.dtype.kind == "S" else expected.dtype.name
    np.save(tmp_path / "x.npy", array)
    np.savez_compressed(tmp_path / "x.npz", x=array)
    for flags in [["--input", f"x={tmp_path}/x.npy"], ["--inputs", tmp_path / "x.npz"]]:
        actual = run(name, *flags)
        assert_identical(actual, expected)
        assert actual.tobytes() == expected.tobytes()


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_each_version_of_the_format_in_zip64(run, tmp_path, version):
    (tmp_path / "x.npz").write_bytes(npz(npy(MATRIX, version), method=zipfile.ZIP_STORED))
    assert_identical(run("float32", "--inputs", tmp_path / "x.npz"), MATRIX)


def test_an_unnamed_array_is_taken_only_for_an_only_input(run, tmp_path):
    path = tmp_path / "x.npz"
    np.savez(path, MATRIX)
    assert_identical(run("float32", "--inputs", path), MATRIX)
    np.savez(path, 1, 2)
    assert "numpy.savez(file, x=...)" in run("float32", "--inputs", path, status=1)
    assert "numpy.savez(file, unused=..., x=...)" in run("two", "--inputs", path, status=1)
    np.savez(path, 1, x=2)
    assert "two arrays for the input 'x'" in run("float32", "--inputs", path, status=1)


def test_a_file_given_to_the_other_flag(run, tmp_path):
    np.save(tmp_path / "x.npy", MATRIX)
    np.savez(tmp_path / "x.npz", x=MATRIX)
    assert "is a .npy file" in run("float32", "--inputs", tmp_path / "x.npy", status=1)
    assert "give it to --inputs" in run("float32", "--input", f"x={tmp_path}/x.npz", status=1)


def test_a_value_that_also_names_a_file(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ["1", "array"]:
        (tmp_path / name).write_bytes(npy(MATRIX))
    (tmp_path / "notes").write_text("text")
    assert_identical(run("float32", "--input", "x=1"), np.float32(1))
    assert_identical(run("float32", "--input", "x=array"), MATRIX)
    assert "in double quotes" in run("string", "--input", "x=notes", status=1)


REFUSED = {
    "pickled objects": npy(np.array([1, None])),
    "pickled": pickle.dumps(MATRIX),
    "structured array": npy(np.zeros(2, [("a", "f4"), ("b", "i4")])),
    "dates or times": npy(np.array(["2020-01-01"], "M8[D]")),
    "V1' is not supported": npy(MATRIX.astype(ml_dtypes.float8_e4m3fn)),
    "is empty": b"",
    "not a .npy file": b"1,2,3\n",
    "cut short": npy(MATRIX)[:-1],
    "is cut short": header("<f4", (2**34,)),
    "it is cut short": header("<U1000000000", (2,)),
    "limit": header("<f4", (2**40, 2**40)),
    "negative": header("<f4", (-1,)),
    "header is damaged": b"\x93NUMPY\2\0\xff\xff\xff\xff",
    "unknown format": b"\x93NUMPY\7\0" + npy(MATRIX)[8:],
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refused_array(run, tmp_path, cause):
    (tmp_path / "x.npy").write_bytes(REFUSED[cause])
    (tmp_path / "x.npz").write_bytes(npz(REFUSED[cause]))
    for flags in [["--input", f"x={tmp_path}/x.npy"], ["--inputs", tmp_path / "x.npz"]]:
        assert cause in run("float32", *flags, status=1).replace(str(tmp_path), "")


def with_size(archive, size):
    """Changes the unpacked size in the zip file's directory."""
    at = archive.rindex(b"PK\1\2") + 24
    return archive[:at] + struct.pack("<I", size) + archive[at + 4 :]


THREE = npy(np.float32([1, 2, 3]))
ZEROS = bytes(4_000_000)


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize(
    ("cause", "make"),
    [
        ("damaged or cut short", lambda: npz(THREE)[:-9]),
        ("not a .npz file", lambda: b"x = 1"),
        ("pickled", lambda: pickle.dumps({"x": MATRIX})),
        ("two arrays have that name", lambda: npz(THREE, THREE)),
        ("goes on after the end", lambda: npz(THREE + ZEROS)),
        ("goes on after the end", lambda: with_size(npz(THREE + ZEROS), len(THREE))),
        ("times its size", lambda: with_size(npz(THREE), 2**32 - 2)),
        ("times its size", lambda: npz(THREE + ZEROS, method=zipfile.ZIP_BZIP2)),
        # The elements are missing, which shows that the shape is refused before they are read.
        (r"must be float32[3]", lambda: npz(header("<f4", (2**30,)))),
    ],
)
def test_refused_archive(run, tmp_path, cause, make):
    (tmp_path / "x.npz").write_bytes(make())
    message = run("three", "--inputs", tmp_path / "x.npz", status=1)
    assert cause in message.replace(str(tmp_path), "")


def test_zeros_compressed_as_far_as_numpy_can(run, tmp_path):
    zeros = np.zeros(20_000_000, bool)
    np.savez_compressed(tmp_path / "x.npz", x=zeros)
    assert_identical(run("bool", "--inputs", tmp_path / "x.npz"), zeros)


@pytest.mark.parametrize(
    ("name", "typed", "expected"),
    [
        ("float32", "[1e-3, .5, 2., +3, -0.0]", np.float32([1e-3, 0.5, 2, 3, -0.0])),
        ("float32", "nan, NaN, -inf, Infinity", np.float32([np.nan, np.nan, -np.inf, np.inf])),
        ("float32", str(MATRIX), MATRIX),
        ("float32", " ((1, 2,), [3, 4],) ", np.float32([[1, 2], [3, 4]])),
        ("float32", "7,", np.float32([7])),
        ("float32", "[[], []]", np.zeros((2, 0), np.float32)),
        ("int64", "1,2,3", np.int64([1, 2, 3])),
        ("int64", "[9007199254740993, 1e3]", np.int64([9007199254740993, 1000])),
        ("bool", "[True, false, 1]", np.array([True, False, True])),
        ("complex64", "[1-2.5e-1j, 2j, 3]", np.complex64([1 - 0.25j, 2j, 3])),
        ("string", "it's 1, or 2", np.array(b"it's 1, or 2")),
        ("string", "007", np.array(b"007")),
        ("string", "", np.array(b"")),
        ("string", '"a.npy"', np.array(b"a.npy")),
        ("string", r"""['a "b"', "\u00e9\n]"]""", np.array([b'a "b"', "é\n]".encode()])),
    ],
)
def test_value_as_typed(run, name, typed, expected):
    actual = run(name, "--input", f"x={typed}")
    assert_identical(actual, expected)
    assert actual.tobytes() == expected.tobytes()


@pytest.mark.parametrize(
    ("name", "typed", "cause"),
    [
        ("float32", "", "it is empty"),
        ("float32", "one", "'one' is not a number"),
        ("float32", "1,000", "starts with a zero"),
        ("float32", "1 000", "comma is missing"),
        ("float32", "[1,5 2,5]", "comma is missing"),
        ("float32", "[1 2, 3]", "some with spaces"),
        ("float32", "[1,,2]", "value is missing"),
        ("float32", "[1, 2", "closing ']' is missing"),
        ("float32", "[1, 2)", "closing ']' is missing"),
        ("float32", "[1, 2]]", "opening bracket is missing"),
        ("float32", "[1, ..., 9]", "'...' is not a number"),
        pytest.param("float32", "[" * 100_000, "nested too deeply", id="deep"),
        ("int64", "0.5", "int64 cannot represent"),
        ("int64", "-9223372036854775809", "int64 cannot represent"),
        ("string", "[CLS] hello", "in double quotes"),
        ("string", '["a', "no closing quote"),
    ],
)
def test_refused_value(run, name, typed, cause):
    message = run(name, "--input", f"x={typed}", status=1)
    assert "the input 'x'" in message
    assert cause in message
    assert len(message) < 400
