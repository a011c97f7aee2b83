"""Other libraries' arrays, and the dtypes that numpy lacks."""

import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same
from tf_models import module_of, save, signature


class OnlyDlpack:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


@pytest.mark.parametrize(
    "make",
    [
        jnp.asarray,
        tf.constant,
        OnlyDlpack,
        lambda x: OnlyDlpack(np.repeat(x, 2)[::2]),
        lambda x: OnlyDlpack(x.astype(np.int8)),
        lambda x: OnlyDlpack(jnp.asarray(x, jnp.bfloat16)),
        lambda x: x.__dlpack__(),
    ],
    ids=["jax", "tensorflow", "dlpack", "strided", "int8", "bfloat16", "capsule"],
)
def test_arrays_of_other_libraries_are_inputs(ledger, make):
    x = make(np.array([1, 2, 3], np.float32))
    assert statelift.load(ledger).signatures["add"](x=x)["sum"] == 18


def test_an_array_that_will_not_be_shared_is_refused(ledger):
    class OnAnotherDevice:
        def __dlpack__(self, **_):
            raise BufferError("it is on a GPU")

    with pytest.raises(statelift.Error, match=r"the input 'x'.*in the CPU's memory"):
        statelift.load(ledger).signatures["add"](x=OnAnotherDevice())


def test_bfloat16_and_string_variables(tmp_path):
    m = module_of(v=tf.constant([1.5, -2], tf.bfloat16), words=["a", "bc"])

    @signature(tf.TensorSpec([], tf.bfloat16))
    def scale(x):
        return {"y": m.v.assign(m.v * x)}

    model = statelift.load(save(tmp_path, m, scale))
    assert_same(model.signatures["scale"](x=3), {"y": np.array([4.5, -6], ml_dtypes.bfloat16)})
    assert model.variables["words"].tolist() == [b"a", b"bc"]
