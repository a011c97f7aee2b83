"""A small file that asks for endless memory, time or stack gets an error, or its answer."""

import itertools
import sys

import pytest
from crafted import (
    F,
    I,
    L,
    S,
    call,
    callee,
    capped,
    const,
    function,
    node,
    refusal,
    result,
    write,
)

HUGE = 2**40
BEYOND = "beyond the limit"
MEMORY = "memory"


def fill(name, size, value="x", dtype=F):
    return [
        const(f"{name}_size", [size], L),
        node(name, "Fill", f"{name}_size", value, T=dtype, index_type=L),
    ]


def chain(first, count, link):
    """Each node takes the one before. The last is `y`."""
    names = [first, *(f"n{i}" for i in range(count - 1)), "y"]
    return [link(name, before) for before, name in itertools.pairwise(names)]


def call_tree(depth, width):
    functions = [function("f0", [node("n", "Neg", "x", T=F)], "n:y:0")]
    for level in range(1, depth + 1):
        edges = ["x", *(f"c{i}:output:0" for i in range(width))]
        calls = [call(f"c{i}", f"f{level - 1}", edges[i]) for i in range(width)]
        functions.append(function(f"f{level}", calls, edges[-1]))
    return [call("y", f"f{depth}", "x")], functions


def nested_branches(depth):
    def branch(name, level):
        functions = {"then_branch": callee(f"f{level}"), "else_branch": callee("f0")}
        return node(name, "If", "x", "x", Tcond=F, Tin=[F], Tout=[F], **functions)

    functions = [function(f"f{i + 1}", [branch("b", i)], "b:output:0") for i in range(depth - 1)]
    return [branch("y", depth - 1)], [function("f0", [], "x"), *functions]


def doubling(name, before):
    return node(name, "StringJoin", before, before, N=2)


IMAGE = const("image", [[[[1.0], [2]], [[3], [4]]]])
WINDOW = {"T": F, "ksize": [1, 2**30, 2**30, 1], "padding": b"SAME"}
SIZES = {
    "fill": (fill("y", HUGE), BEYOND),
    "fill_within_the_limit": (fill("y", 2**35), MEMORY),
    "arena": (
        [
            *fill("a", 2**35),
            const("axis", 0),
            node("b", "Cumsum", "a", "axis", T=F, Tidx=I),
            node("y", "Sum", "b", "axis", T=F, Tidx=I),
        ],
        MEMORY,
    ),
    "range": (
        [const("end", 1e12), node("y", "Range", "x", "end", "x", Tidx=F)],
        BEYOND,
    ),
    "tile": (
        [*fill("a", 2**20), const("n", [2**20]), node("y", "Tile", "a", "n", T=F, Tmultiples=I)],
        BEYOND,
    ),
    "rank": (
        [const("shape", [1] * 1000), node("y", "Fill", "shape", "x", T=F, index_type=I)],
        "the limit is 32",
    ),
    "constant": ([const("y", 1.0, shape=[HUGE])], BEYOND),
    "constant_within_the_limit": ([const("y", [1.0, 2.0], shape=[2**29 - 1])], MEMORY),
    "many_constants": (
        [const(f"c{i}", [0.5, i], shape=[2**26]) for i in range(100)]
        + [node("y", "AddN", *(f"c{i}" for i in range(100)), N=100, T=F)],
        "abbreviates",
    ),
    "string_constant": ([const("y", b"a" * 10**5, shape=[2**20])], BEYOND),
    "string_fill": ([const("s", b"a" * 10**5), *fill("y", 2**20, "s", S)], MEMORY),
    "doubled_string": ([const("s", b"a"), *chain("s", 50, doubling)], MEMORY),
    "stride": (
        [IMAGE, node("y", "MaxPool", "image", **WINDOW, strides=[1, 2**62, 1, 1])],
        "out of range",
    ),
    "radius": ([IMAGE, node("y", "LRN", "image", T=F, depth_radius=-(2**63))], "is negative"),
    "negative_size": (
        [const("i", [-9]), node("y", "StridedSliceGrad", *"iiiix", T=F, Index=I)],
        "negative size",
    ),
    "outputs": (
        [const("axis", 0), node("y", "Split", "axis", "x", T=F, num_split=HUGE)],
        "'num_split' is missing or out of range",
    ),
    "inputs": ([node("y", "AddN", "x", T=F, N=HUGE)], "'N' is missing or out of range"),
    "list": (
        [
            const("n", 2**31 - 1),
            const("shape", [1024]),
            node("l", "TensorListReserve", "shape", "n", element_dtype=F, shape_type=I),
            node("y", "TensorListStack", "l", "shape", element_dtype=F),
        ],
        BEYOND,
    ),
    "ragged_range": (
        [
            const("end", 30000000000.0),
            node("r", "RaggedRange", "x", "end", "x", T=F, Tsplits=L),
            node("y", "Identity", "r:1", T=F),
        ],
        MEMORY,
    ),
    "size_of_a_sum": (
        [
            const("one", 1, L),
            *fill("a", 2**35, "one", L),
            const("axis", 0),
            node("n", "Sum", "a", "axis", T=L, Tidx=I, keep_dims=True),
            node("y", "Fill", "n", "x", T=F, index_type=L),
        ],
        "not enough memory",
    ),
}


@pytest.mark.parametrize("name", SIZES)
def test_absurd_size_is_refused(tmp_path, name):
    nodes, message = SIZES[name]
    error = refusal(write(tmp_path, nodes, dtype=S if "string" in name else F))
    assert message in error
    assert "bad_alloc" not in error


PYTHON = """
import sys, statelift
for path in sys.argv[1:]:
    try:
        statelift.load(path).signatures["f"]()
    except statelift.Error as error:
        print(error)
"""


def test_python_sees_a_lack_of_memory_as_our_error(tmp_path):
    names = ["fill_within_the_limit", "constant_within_the_limit", "doubled_string"]
    models = [write(tmp_path / name, SIZES[name][0]) for name in names]
    lines = capped(sys.executable, "-c", PYTHON, *models, status=0).splitlines()
    assert [MEMORY in line for line in lines] == [True] * 3


def test_constant_of_one_value_takes_no_memory(tmp_path):
    nodes = [const("a", 3.0, shape=[2**29]), const("i", 2**28)]
    nodes.append(node("y", "Gather", "a", "i", Tparams=F, Tindices=I))
    assert result(write(tmp_path, nodes)) == "3"


@pytest.mark.parametrize(("op", "expected"), [("MaxPool", "4"), ("AvgPool", "2.5")])
def test_window_far_wider_than_its_input_takes_no_time(tmp_path, op, expected):
    nodes = [IMAGE, node("y", op, "image", **WINDOW, strides=[1] * 4)]
    assert result(write(tmp_path, nodes)).count(f"[{expected}]") == 4


def test_tree_of_calls_is_refused_before_it_is_inlined(tmp_path):
    assert "limit of 2000000 ops" in refusal(write(tmp_path, *call_tree(depth=60, width=2)))


def test_long_line_of_calls_runs(tmp_path):
    assert result(write(tmp_path, *call_tree(depth=20_000, width=1))) == "-1"


def test_branches_nest_up_to_the_limit(tmp_path):
    assert result(write(tmp_path, *nested_branches(256))) == "1"
    assert "limit of 256" in refusal(write(tmp_path, *nested_branches(20_000)))


def test_switches_nest_only_up_to_the_limit(tmp_path):
    nodes = [node("y", "Identity", "s3000:1", T=F)]
    for i in range(3000):
        value = f"s{i}:1" if i else "x"
        nodes.append(node(f"p{i}", "Greater", value, value, T=F))
        nodes.append(node(f"s{i + 1}", "Switch", value, f"p{i}", T=F))
    assert "limit of 256" in refusal(write(tmp_path, nodes))


LINKS = {
    "elementwise": lambda name, before: node(name, "Neg", before, T=F),
    "shared": lambda name, before: node(name, "Maximum", before, before, T=F),
    "moves": lambda name, before: node(name, "Reshape", before, "scalar", T=F, Tshape=I),
}


@pytest.mark.parametrize("link", LINKS)
def test_long_chain_runs(tmp_path, link):
    nodes = [const("scalar", [], I), *chain("x", 20_000, LINKS[link])]
    assert result(write(tmp_path, nodes)) == "1"


def aliases(count, width):
    lines = [f"#a{i + 1} = [{', '.join([f'#a{i}'] * width)}]" for i in range(count)]
    return "\n".join(["#a0 = [1]", *lines, f"module attributes {{tf.a = #a{count}}} {{}}"])


NESTED = "nested beyond the limit"
TEXTS = {
    "regions": ("module {" * 10**5, NESTED),
    "attributes": ("#a = " + "[" * 10**6, NESTED),
    "types": ("!a = " + "tuple<() -> " * 10**5, NESTED),
    "hidden_closers": ("#a = " + '["]", // ]\n' * 10**5, NESTED),
    "aliases": (aliases(10**5, 1), NESTED),
    "doubling_aliases": (aliases(100, 2), "aliases stand for more"),
    "affine": ("#a = affine_map<(d) -> (" + "- " * 10**6 + "d)>", "affine_map"),
    "bytecode": ("ML\xefR\x0d", "bytecode"),
}


@pytest.mark.parametrize("name", TEXTS)
def test_absurd_mlir_is_refused(tmp_path, name):
    text, message = TEXTS[name]
    (tmp_path / "model.mlir").write_bytes(text.encode("latin-1"))
    assert message in refusal(tmp_path / "model.mlir")


@pytest.mark.parametrize("opening", ["unknown {", "unknown: ["])
def test_deeply_nested_protobuf_text_is_refused(tmp_path, opening):
    (tmp_path / "saved_model.pbtxt").write_text(opening * 10**6)
    assert "damaged" in refusal(tmp_path)


def test_deeply_nested_protobuf_is_refused(tmp_path):
    (tmp_path / "saved_model.pb").write_bytes(b"\x7b" * 10**6)
    assert "damaged" in refusal(tmp_path)
