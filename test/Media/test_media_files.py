"""The ops on the bytes of images, sounds and tensors, against TensorFlow bit for bit."""

import itertools
import struct
import time

import numpy as np
import pytest
import statelift
import tensorflow as tf
from edge_values import COMPLEX, FLOATS, INTEGERS
from harness import assert_identical, command, normal
from media_files import (
    GRAY,
    GRAY_ALPHA,
    PALETTE,
    RGB,
    RGBA,
    bmp,
    chunk,
    cmyk_jpeg,
    frame,
    gif,
    noise,
    png,
    riff_chunk,
    wav,
)
from raw_calls import Call, CallModel
from tf_models import save, signature


def jpeg(channels=3, **options):
    return tf.io.encode_jpeg(noise(67, 45, channels), **options).numpy()


def serialized(value):
    return tf.io.serialize_tensor(value).numpy()


def listed(*arguments, **options):
    return tf.make_tensor_proto(*arguments, **options).SerializeToString()


JPEG, PROGRESSIVE = jpeg(), jpeg(progressive=True)
JPEGS = [JPEG, PROGRESSIVE, jpeg(1), jpeg(chroma_downsampling=False)]
CMYK_JPEGS = [cmyk_jpeg(transform) for transform in (None, 0, 2)]
PNGS = [
    png(kind, bits, interlaced=interlaced)
    for kind in (GRAY, RGB, GRAY_ALPHA, RGBA)
    for bits in (8, 16)
    for interlaced in (False, True)
] + [
    *(png(kind, bits) for kind in (GRAY, PALETTE) for bits in (1, 2, 4)),
    png(PALETTE, 8),
    png(PALETTE, 2, chunk(b"tRNS", b"\5\6")),
    png(GRAY, 4, chunk(b"tRNS", b"\0\1")),
    png(RGB, 8, chunk(b"tRNS", b"\0\1" * 3)),
    png(RGB, 16, chunk(b"tRNS", b"\0\1" * 3)),
    png(RGB, 8, chunk(b"gAMA", struct.pack(">I", 45455))),
    png(RGB, 8, chunk(b"zTXt", b"key\0\0not deflate")),
]
BMPS = [bmp(8), bmp(8, extra=bytes(1024)), bmp(24), bmp(24, -5), bmp(32), bmp(32, compression=3)]
STILL = gif(frame(6, 7, clear=1))
ANIMATED = gif(frame(6, 7), frame(2, 3, 1, 1, disposal=2, colours=2), frame(4, 2, 2, 3, clear=2))
GIFS = [
    STILL,
    STILL[:-1],
    ANIMATED,
    gif(frame(11, 5, interlaced=True)),
    gif(frame(2, 3, 1, 1), frame(4, 2, 1, 1), frame(2, 2, 9, 9), frame(2, 2, 0, 9)),
]
LIST = riff_chunk(b"LIST", b"ab")
WAVS = [wav(), wav(0), wav(5, 1), wav(extra=b"\0\0", between=LIST, after=LIST)]
WAVS += [wav(before=riff_chunk(b"JUNK", b"ab"))]
LOUD = np.float32([[0.5, 1.5, -0.5, 2.5, 0.49999997, 2**15, -(2**15), np.nan, np.inf, -np.inf]])
DTYPES = [*INTEGERS, *FLOATS, *COMPLEX, "bool"]
TENSORS = [noise(2, 3).astype(tf.as_dtype(name).as_numpy_dtype) for name in DTYPES]
TENSORS += [np.float32(2), np.zeros((0, 2), np.int32), np.array([[b"a\0", b""]], object)]


def each(op, **choices):
    """A call for each combination of the arguments."""
    combinations = itertools.product(*choices.values())
    return [Call(op, dict(zip(choices, values, strict=True))) for values in combinations]


def window(*values):
    return np.int32(values)


BOTH = [False, True]
WIDTHS = [tf.uint8, tf.uint16, tf.float32]
WINDOWS = [window(0, 0, 34, 23), window(3, 5, 20, 11), window(16, 16, 16, 6), window(33, 22, 1, 1)]
MATCHING = {
    "jpeg": each(
        "DecodeJpeg",
        contents=JPEGS,
        channels=[0, 1, 3],
        ratio=[1, 2, 8],
        fancy_upscaling=BOTH,
        dct_method=["", "INTEGER_ACCURATE"],
    ),
    "cmyk": each("DecodeJpeg", contents=CMYK_JPEGS, channels=[0, 3]),
    "fraction": each("DecodeJpeg", contents=[JPEG[:2000]], acceptable_fraction=[0.1]),
    "crop": each(
        "DecodeAndCropJpeg", contents=JPEGS, crop_window=WINDOWS, ratio=[1, 2], fancy_upscaling=BOTH
    ),
    "shape": each(
        "ExtractJpegShape",
        contents=[*JPEGS, *CMYK_JPEGS, JPEG[:700]],
        output_type=[tf.int32, tf.int64],
    ),
    "png": each("DecodePng", contents=PNGS, channels=[0, 1, 3, 4], dtype=WIDTHS[:2]),
    "bmp": each("DecodeBmp", contents=BMPS, channels=[0, 3, 4]),
    "gif": each("DecodeGif", contents=[*GIFS, JPEGS[2], PNGS[0]]),
    "any": each(
        "DecodeImage",
        contents=[*JPEGS, *PNGS, *BMPS, *GIFS],
        channels=[0, 3],
        dtype=WIDTHS,
        expand_animations=BOTH,
    ),
    "other_format": each("DecodeJpeg", contents=[PNGS[0], STILL])
    + each("DecodePng", contents=[JPEG, STILL], dtype=WIDTHS[:2]),
    "to_jpeg": each(
        "EncodeJpeg",
        image=[noise(67, 45, 3), noise(1, 1, 1)],
        quality=[0, 95],
        progressive=BOTH,
        optimize_size=BOTH,
        chroma_downsampling=BOTH,
    )
    + each(
        "EncodeJpeg",
        image=[noise(9, 8, 3)],
        format=["rgb"],
        density_unit=["cm"],
        x_density=[7],
        y_density=[9],
        xmp_metadata=["<x/>"],
    )
    + each("EncodeJpegVariableQuality", images=[noise(9, 8, 3)], quality=np.int32([1, 100])),
    "to_png": each(
        "EncodePng",
        image=[noise(40, 50, c, bits=bits) for c in (1, 2, 3, 4) for bits in (3, 16)]
        + [noise(2, 3, 4, 5, 3), noise(0, 4, 5, 3)],
        compression=[-1, 0, 9],
    ),
    "wav": each(
        "DecodeWav", contents=WAVS, desired_channels=[-1, 0, 1, 3], desired_samples=[-1, 4, 12]
    ),
    "to_wav": each(
        "EncodeWav", audio=[normal(50, 2), normal(0, 1), LOUD / 2**15], sample_rate=np.int32([8000])
    ),
    "serialize": each("SerializeTensor", tensor=TENSORS),
    "parse": [
        Call("ParseTensor", {"serialized": write(x), "out_type": tf.as_dtype(x.dtype)})
        for x in TENSORS
        for write in (serialized, listed)
    ]
    + each(
        "ParseTensor",
        serialized=[listed([1.0, 2.0, 3.0], shape=[2, 7]), listed(5.0, shape=[9])],
        out_type=[tf.float32],
    ),
}


@pytest.mark.parametrize("name", MATCHING)
def test_it_matches_tensorflow(tmp_path, name):
    model = CallModel(tmp_path, MATCHING[name])
    for call in MATCHING[name]:
        assert_identical(model.run(call), call.on_tensorflow())


def image(contents, op="DecodeImage", **others):
    return Call(op, {"contents": contents, **others})


def sound(contents):
    return Call("DecodeWav", {"contents": contents})


def tensor(contents, dtype=tf.float32):
    return Call("ParseTensor", {"serialized": contents, "out_type": dtype})


EARLY = "it ends too early"
REFUSED = [
    (image(b""), "0 bytes is not a JPEG, PNG, GIF or BMP"),
    (image(b"photo.jpg"), "not its name"),
    (image(np.array([JPEG], object)), "must have rank 0"),
    (image(JPEG, channels=2), "asks for 2 channels"),
    (image(JPEG, channels=4), "cannot be decoded to 4"),
    (image(CMYK_JPEGS[0], channels=1), "CMYK"),
    (image(STILL, channels=1), "decodes to 3 channels"),
    (image(BMPS[0], channels=1), "3 or 4 channels"),
    (image(ANIMATED, "DecodePng"), "has 3 frames"),
    (image(JPEG, "DecodeJpeg", ratio=3), "ratio 3"),
    (image(JPEG[:2000], "DecodeJpeg", acceptable_fraction=0.9), EARLY),
    *((image(file[:-30]), EARLY) for file in (JPEG, PROGRESSIVE, PNGS[0], STILL, BMPS[0])),
    (image(PNGS[0][:-1]), EARLY),
    (image(PNGS[0].replace(b"IHDR\0", b"IHDR\1")), "CRC error"),
    (image(gif()), "no frames"),
    (image(gif(frame(2, 2), colours=0)), "no palette"),
    (image(gif(frame(6, 7), colours=1)), "not in the palette"),
    (image(bmp(16)), "8, 24 or 32 bits"),
    (image(bmp(24, 0)), "no pixels"),
    (image(PNGS[0], "ExtractJpegShape"), "Not a JPEG"),
    (image(b"", "ExtractJpegShape"), EARLY),
    (image(PNGS[0], "DecodeAndCropJpeg", crop_window=WINDOWS[0]), "not a JPEG"),
    (image(JPEG, "DecodeAndCropJpeg", crop_window=window(0, 0, 1)), "crop window has shape"),
    *(
        (image(JPEG, "DecodeAndCropJpeg", crop_window=window(*bad)), "image of 67 by 45")
        for bad in [(-1, 0, 1, 1), (0, 0, 0, 1), (60, 0, 8, 1), (0, 2**31 - 1, 1, 2**31 - 1)]
    ),
    (Call("EncodeJpeg", {"image": noise(2, 2, 4)}), "1 or 3 channels"),
    (Call("EncodeJpeg", {"image": noise(0, 2, 3)}), "a height and a width"),
    (Call("EncodeJpeg", {"image": noise(2, 2, 3), "format": "grayscale"}), "format needs 1"),
    (Call("EncodeJpeg", {"image": noise(2, 2, 3), "quality": 101}), "quality 101"),
    (Call("EncodeJpeg", {"image": noise(2, 2, 3), "xmp_metadata": "x" * 70000}), "marker length"),
    (Call("EncodePng", {"image": noise(2, 2, 5)}), "1 to 4 channels"),
    (Call("EncodePng", {"image": noise(2, 2)}), "rank at least 3"),
    (sound(b"RIFF"), "not a WAV file"),
    (sound(wav()[:-4]), EARLY),
    (sound(wav()[:36]), "no 'data' chunk"),
    (sound(wav(bits=24)), "24-bit samples; convert"),
    (sound(wav(bits=32, encoding=3)), "not PCM"),
    (sound(wav(channels=0)), "inconsistent"),
    (Call("EncodeWav", {"audio": normal(2), "sample_rate": np.int32(1)}), "has shape"),
    (Call("EncodeWav", {"audio": normal(2, 1), "sample_rate": np.int32(0)}), "rate 0"),
    (tensor(b""), "not a serialized tensor"),
    (tensor(serialized([1.0, 2.0])[:-1]), "not a serialized tensor"),
    (tensor(serialized([1, 2])), "is int32, but must be float32"),
    (tensor(serialized([1.0, 2.0]).replace(b"\x08\x02", b"\x08\x03")), "does not fit its shape"),
]


def test_what_tensorflow_refuses_is_refused(tmp_path):
    model = CallModel(tmp_path, [call for call, _ in REFUSED])
    for call, message in REFUSED:
        with pytest.raises(tf.errors.OpError):
            call.on_tensorflow()
        with pytest.raises(statelift.Error, match=f"{call.op}.*{message}"):
            model.run(call)


def with_size(file, side):
    """Changes the size that a JPEG file declares."""
    return file.replace(struct.pack(">BHH", 8, 67, 45), struct.pack(">BHH", 8, side, side))


def test_a_small_file_cannot_ask_for_much(tmp_path):
    last_scan = PROGRESSIVE[PROGRESSIVE.rindex(b"\xff\xda") : -2]
    wide = frame(1, 1).replace(b"\1\0\1\0", struct.pack("<HH", 9000, 9000))
    limit = "beyond the limit"
    refused = [
        (image(with_size(JPEG, 65000)), limit),
        (image(with_size(PROGRESSIVE, 65000), "DecodeJpeg", ratio=8), limit),
        (image(with_size(JPEG[:-2], 13000)), EARLY),
        (image(PROGRESSIVE[:-2] + last_scan * 100 + b"\xff\xd9"), "more scans than the limit"),
        (image(png(RGB, 8, declared=(2**31 - 1, 2**31 - 1))), limit),
        (image(png(RGBA, 16, declared=(1, 2**27))), EARLY),
        (image(gif(wide, wide, wide)), limit),
        (image(bmp(24, -(2**31), 2**31 - 1)), limit),
        (image(bmp(24, 13000, 13000)), EARLY),
        (image(bmp(8, compression=1)), "compressed"),
        (image(b"RIFF\0\0\0\0WEBPVP8 "), "WebP"),
        (tensor(listed(1.0, shape=[2**30])), limit),
        (tensor(serialized(True)[:-1] + b"\2", tf.bool), "neither 0 nor 1"),
    ]
    model = CallModel(tmp_path, [call for call, _ in refused])
    start = time.process_time()
    for call, message in refused:
        with pytest.raises(statelift.Error, match=message):
            model.run(call)
    assert time.process_time() - start < 2


def test_valid_files_that_tensorflow_refuses_are_read(tmp_path):
    extensible = wav(encoding=0xFFFE, extra=struct.pack("<HHIH14x", 22, 16, 3, 1))
    pairs = [
        (image(BMPS[2] + b"profile", "DecodeJpeg"), image(BMPS[2])),
        (image(JPEG, "DecodeBmp"), image(JPEG)),
        (sound(extensible), sound(wav())),
        (sound(wav(between=riff_chunk(b"note", b"odd")) + b"x"), sound(wav())),
        (sound(wav(between=riff_chunk(b"note", b"odd")[:-1])), sound(wav())),
    ]
    model = CallModel(tmp_path, [call for call, _ in pairs])
    for call, plain in pairs:
        assert_identical(model.run(call), plain.on_tensorflow())


def test_a_recovered_jpeg_is_grey_after_the_cut(tmp_path):
    call = image(JPEG[:2000], "DecodeJpeg", try_recover_truncated=True)
    pixels = CallModel(tmp_path, [call]).run(call)["y0"]
    np.testing.assert_array_equal(pixels[:15], call.on_tensorflow()["y0"][:15])
    assert (pixels[-16:] == 128).all()


def mutated(file, rng):
    """Changes a few bytes, more often in the header, and may cut the end off."""
    data = bytearray(file)
    for place in (rng.random(rng.integers(1, 4)) ** 3 * len(data)).astype(int):
        data[place] = rng.choice([0, 255, data[place] ^ 1 << rng.integers(8), rng.integers(256)])
    return bytes(data[: rng.integers(len(data))] if rng.random() < 0.1 else data)


def with_checksums(file):
    """Mends the chunks of a PNG, so that a change gets past them."""
    mended, rest = file[:8], file[8:]
    while len(rest) >= 12:
        end = 8 + int.from_bytes(rest[:4])
        mended, rest = mended + chunk(rest[4:8], rest[8:end]), rest[end + 4 :]
    return mended


MUTATED = {
    "jpeg": [image(file) for file in JPEGS + CMYK_JPEGS],
    "crop": each(
        "DecodeAndCropJpeg",
        contents=JPEGS,
        crop_window=WINDOWS[1:2],
        fancy_upscaling=BOTH,
        try_recover_truncated=BOTH,
    ),
    "png": each("DecodePng", contents=PNGS, channels=[1, 4], dtype=WIDTHS[:2]),
    "gif": [*map(image, GIFS)],
    "bmp": [*map(image, BMPS)],
    "wav": [*map(sound, WAVS)],
    "tensor": MATCHING["parse"],
}


@pytest.mark.parametrize("name", MUTATED)
def test_a_changed_file_gives_a_tensor_or_an_error(tmp_path, name):
    model, rng = CallModel(tmp_path, MUTATED[name]), np.random.default_rng(0)
    outcomes = set()
    for call in itertools.islice(itertools.cycle(MUTATED[name]), 400):
        key, file = next(iter(call.arguments.items()))
        file = mutated(file, rng)
        try:
            model.run(call.but(**{key: with_checksums(file) if name == "png" else file}))
            outcomes.add("tensor")
        except statelift.Error as error:
            outcomes.add("error" if call.op in str(error) else error)
    assert outcomes == {"tensor", "error"}


def test_the_command_passes_the_bytes_of_files(tmp_path, monkeypatch):
    @signature(tf.TensorSpec([], tf.string))
    def one(x):
        return {"shape": tf.shape(tf.io.decode_image(x))}

    @signature(tf.TensorSpec([None], tf.string), tf.TensorSpec([]))
    def batch(x, unused):
        return {"sizes": tf.strings.length(x)}

    def run(name, *inputs, status=0):
        flags = [f"--input={each}" for each in inputs]
        done = command("run", "model", "--signature", name, *flags, status=status)
        return done.stdout + done.stderr

    monkeypatch.chdir(tmp_path)
    save("model", tf.Module(), one, batch)
    (tmp_path / "a,b.jpg").write_bytes(JPEG)
    (tmp_path / "zeros.npy").write_bytes(bytes(3))
    assert "[67, 45, 3]" in run("one", "x=@a,b.jpg")
    assert "[3]" in run("batch", "x=@zeros.npy", "unused=0")
    assert f"[{len(JPEG)}, 3]" in run("batch", "x=@a,b.jpg,@zeros.npy", "unused=0")
    assert "[5]" in run("batch", 'x=["@name"]', "unused=0")
    assert "input 'x': cannot read 'absent': No such" in run("one", "x=@absent", status=1)
    assert "cannot read 'model': Is a directory" in run("one", "x=@model", status=1)
    assert "only an input of strings" in run("batch", "unused=@zeros.npy", status=1)
