"""Programs that are split between clusters and the host."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, command, normal
from tf_models import COUNT, ROW, SCALAR, module_of, save, signature

IDS = tf.TensorSpec([None], tf.int32)
WORDS = tf.TensorSpec([None], tf.string)
MATRIX = tf.TensorSpec([None, 3])


class Programs:
    """One saved module, whose state is kept in step on TensorFlow and statelift."""

    def __init__(self, folder):
        m = self.module = module_of(
            w=normal(3, 3), total=0.0, first=tf.zeros(3), second=tf.zeros(3), big=tf.zeros(300_000)
        )
        m.names = tf.Variable(["a", "b", "c"])
        m.memory = tf.Variable(normal(1, 3), shape=[None, 3])
        m.table = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, 1.0)
        m.other = tf.lookup.experimental.MutableHashTable(tf.int64, tf.float32, 2.0)
        functions = [*shape_programs(m), *loop_programs(m), *state_programs(m)]
        self.functions = {f.__name__: f for f in functions}
        self.path = save(folder, m, *functions)
        self.model = statelift.load(self.path)

    def check(self, name, /, **inputs):
        function = self.functions[name]
        specs = function.get_concrete_function().structured_input_signature[0]
        expected = function(*[tf.constant(inputs[spec.name], spec.dtype) for spec in specs])
        actual = self.model.signatures[name](**inputs)
        for key in ["total", "first", "second", "memory", "names"]:
            actual[key], expected[key] = self.model.variables[key], getattr(self.module, key)
        for key in [key for key, value in expected.items() if value.dtype == tf.string]:
            assert actual.pop(key).tolist() == np.asarray(expected.pop(key).numpy()).tolist()
        assert_same(actual, expected)


def shape_programs(m):
    @signature(MATRIX)
    def masked(x):
        y = tf.tanh(tf.boolean_mask(x, x[:, 0] > 0) @ m.w)
        return {"y": y, "mean": tf.reduce_sum(y) / tf.cast(tf.shape(y)[0] + 1, tf.float32)}

    @signature(ROW)
    def counted(x):
        ones = tf.ones([tf.reduce_sum(tf.cast(x > 0, tf.int32))])
        m.total.assign_add(tf.reduce_sum(ones))
        twos = tf.fill([tf.cast(tf.reduce_max(x) * 3, tf.int32)], m.total)
        return {"y": tf.concat([ones, twos], 0)}

    @signature(ROW)
    def uneven_branches(x):
        return {"y": tf.cond(x[0] > 0, lambda: x[:2], lambda: tf.concat([x, x], 0))}

    @signature(MATRIX)
    def pruned_rnn(x):
        steps = tf.reduce_sum(tf.cast(x[:, 0] > 0, tf.int32))
        states, h = tf.TensorArray(tf.float32, steps, element_shape=[1, 3]), tf.ones([1, 3])
        for i in tf.range(steps):
            h = tf.tanh(h @ m.w + x[i])
            states = states.write(i, h)
        return {"states": states.stack()}

    @signature(MATRIX)
    def masked_gradient(x):
        with tf.GradientTape() as tape:
            h = x
            for _ in tf.range(3):
                h = tf.tanh(h @ m.w)
            loss = tf.reduce_sum(tf.boolean_mask(h, h[:, 0] > 0))
        return {"gradient": tape.gradient(loss, m.w)}

    @signature(WORDS, IDS)
    def moved_strings(words, ids):
        picked = tf.where(ids > 0, tf.gather(words, ids), "none")
        return {"y": tf.pad(tf.stack([picked, tf.reverse(picked, [0])]), [[0, 1], [0, 0]])}

    @signature(ROW)
    def guarded_slice(x):
        return {"y": tf.cond(x[0] > 99, lambda: tf.reduce_sum(tf.reshape(x, [5])), lambda: x[0])}

    @signature(ROW)
    def uneven_split(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            parts = tf.TensorArray(tf.float32, 3, infer_shape=False)
            middle = parts.split(x, [1, tf.size(x) - 3, 2]).read(1) ** 2
        return {"gradient": tape.gradient(middle, x)}

    return [
        masked,
        counted,
        uneven_branches,
        pruned_rnn,
        masked_gradient,
        moved_strings,
        guarded_slice,
        uneven_split,
    ]


def loop_programs(m):
    @signature(COUNT)
    def stages(trips):
        for i in tf.range(trips):
            a = m.first.assign(tf.sin(m.first + 1))
            gain = m.table.lookup(tf.cast(a[0] > 0.9, tf.int64))
            m.second.assign(tf.cos(m.second * gain) + tf.cast(i, tf.float32))
        return {"trips": trips}

    @signature(COUNT)
    def loose_stages(trips):
        for i in tf.range(trips):
            a = m.first.assign(tf.sin(m.first + 1))
            m.second.assign(tf.cos(m.second * m.table.lookup(tf.cast(i, tf.int64))) + a)
        return {"trips": trips}

    @signature(COUNT)
    def table_stages(trips):
        key, b = tf.constant(3, tf.int64), 0.0
        for _ in tf.range(trips):
            a = tf.sin(m.table.lookup(key) + 1)
            m.table.insert(key, a)
            b = tf.ensure_shape(tf.cos(m.other.lookup(key) + a), [])
            m.other.insert(key, b)
        return {"b": b}

    @signature(COUNT)
    def printing(trips):
        for i in tf.range(trips):
            tf.print(i, m.total.assign_add(1.0), output_stream=sys.stdout)
        return {"trips": trips}

    @signature(ROW)
    def prefixes(x):
        for i in tf.range(tf.size(x)):
            m.total.assign_add(tf.reduce_mean(x[: i + 1]))
        return {"x": x}

    @signature(COUNT)
    def nested(trips):
        text = tf.constant("")
        for i in tf.range(trips):
            for j in tf.range(i):
                if j % 2 == 0:
                    text += tf.strings.as_string(j)
                else:
                    m.total.assign_add(1.0)
        return {"text": text}

    @signature(SCALAR)
    def until_table(limit):
        trips = tf.constant(0)
        while m.table.lookup(tf.constant(7, tf.int64)) < limit:
            m.table.insert(tf.constant(7, tf.int64), m.total.assign_add(1.0))
            trips += 1
        return {"trips": trips}

    @signature(COUNT)
    def growing(trips):
        rows = tf.ones([1, 3])
        for _ in tf.range(trips):
            tf.autograph.experimental.set_loop_options(
                shape_invariants=[(rows, tf.TensorShape([None, 3]))]
            )
            rows = tf.concat([rows, tf.tanh(tf.reduce_mean(rows @ m.w, 0, keepdims=True))], 0)
        return {"rows": rows}

    @signature(COUNT)
    def leaping(trips):
        items = tf.TensorArray(tf.float32, 0, dynamic_size=True, element_shape=[])
        for i in tf.range(trips + 1):
            items = items.write(3 * i, m.total.assign_add(1.0))
        return {"last": items.read(3 * trips), "size": items.size()}

    return (
        stages,
        loose_stages,
        table_stages,
        printing,
        prefixes,
        nested,
        until_table,
        growing,
        leaping,
    )


def state_programs(m):
    @signature(COUNT, tf.TensorSpec([], tf.string))
    def rename(index, name):
        old = m.names.read_value()
        m.names.scatter_nd_update([[index]], [name])
        return {"old": old}

    @signature(MATRIX)
    def remember(x):
        m.memory.assign(tf.concat([m.memory, tf.boolean_mask(x, x[:, 0] > 0)], 0))
        return {"size": tf.shape(m.memory)[0]}

    @signature(WORDS, tf.TensorSpec([], tf.bool))
    def parse(words, touches_big):
        m.table.insert(tf.constant(9, tf.int64), m.total.assign_add(1.0))
        if touches_big:
            m.big.assign_add(tf.ones_like(m.big))
        count = tf.cast(m.big[0] >= 0, tf.int32) * tf.size(words)
        return {"y": tf.strings.to_number(tf.gather(words, count - 1))}

    @signature()
    def entry():
        return {"y": m.table.lookup(tf.constant(9, tf.int64))}

    return rename, remember, parse, entry


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return Programs(tmp_path_factory.mktemp("programs"))


@pytest.fixture(scope="module")
def splits(programs):
    facts = json.loads(command("inspect", programs.path, "--json").stdout)
    return {name: entry["split"] for name, entry in facts["signatures"].items()}


@pytest.mark.parametrize("name", ["masked", "pruned_rnn", "masked_gradient", "remember"])
def test_row_counts_may_depend_on_data(programs, name):
    for rows in [5, 0, 1, 90, 2, 17, 5]:
        programs.check(name, x=normal(rows, 3))


@pytest.mark.parametrize(
    "name", ["counted", "uneven_branches", "prefixes", "guarded_slice", "uneven_split"]
)
def test_a_shape_that_is_not_static_splits_the_program(programs, name):
    for seed, size in enumerate([70, 70, 3, 4, 9, 100]):
        programs.check(name, x=normal(size, seed=seed) + 0.5)


@pytest.mark.parametrize("name", ["stages", "table_stages", "nested", "growing", "leaping"])
def test_host_loops(programs, name):
    for trips in [6, 0, 1, 25]:
        programs.check(name, trips=trips)


def test_a_condition_sees_what_the_last_trip_wrote(programs):
    programs.check("until_table", limit=float(programs.module.total) + 12.5)


def test_strings_move_through_compiled_code(programs, splits):
    programs.check("moved_strings", words=["x", "", "zed"], ids=[2, 0, 1, 2])
    assert [step["op"] for step in splits["moved_strings"]] == ["cluster"]


def test_string_variables(programs):
    programs.check("rename", index=1, name="new")
    programs.check("rename", index=2, name="newer")


def test_results_do_not_depend_on_earlier_shapes_or_on_threads(programs):
    x = normal(41, 3)
    first = statelift.load(programs.path, threads=1).signatures["masked"](x=x)
    seasoned = statelift.load(programs.path, threads=4).signatures["masked"]
    for rows in range(1, 12):
        seasoned(x=normal(rows, 3))
    np.testing.assert_equal(seasoned(x=x), first)


def test_new_shapes_stop_costing_compilations(programs, tmp_path):
    def entries_after(trips):
        cache = tmp_path / str(trips)
        arguments = ["run", programs.path, "--signature", "growing", "--input", f"trips={trips}"]
        environment = os.environ | {"STATELIFT_CACHE_DIR": str(cache)}
        subprocess.run(["statelift", *arguments], env=environment, check=True, capture_output=True)
        return len(list(cache.iterdir()))

    assert 0 < entries_after(600) < entries_after(100) + 10


def test_a_failure_takes_back_earlier_stages(programs):
    model = statelift.load(programs.path)
    big = model.variables["big"]
    for touches_big in False, True:
        with pytest.raises(statelift.Error, match=r"StringToNumber.*seven"):
            model.signatures["parse"](words=["seven"], touches_big=touches_big)
    assert model.variables["total"] == 0
    assert np.array_equal(model.variables["big"], big)
    assert model.signatures["entry"]()["y"] == 1
    assert model.signatures["parse"](words=["7"], touches_big=True)["y"] == 7


def test_prints_come_in_order(programs):
    done = command("run", programs.path, "--signature", "printing", "--input", "trips=30")
    assert done.stdout.splitlines()[:30] == [f"{i} {i + 1}" for i in range(30)]


def test_inspect_shows_stages_and_chains(splits):
    [loop] = [step for step in splits["stages"] if step["op"] == "While"]
    assert sorted(loop["chains"]) == [["first"], ["second"]]
    counter, first, lookup, second = loop["body"]
    assert (counter["updates"], counter["after"]) == ([], [])
    assert (first["updates"], second["updates"]) == (["first"], ["second"])
    assert lookup["op"] == "LookupTableFindV2"
    assert lookup["id"] in second["after"]


@pytest.mark.parametrize("name", ["loose_stages", "table_stages"])
def test_stages_with_their_own_state_stay_apart(splits, name):
    [loop] = [step for step in splits[name] if step["op"] == "While"]
    assert [len(chain) for chain in loop["chains"]] == [1, 1]
    assert [step["op"] for step in loop["body"]].count("cluster") >= 3


def test_inspect_says_why(programs, splits):
    [loop] = [step for step in splits["printing"] if step["op"] == "While"]
    assert "PrintV2" in loop["obstacle"]
    [loop] = [step for step in splits["growing"] if step["op"] == "While"]
    assert "[1, 3] on one path and [2, 3] on another" in loop["reason"]
    assert "host Where, node 'boolean_mask/Where'" in command("inspect", programs.path).stdout


def test_graphviz_accepts_the_drawing_whatever_the_names(programs, tmp_path):
    model = tmp_path / 'a "quoted" \\ name.mlir'
    model.write_text("""
        func.func @"say \\22hi\\22 &amp; \\5C"(%x: tensor<?xi1>) -> tensor<?x1xi64> {
          %y = "tf.Where"(%x) : (tensor<?xi1>) -> tensor<?x1xi64>
          return %y : tensor<?x1xi64>
        }""")
    for path, expected in [(model, "say &quot;hi&quot; &amp;amp; \\"), (programs.path, "chain of")]:
        drawing = command("inspect", path, "--dot").stdout
        svg = subprocess.check_output(["dot", "-Tsvg"], input=drawing, text=True)
        assert expected in svg


def test_the_trace_has_each_op_of_each_trip(programs, tmp_path):
    trace = tmp_path / "trace.json"
    command("run", programs.path, "--signature", "stages", "--input", "trips=4", "--trace", trace)
    events = json.loads(trace.read_text())["traceEvents"]
    lookups = [event for event in events if event["name"] == "LookupTableFindV2"]
    assert sorted(event["args"]["trip"] for event in lookups) == [0, 1, 2, 3]
    assert all(event["ph"] == "X" and event["dur"] >= 0 for event in events)


@pytest.mark.parametrize(("name", "expected"), [("masked", "Where"), ("growing", "'while'")])
def test_compile_names_the_host_ops_and_writes_nothing(programs, tmp_path, name, expected):
    bundle = tmp_path / "bundle"
    done = command("compile", programs.path, "-o", bundle, "--signature", name, status=1)
    assert expected in done.stderr
    assert not list(tmp_path.iterdir())
