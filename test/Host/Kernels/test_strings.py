"""The string and printing kernels against TensorFlow, and strings as users pass them."""

import sys
from functools import partial

import numpy as np
import pytest
import statelift
import tensorflow as tf
from case_table import CaseTable, Refused
from harness import command
from tf_models import save, signature

ops, strings = tf.raw_ops, tf.strings

NONE = np.array([], object)
WORDS = ["", " a  b\tC ", "İΣ ΟΔΟΣ ß ǆ ﬁ", "a,,b;c,", "x\0Y\0", "\v😀 é\r\n", "long " * 20]
DAMAGED = [
    b"a\xffb",
    b"\xe2\x82",
    b"\xe2\x82a",
    b"\xc0\x80",
    b"\xed\xa0\x80",
    b"\x80\x80",
    b"\1\x7f",
]
TEXTS = WORDS, DAMAGED, NONE
LENGTHS = [bytes(range(200, 200 + size)) for size in range(40)]
CUBE = np.arange(12).reshape(2, 3, 2).astype(str)
FLOATS = np.float32([0, -0.0, 1.5, -2.25e-7, 1e10, 123456.789, 1 / 3, np.inf, np.nan])
TOKENS = ["a", "b", "c", "d"]
POINTS = [97, -1, 0xD800, 0xFFFE, 0x1F600, 0x110000, 0, 0x4E00]


def each(op, *settings):
    """Applies the op with each of the sets of attributes."""
    return lambda *inputs: [op(*inputs, **attributes) for attributes in settings]


def ngrams(data, splits, widths=(2, 3), pad=0, keep=False):
    return ops.StringNGrams(
        data=data, data_splits=splits, separator="|", ngram_widths=widths, left_pad="L",
        right_pad="R", pad_width=pad, preserve_short_sequences=keep,
    )  # fmt: skip


def decode(x, encoding="UTF-8", **attributes):
    return ops.UnicodeDecodeWithOffsets(input=x, input_encoding=encoding, **attributes)


def encode(points, splits, encoding="UTF-8", **attributes):
    return ops.UnicodeEncode(
        input_values=points, input_splits=splits, output_encoding=encoding, **attributes
    )


def formats(x):
    return [ops.StringFormat(inputs=[x, x], template="%s<%s", summarize=n) for n in (-1, 1, 3)]


# fmt: off
CASES = {
    "case": (
        lambda x: [f(x, e) for f in (strings.lower, strings.upper) for e in ("", "utf-8")], *TEXTS,
    ),
    "strip": (strings.strip, *TEXTS),
    "length": (each(strings.length, {}, {"unit": "UTF8_CHAR"}), *TEXTS),
    "pairs": (
        lambda a, b: [tf.equal(a, b), tf.not_equal(a, b), a + b, ops.Add(x=a, y=b)],
        (CUBE, ["0", "3"]), ([["a"], ["b"]], ["a", "b", ""]), ("a", "a"), (NONE, ["a"]),
        Refused("do not broadcast", (["a", "b"], TOKENS)),
    ),
    "equal_in_any_shape": (lambda a, b: [a == b, a != b], (["a", "b"], TOKENS), (TOKENS, ["b"])),
    "substr": (
        each(strings.substr, {}, {"unit": "UTF8_CHAR"}),
        (["aéc", "😀xy"], -2, 5), (["aéc", "abc"], [3, 1], [1, -1]), (DAMAGED, 0, 1),
        (DAMAGED, -1, 1), ([["héllo"], ["world"]], [0, 1, 2], [1, 2, 3]), (NONE, 9, 9),
        Refused('position -4 is outside "abc"', (["abc"], -4, 1)),
        Refused("position 4 is outside", (["aéc"], 4, 1)),
        Refused("do not fit", (["abc", "de"], [0, 1], 1)),
    ),
    "static_regex": (
        lambda x: [
            strings.regex_replace(x, r"(\pL)(\pL)", r"\2\1"),
            strings.regex_replace(x, " *", "_", replace_global=False),
            strings.regex_replace(x, "", "."),
            strings.regex_full_match(x, "[ a-z]*"),
        ],
        WORDS, NONE,
    ),
    "regex": (
        lambda x, pattern: [strings.regex_replace(x, pattern, pattern),
                            strings.regex_full_match(x, pattern)],
        (WORDS, "a.*"), Refused("not a regular expression", (WORDS, "(")),
    ),
    "join": (
        lambda a, b: strings.join([a, "-", b], "::"),
        (CUBE, CUBE), ("a", TOKENS), (NONE, "a"), Refused("one shape", (["a"], TOKENS)),
    ),
    "reduce_join": (
        each(lambda x, axes, **k: ops.ReduceJoin(inputs=x, reduction_indices=axes, **k),
             {"separator": "-"}, {"keep_dims": True}),
        *((CUBE, axes) for axes in ([0], [-1], [0, 1], [1, 0], [2, 0, 1], np.int32([]))),
        (CUBE[:, :0], [1]), (CUBE[:0], [1]),
        Refused("not distinct axes", (CUBE, [0, -3])), Refused("not distinct axes", (CUBE, [3])),
    ),
    "segment_join": (
        partial(strings.unsorted_segment_join, separator="-"),
        (["", "a", "", "b"], [0, 0, 0, 0], 2), (CUBE, [2, 2], 3), (CUBE, [[0, 1, 0]] * 2, 2),
        Refused("segment id -1", (["a"], [-1], 2)), Refused("does not start", (TOKENS, [0], 1)),
    ),
    "ngrams": (
        each(ngrams, {}, {"pad": -1}, {"pad": 1, "widths": [1, 4]}, {"keep": True},
             {"keep": True, "pad": 1, "widths": [5]}, {"pad": 5}),
        (TOKENS, [0, 3, 4, 4]), (NONE, [0, 0]), Refused("row splits", (TOKENS, [0, 2])),
    ),
    "split": (
        each(lambda x, by, **k: ops.StringSplit(input=x, delimiter=by, **k),
             {}, {"skip_empty": False}),
        (WORDS, ",; "), (WORDS, ","), (WORDS, ""), (NONE, " "),
    ),
    "split_v2": (
        each(lambda x, by, **k: ops.StringSplitV2(input=x, sep=by, **k),
             *({"maxsplit": n} for n in (-1, 0, 1, 3))),
        (WORDS, ","), (WORDS, "ng "), ([*WORDS, " ", "a "], ""), (NONE, ""),
        Refused("must have rank 1", (CUBE, "")),
    ),
    "hashes": (
        lambda x: [
            strings.to_hash_bucket(x, 2**63 - 1),
            strings.to_hash_bucket_fast(x, 2**63 - 1),
            strings.to_hash_bucket_fast(x, 7),
            strings.to_hash_bucket_strong(x, 2**63 - 1, [133, -(2**40)]),
        ],
        LENGTHS, *TEXTS,
    ),
    "fingerprint": (
        lambda x: [tf.fingerprint(x), tf.fingerprint(strings.length(x))],
        LENGTHS, CUBE, CUBE[:, :1, 0], NONE,
    ),
    "to_float": (
        each(strings.to_number, {}, {"out_type": tf.float64}),
        [" 1\n", "+1.", "-.5e3", "0x1.8p2", "-Infinity", "NaN", "1e400", "1e-400", "0." + "1" * 60],
        ["1e-40", "-1e-310", "3.4028236e38", "16777217.000001", "1e-45", "-0", "inf", "5e-324"],
        *(Refused("is not a number", [x]) for x in ("", "1e", "1f", "- 1", "+-1", "1\0")),
    ),
    "to_integer": (
        each(strings.to_number, {"out_type": tf.int32}, {"out_type": tf.int64}),
        [" 010 ", "+1", "-0", "2147483647", "-2147483648"],
        *(Refused("is not a number", [x]) for x in ("", "1.", "0x10", "-+1", "+-1", "2147483648")),
    ),
    "to_unsigned": (
        partial(strings.to_number, out_type=tf.uint64),
        [str(2**64 - 1)], Refused("uint64", ["-0"]), Refused("uint64", [str(2**64)]),
    ),
    "float_as_string": (
        each(strings.as_string, {}, {"shortest": True}, {"precision": 0, "fill": "#"},
             {"scientific": True, "precision": 2, "width": 10, "fill": "0"},
             {"width": 12, "fill": "-"}, {"width": 12, "fill": "+"},
             {"scientific": True}, {"precision": 70, "width": 9}),
        FLOATS,
    ),
    "others_as_string": (
        lambda *xs: [strings.as_string(x, width=5, fill=f) for x in xs for f in ("", "0", "-")],
        (np.int64([1, -(2**63)]), np.uint8([200]), [True, False], np.complex64([1 - 2j]),
         np.float16([0.1]), ["é", "longer"]),
    ),
    "decode": (
        each(decode, {}, {"replacement_char": 63, "replace_control_characters": True},
             {"errors": "ignore", "Tsplits": tf.int32}, {"encoding": "UTF-16-BE"},
             {"encoding": "UTF-32-BE"}, {"encoding": "latin1"}),
        *TEXTS, [b"\0a\xd8\x3d\xde\0\xd8\0\0a\xdc\0\0", b"\0\0\0a\0\x11\0\0\0\0\xd8\0"],
    ),
    "decode_strictly": (
        lambda x: ops.UnicodeDecode(input=x, input_encoding="utf8", errors="strict"),
        WORDS, Refused("not validly encoded, at byte 1", DAMAGED),
    ),
    "encode": (
        each(encode, {}, {"encoding": "UTF-16-BE", "errors": "ignore"},
             {"encoding": "UTF-32-BE", "replacement_char": 63}),
        (POINTS, [0, 0, 3, 8]), (np.int32([]), [0]), Refused("row splits", (POINTS, [0, 9])),
    ),
    "encode_strictly": (
        partial(encode, errors="strict"), ([97], [0, 1]), Refused("55296", ([0xD800], [0, 1])),
    ),
    "transcode": (lambda x: strings.unicode_transcode(x, "UTF-8", "UTF-16-BE"), *TEXTS),
    "script": (strings.unicode_script, POINTS),
    "encode_base64": (each(tf.io.encode_base64, {}, {"pad": True}), LENGTHS),
    "decode_base64": (
        tf.io.decode_base64, ["-_8", "-_8=", "YQ==", "YR", "", "YQAA", "AA"],
        *(Refused("not web-safe base64", [x]) for x in ("YQ=", "+/8=", "Y", "====")),
    ),
    "decode_raw": (
        each(tf.io.decode_raw, {"out_type": tf.uint8}, {"out_type": tf.float32},
             {"out_type": tf.int16, "little_endian": False},
             {"out_type": tf.complex64, "little_endian": False},
             {"out_type": tf.int32, "fixed_length": 4}, {"out_type": tf.int16, "fixed_length": 10}),
        ["abcdefgh", "1234567\0"], ["", ""], NONE, Refused("bytes", ["abc"]),
        Refused("but the first has 8", ["abcdefgh", ""]),
    ),
    "csv": (
        lambda x: tf.io.decode_csv(x, [["?"], [0.5], tf.constant([], tf.int64)], na_value="NA"),
        ['"a""b,c", 1e3 ,7', ",,-1", 'NA,"NA","3"', "\na,1,2"], NONE,
        Refused("has no default", ["a,1,"]), Refused("has 2 fields", ["a,1"]),
        Refused("has 0 fields", [""]), Refused("not a number", ["a,b,1"]),
        Refused("must be in quotes", ["a,1,2\n"]), Refused("must be doubled", ['"a"b,1,2']),
        Refused("has no end", ['a,1,"']),
    ),
    "csv_columns": (
        lambda x: tf.io.decode_csv(x, [[""], [""]], ";", False, select_cols=[0, 2]),
        [['"a;b;c;\n', "a;b;"]], Refused("has 1 fields", [["a;b"]]),
    ),
    "format_floats": (formats, FLOATS, FLOATS[6], FLOATS.reshape(3, 3), FLOATS[:0].reshape(2, 0)),
    "format_nothing": (lambda x: strings.join([x, strings.format("", [])]), "word"),
    "format_others": (
        lambda *xs: [formats(x) for x in xs],
        (np.arange(96).reshape(4, 3, 8), np.float64([1 / 3, 1e10, 0.1]), [True, False],
         np.float16([1 / 3]), np.int8([65]), [*WORDS, "\"'\\\x7f"], "word"),
    ),
    "ragged_pipeline": (lambda x: strings.ngrams(strings.split(x), 2).to_tensor(), WORDS),
}
# fmt: on


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return CaseTable(tmp_path_factory.mktemp("strings"), CASES)


@pytest.mark.parametrize("name", CASES)
def test_kernel(table, name):
    table.check(name)


@pytest.fixture(scope="module")
def talker(tmp_path_factory):
    words, grid = tf.TensorSpec(None, tf.string), tf.TensorSpec([2, 3], tf.int32)

    @signature(words)
    def echo(words):
        return {"words": words + ""}

    @signature(grid)
    def say(x):
        tf.print("out", x, output_stream=sys.stdout)
        tf.print("err", x[0], end="!\n")
        return {"x": ops.Print(input=x, data=[x, "é"], message="old", first_n=1, summarize=4)}

    @signature(grid)
    def log_to_file(x):
        tf.print(x, output_stream=f"file://{folder}/log.txt")
        return {"x": x}

    @signature(words)
    def insist(words):
        lengths = strings.length(words)
        data = ["empty word in", strings.reduce_join(words, separator="+"), words, lengths]
        tf.Assert(tf.reduce_all(lengths > 0), data, summarize=2)
        return {"lengths": lengths}

    folder = tmp_path_factory.mktemp("talker")
    return save(folder, tf.Module(), echo, say, log_to_file, insist)


def test_printing(talker):
    done = command("run", talker, "--signature=say", "--input=x=[[0,1,2],[3,4,5]]", "--steps=2")
    assert done.stdout.count("out [[0 1 2]\n [3 4 5]]\n") == 2
    assert done.stderr == "err [0 1 2]!\nold[[0 1 2][3...]...][é]\nerr [0 1 2]!\n"


def test_a_model_cannot_print_to_a_file(talker):
    with pytest.raises(statelift.Error, match="may not write files"):
        statelift.load(talker).signatures["log_to_file"](x=np.zeros((2, 3)))
    assert not (talker / "log.txt").exists()


def test_an_assertion_quotes_computed_strings(talker):
    insist = statelift.load(talker).signatures["insist"]
    assert insist(words=["a", "bc"])["lengths"].tolist() == [1, 2]
    with pytest.raises(statelift.Error) as raised:
        insist(words=["a", "", "c"])
    assert 'assertion failed: empty word in a++c ["a", "", ...] [1, 0, ...]' in str(raised.value)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("é\0", b"\xc3\xa9\0"),
        ([["é", b"\xff\0"], ("", "a\0b")], [[b"\xc3\xa9", b"\xff\0"], [b"", b"a\0b"]]),
        (np.array([[b"a\0", "b"], ["c", "d"]], object).T, [[b"a\0", b"c"], [b"b", b"d"]]),
        (np.array([b"a\0b", b"\xff"]), [b"a\0b", b"\xff"]),
        (np.array(["é", "bc"], ">U2"), [b"\xc3\xa9", b"bc"]),
        (np.array(["é\0"], np.dtypes.StringDType()), [b"\xc3\xa9\0"]),
        ([np.array(["a"]), ["b\0"]], [[b"a"], [b"b\0"]]),
        ([], []),
        ([[], []], [[], []]),
    ],
)
def test_strings_from_python(talker, given, expected):
    words = statelift.load(talker).signatures["echo"](words=given)["words"]
    assert (words.dtype, words.tolist()) == (object, expected)


@pytest.mark.parametrize("given", [["a", 1], [1, "a"], [["a"], ["b", "c"]], None, [1], "\ud800"])
def test_what_is_not_strings_is_refused(talker, given):
    with pytest.raises(statelift.Error, match="the input 'words'"):
        statelift.load(talker).signatures["echo"](words=given)


def test_strings_on_the_command_line(talker):
    def echo(value, status=0):
        return command(
            "run", talker, "--signature=echo", "--input", f"words={value}", status=status
        )

    words = '["é", "a\\"=,\\n", "' + "[" * 40 + '"]'
    assert echo(words).stdout == f"words = {words}\n"
    assert echo('"a\\u0000"').stdout == 'words = "a\\x00"\n'
    assert echo("[]").stdout == "words = []\n"
    assert "mixes numbers and strings" in echo('["a", 1]', 1).stderr
    assert echo("word").stdout == 'words = "word"\n'


@pytest.mark.parametrize("dtype", ["<U4", ">U4", "S"])
def test_strings_in_files(talker, tmp_path, dtype):
    words = np.array([["é😀", ""], ["a\0b", "long"]])
    encoded = np.char.encode(words)
    np.savez(tmp_path / "in.npz", words=(encoded if dtype == "S" else words.astype(dtype)).T)
    files = "--inputs", tmp_path / "in.npz", "--outputs", tmp_path / "out.npz"
    command("run", talker, "--signature=echo", *files)
    np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["words"], encoded.T, strict=True)


def test_a_final_nul_is_not_lost_in_a_file(talker, tmp_path):
    flags = "--input", 'words="a\\u0000"', "--outputs", tmp_path / "out.npz"
    done = command("run", talker, "--signature=echo", *flags, status=1)
    assert "ends in a NUL byte" in done.stderr
    assert not (tmp_path / "out.npz").exists()
