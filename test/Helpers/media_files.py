"""Image and sound files in the forms that TensorFlow reads and cannot write."""

import struct
import zlib

import numpy as np

GRAY, RGB, PALETTE, GRAY_ALPHA, RGBA = 0, 2, 3, 4, 6
PNG_CHANNELS = {GRAY: 1, RGB: 3, PALETTE: 1, GRAY_ALPHA: 2, RGBA: 4}
# The first row and column of each pass of an interlaced PNG, and their steps.
PNG_PASSES = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
PNG_PASSES += [(1, 0, 2, 1)]


def noise(*shape, bits=8):
    values = np.random.default_rng([bits, *shape]).integers(2**bits, size=shape)
    return values.astype(np.uint16 if bits > 8 else np.uint8)


def chunk(name, data):
    return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))


def png(kind, bits, chunks=b"", interlaced=False, declared=(9, 11)):
    pixels = noise(9, 11, PNG_CHANNELS[kind], bits=bits)
    # The first pixel has the colour that the tests make transparent.
    pixels[0, 0] = 1
    rows = b""
    for top, left, down, across in PNG_PASSES if interlaced else [(0, 0, 1, 1)]:
        for row in pixels[top::down, left::across]:
            digits = row.reshape(-1, 1) >> np.arange(bits)[::-1] & 1
            rows += b"\0" + np.packbits(digits).tobytes()
    header = struct.pack(">IIBBBBB", *declared[::-1], bits, kind, 0, 0, interlaced)
    if kind == PALETTE:
        chunks = chunk(b"PLTE", noise(2**bits, 3).tobytes()) + chunks
    body = chunk(b"IHDR", header) + chunks + chunk(b"IDAT", zlib.compress(rows))
    return b"\x89PNG\r\n\x1a\n" + body + chunk(b"IEND", b"")


def bmp(bits, height=5, width=7, compression=0, extra=b""):
    pixels = noise(5, (7 * bits + 31) // 32 * 4).tobytes()
    start = 54 + len(extra)
    header = struct.pack("<2sIIII", b"BM", start + len(pixels), 0, start, 40)
    return header + struct.pack("<iiHHI20x", width, height, 1, bits, compression) + extra + pixels


def frame(height, width, top=0, left=0, clear=None, disposal=0, colours=0, interlaced=False):
    """One image of a GIF. `clear` is its transparent index, and `colours` the bits of its own."""
    control = struct.pack("<3sBHBx", b"\x21\xf9\x04", disposal << 2 | bool(clear), 0, clear or 0)
    flags = (0x80 | colours - 1 if colours else 0) | interlaced << 6
    header = struct.pack("<cHHHHB", b",", left, top, width, height, flags)
    table = noise(2**colours, 3).tobytes() if colours else b""
    # Each index follows a code that resets the dictionary, so that all codes take one byte.
    codes = b"".join(bytes([2, 128, index]) for index in noise(height, width, bits=2).flat)
    return control + header + table + b"\x07" + codes + b"\x01\x81\x00"


def gif(*frames, height=6, width=7, colours=3):
    flags = 0xF0 | colours - 1 if colours else 0
    table = noise(2**colours, 3).tobytes() if colours else b""
    return (
        struct.pack("<6sHHBBx", b"GIF89a", width, height, flags, 5)
        + table
        + b"".join(frames)
        + b";"
    )


def riff_chunk(name, data):
    return name + struct.pack("<I", len(data)) + data + b"\0" * (len(data) % 2)


def wav(
    frames=9,
    channels=2,
    bits=16,
    encoding=1,
    rate=8000,
    before=b"",
    extra=b"",
    between=b"",
    after=b"",
):
    block = channels * bits // 8
    layout = struct.pack("<HHIIHH", encoding, channels, rate, rate * block, block, bits) + extra
    data = riff_chunk(b"data", noise(frames, block).tobytes())
    return riff_chunk(
        b"RIFF", b"WAVE" + before + riff_chunk(b"fmt ", layout) + between + data + after
    )


def segment(marker, data):
    return struct.pack(">BBH", 0xFF, marker, len(data) + 2) + data


def cmyk_jpeg(adobe_transform=None):
    """One block of one colour. Each of its two Huffman tables has a single code."""
    inks = range(4)
    tables = b"".join(bytes([kind, 1, *[0] * 15, symbol]) for kind, symbol in ((0, 7), (16, 0)))
    levels = "".join(f"0{level:07b}0" for level in (100, 20, 70, 90)) + "1111"
    parts = [
        segment(0xDB, bytes([0, *[8] * 64])),
        segment(0xC0, bytes([8, 0, 8, 0, 8, 4, *(x for ink in inks for x in (ink, 0x11, 0))])),
        segment(0xC4, tables),
        segment(0xDA, bytes([4, *(x for ink in inks for x in (ink, 0)), 0, 63, 0])),
    ]
    if adobe_transform is not None:
        parts.insert(0, segment(0xEE, b"Adobe\0\x64\0\0\0\0" + bytes([adobe_transform])))
    return b"\xff\xd8" + b"".join(parts) + int(levels, 2).to_bytes(5) + b"\xff\xd9"
