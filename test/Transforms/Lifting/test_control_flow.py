"""Variables and lists inside loops and branches."""

import tensorflow as tf
from harness import normal
from tf_models import COUNT, ROW, SCALAR, module_of, signature


def test_loop_updates_variables(compare):
    m = module_of(a=normal(8), b=normal(8, seed=1), rate=0.5)

    @signature(COUNT)
    def run(n):
        for _ in tf.range(n):
            old = m.a.read_value()
            m.a.assign(m.b)
            m.b.assign(old * m.rate + m.b)
        return {"a": m.a.read_value()}

    model = compare(m, run)
    for n in [0, 1, 6]:
        model.check("run", n=n)


def test_loop_condition_writes_a_variable(compare):
    m = module_of(tests=0, level=1.0)

    @signature(SCALAR)
    def run(limit):
        def below(_):
            m.tests.assign_add(1)
            return m.level < limit

        def grow(trips):
            m.level.assign(m.level * 2)
            return [trips + 1]

        return {"trips": tf.while_loop(below, grow, [0])[0]}

    model = compare(m, run)
    model.check("run", limit=20)
    model.check("run", limit=0)


def test_branches_write_different_variables(compare):
    m = module_of(gains=0.0, losses=0.0)

    @signature(SCALAR)
    def book(x):
        y = tf.cond(x > 0, lambda: m.gains.assign_add(x) + 0, lambda: m.losses.assign_sub(x) + 0)
        return {"y": y}

    model = compare(m, book)
    for x in [2, -3, 5]:
        model.check("book", x=x)


def test_case_takes_the_last_branch_when_out_of_range(compare):
    m = module_of(a=1.0, b=2.0)

    @signature(COUNT)
    def pick(i):
        branches = [
            lambda: m.a.assign_add(1.0) * 1,
            lambda: m.a * m.b,
            lambda: m.b.assign(m.a - m.b) * 1,
        ]
        return {"y": tf.switch_case(i, branches)}

    model = compare(m, pick)
    for i in [0, 1, 2, -1, 7]:
        model.check("pick", i=i)


def test_nested_loops_with_a_branch_a_call_and_a_break(compare):
    m = module_of(longest=0, odd=0)

    @tf.function
    def advance(x):
        if x % 2 == 0:
            return x // 2
        m.odd.assign_add(1)
        return 3 * x + 1

    @signature(COUNT)
    def collatz(n):
        start = tf.constant(1)
        while start < n:
            x, length = start, 0
            while x != 1:
                x, length = advance(x), length + 1
            m.longest.assign(tf.maximum(m.longest, length))
            if length > 100:
                break
            start += 1
        return {"start": start}

    model = compare(m, collatz)
    model.check("collatz", n=10)
    model.check("collatz", n=1000)


def test_streaming_filter_writes_a_tensor_array(compare):
    m = module_of(memory=0.0)

    @signature(ROW)
    def smooth(x):
        ys = tf.TensorArray(tf.float32, size=tf.size(x))
        for i in tf.range(tf.size(x)):
            ys = ys.write(i, m.memory.assign(0.9 * m.memory + 0.1 * x[i]))
        return {"y": ys.stack()}

    model = compare(m, smooth)
    model.check("smooth", x=normal(5))
    model.check("smooth", x=normal(19))


def test_scan_and_map(compare):
    m = module_of(w=normal(4, 4) / 2, h=normal(1, 4))

    @signature(tf.TensorSpec([None, 1, 4]))
    def run(xs):
        states = tf.scan(lambda h, x: tf.tanh(h @ m.w + x), xs, m.h.read_value())
        m.h.assign(states[-1])
        return {"peaks": tf.map_fn(tf.reduce_max, states)}

    compare(m, run).check("run", xs=normal(6, 1, 4))
