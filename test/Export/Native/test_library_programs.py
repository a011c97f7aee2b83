"""A model with every kind of kernel, in a C program: on other processors, and as a callback."""

from pathlib import Path

import numpy as np
import pytest
import statelift
import tensorflow as tf
from c_library import link_program, run
from harness import normal
from tf_models import module_of, save, signature

HERE = Path(__file__).parent
SIDE, CHANNELS, KEPT = 16, 32, 8
# The second call packs the weights, and the third fails after it has written the table.
BLOCKS = normal(4, SIDE * SIDE * CHANNELS)
BLOCKS[2, 0] = np.nan
STATUSES = [0, 0, 1, 0]


def save_model(folder):
    m = module_of(
        filter=normal(3, 3, CHANNELS, 64) / 16,
        depthwise=normal(3, 3, 64, 1) / 3,
        w=normal(64, 64) / 8,
        narrow=(normal(64, 256) * 20).astype(np.int8),
        table=np.zeros((5000, 64), np.float32),
    )

    @signature(tf.TensorSpec(BLOCKS.shape[1:]))
    def step(x):
        image = tf.nn.conv2d(tf.reshape(x, [1, SIDE, SIDE, CHANNELS]), m.filter, 1, "SAME")
        image = tf.nn.depthwise_conv2d(tf.nn.relu(image), m.depthwise, [1] * 4, "SAME")
        rows = tf.nn.gelu(tf.reshape(image, [-1, 64]) @ (m.w / tf.norm(m.w, axis=0)))
        attended = tf.nn.softmax(tf.matmul(rows, rows, transpose_b=True) / 8) @ rows
        m.table.scatter_add(tf.IndexedSlices(attended[:2], [7, 4000]))
        written = tf.debugging.check_numerics(tf.gather(m.table, [7, 4000]), "diverged")
        square = tf.matmul(rows, rows, transpose_a=True) / 256 + tf.eye(64)
        parts = [
            written,
            tf.reduce_mean(attended @ tf.cast(m.narrow, tf.float32), 0) / 100,
            tf.abs(tf.signal.rfft(x[:1000]))[400:] / 30,
            tf.sort(x)[::1000],
            tf.cumsum(x)[::1000] / 100,
            tf.linalg.cholesky(square)[-1],
            tf.linalg.solve(square, rows[0, :, None]),
            tf.linalg.svd(tf.cast(square, tf.float64), compute_uv=False),
            tf.round(10 * tf.cast(x, tf.float16)),
            tf.sin(100 * tf.cast(x, tf.float64)) + tf.cast(x % 0.3, tf.float64),
        ]
        return {"y": tf.concat([tf.cast(tf.reshape(p, [-1])[:KEPT], "float32") for p in parts], 0)}

    save(folder, m, step)
    return [step(block)["y"].numpy() for block in BLOCKS[np.equal(STATUSES, 0)]]


class Programs:
    def __init__(self, folder):
        self.folder = folder
        self.expected = save_model(folder / "model")
        self.model = statelift.load(folder / "model")

    def link(self, name, *flags, compiler=("gcc",), **options):
        self.model.compile(self.folder / name, native=True, **options)
        flags = f"-DINPUTS={BLOCKS.shape[1]}", f"-DOUTPUTS={len(self.expected[0])}", *flags
        program = self.folder / f"{name}.run"
        return link_program(
            program, HERE / "steps.c", self.folder / name, flags=flags, compiler=compiler
        )

    def check(self, *command, threads=1):
        """Compares with TensorFlow, and returns the words on stderr."""
        done = run(*command, threads, input=BLOCKS.tobytes())
        written = np.frombuffer(done.stdout, np.float32).reshape(len(BLOCKS), -1)
        assert written[:, 0].tolist() == STATUSES
        np.testing.assert_allclose(written[written[:, 0] == 0, 1:], self.expected, 1e-3, 1e-3)
        return set(done.stderr.decode().split())


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    return Programs(tmp_path_factory.mktemp("programs"))


@pytest.fixture(scope="module")
def default(programs):
    counters = programs.folder / "counters.o"
    run("gcc", "-c", HERE / "counters.c", "-o", counters)
    return programs.link("default", counters)


def test_a_call_allocates_nothing_and_takes_no_lock_even_if_it_is_the_first_or_fails(
    programs, default
):
    assert programs.check(default) == set()


def test_threads_start_when_they_are_asked_for(programs, default):
    assert {"pthread_create", "malloc"} <= programs.check(default, threads=2)


@pytest.mark.parametrize("cpu", ["Nehalem", "SandyBridge", "Haswell"])
def test_the_default_runs_on_older_processors(programs, default, cpu):
    programs.check("qemu-x86_64", "-cpu", cpu, default)


def test_create_fails_on_a_processor_that_lacks_instructions(programs, default):
    haswell = programs.link("haswell", cpu="haswell")
    programs.check("qemu-x86_64", "-cpu", "Haswell", haswell)
    # Without XSAVE, the processor has AVX2 but the system does not keep its registers.
    for program, cpu in (
        (default, "core2duo"),
        (haswell, "SandyBridge"),
        (haswell, "Haswell,-xsave"),
    ):
        assert b"lacks instructions" in run("qemu-x86_64", "-cpu", cpu, program, 1, status=3).stderr


def test_a_library_for_aarch64_runs_there(programs):
    compiler = "clang-22", "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-static"
    program = programs.link("arm", compiler=compiler, target="aarch64")
    for threads in 1, 2:
        programs.check("qemu-aarch64", "-cpu", "cortex-a53", program, threads=threads)
