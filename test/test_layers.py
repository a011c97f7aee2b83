"""Each #include in lib/ stays within what its layer names in lib/CMakeLists.txt.

The target statelift-layers has the linker check the same, but a linker cannot see a use of code
that is all in a header.
"""

import re
from pathlib import Path, PurePath

LIB = Path(__file__).parents[1] / "lib"
# The outside libraries that a layer must name in LINKS, by the start of their headers' paths.
LIBRARIES = {
    "llvm/": {"llvm-support", "mlir"},
    "mlir/": {"mlir"},
    "google/protobuf/": {"protobuf::libprotobuf"},
}
# Headers whose folder is not their layer. Other public headers are Base's. Each pass includes the
# declarations of all passes, which need only the dialects; the linker checks what it calls.
LAYER_OF = {
    "statelift/Exports.h": "Export",
    "statelift/Model.h": "Model",
    "statelift/TensorIO.h": "Formats",
    "Transforms/Passes.h": "Dialect",
    "Transforms/Passes.h.inc": "Dialect",
}


def read_layers(cmake):
    """Maps each layer to all the layers and libraries that it may use, directly or not."""
    allowed = {}
    for arguments in re.findall(r"^add_layer\((.*?)\)", cmake, re.M | re.S):
        layer, *words = arguments.split()
        allowed[layer], keyword = {layer}, None
        for word in words:
            if word in ("USES", "LINKS", "GENERATED", "HEADER", "REPLACES"):
                keyword = word
            elif keyword == "USES":
                allowed[layer] |= allowed[word]
            elif keyword == "LINKS":
                allowed[layer].add(word)
    return allowed


def layer_of(path, layers):
    """As in add_layer, a file belongs to the first layer whose folder holds it."""
    holding = (layer for layer in layers if PurePath(path).is_relative_to(layer))
    return LAYER_OF.get(path) or next(holding, None)


def forbidden_includes(path, source, layers):
    allowed = layers[layer_of(path, layers)]
    for header in re.findall(r'^#include [<"](.*?)[>"]', source, re.M):
        libraries = [names for start, names in LIBRARIES.items() if header.startswith(start)]
        needed = libraries[0] if libraries else {layer_of(header, layers)} - {None}
        if needed and not needed & allowed:
            yield header


def test_no_file_includes_what_its_layer_may_not_use():
    layers = read_layers((LIB / "CMakeLists.txt").read_text())
    # The few files directly in lib/ belong to the whole library.
    files = [file for file in LIB.glob("*/**/*") if file.suffix in (".h", ".cpp")]
    assert len(files) > len(layers) > 0
    found = [
        f"{file.relative_to(LIB)} includes {header}"
        for file in files
        for header in forbidden_includes(str(file.relative_to(LIB)), file.read_text(), layers)
    ]
    assert not found, "\n".join(found)


def test_an_include_from_above_or_beside_is_found():
    layers = read_layers(
        "add_layer(Low)\nadd_layer(Top/Inner USES Low)\n"
        "add_layer(Side USES Low LINKS mlir)\nadd_layer(Top USES Top/Inner\n  LINKS llvm-support)"
    )
    headers = ["Low/A.h", "Top/Inner/A.h", "Top/A.h", "Side/A.h", "llvm/A.h", "mlir/A.h", "map"]
    source = "".join(f'#include "{header}"\n' for header in headers)
    assert [*forbidden_includes("Top/Inner/B.h", source, layers)] == headers[2:6]
    assert [*forbidden_includes("Top/B.h", source, layers)] == ["Side/A.h", "mlir/A.h"]
