"""The numeric ops at signed zeros, denormals, infinities, NaN and the ends of their ranges."""

import re
import subprocess

import pytest
import tensorflow as tf
from edge_cases import CASES
from edge_values import COMPLEX, FLOATS, INTEGERS, LANES, Sweep
from structural_cases import EXAMPLES

# The rules that neither this sweep nor that of test_structural_edges.py takes.
UNSWEPT = [
    # TensorFlow has dropped these, or has no kernel for the CPU. Each shares a swept op's rule.
    "TopK|Conv3DBackprop(Input|Filter)|Conv2DBackprop(Input|Filter)V2|Segment(Sum|Prod|Max|Min)V2",
    "AccumulateNV2",
    # Only XLA runs them. See op_cases.py, test_xla_ops.py and test_jax_modules.py.
    "Xla.*",
    # They take no floats to compute with. See test_control_flow.py and test_state.py.
    "Case|If|While|(Stateful)?PartitionedCall|NoOp|DestroyResourceOp|VarIsInitializedOp",
    "VariableShape|FakeParam",
    # They only keep what they are given. See test_list_checks.py and test_host_lists.py.
    "(Empty)?TensorList.*|Optional.*",
    # TensorFlow takes them only in an old graph. See test_old_ops.py.
    "BatchNormWithGlobalNormalization(Grad)?",
    # TensorFlow cannot build them with open ranks. See op_cases.py.
    "Fused(ResizeAnd)?PadConv2D|ParallelConcat",
    # TensorFlow's result is undefined at most edges. See test_matrix_equations.py.
    "MatrixSquareRoot",
    # They compute with integers. See test_quantized.py.
    "Quantized.*|QuantizeV2|QuantizeDownAndShrinkRange|Dequantize|Requantiz.*",
    # They are made of swept ops' formulas. See test_recurrent.py and test_accelerators.py.
    "CudnnRNN.*|BlockLSTM.*|(LSTM|GRU)BlockCell(Grad)?|Batch|Unbatch(Grad)?|DeviceIndex",
    "TPUPartitioned.*|AllToAll|CollectivePermute|CrossReplicaSum",
    # Their results follow from a seed. See test_random.py and test_random_streams.py.
    ".*(Random|TruncatedNormal|Multinomial)(?!GammaGrad).*|RngReadAndSkip|StatelessShuffle",
]


def test_every_rule_is_swept():
    listing = subprocess.check_output(["statelift-opt", "--list-ops"], text=True)
    rules = {op for line in listing.splitlines() for op in line.partition(":")[2].split()}
    with tf.Graph().as_default() as graph:
        for case in CASES.values():
            case.function(*[tf.compat.v1.placeholder(case.dtypes[0], LANES)] * case.arity)
    swept = {op.type for op in graph.get_operations()} | {call.op for call in EXAMPLES.values()}
    assert rules - swept == {op for op in rules if re.fullmatch("|".join(UNSWEPT), op)}


@pytest.mark.parametrize("dtype", FLOATS + COMPLEX + INTEGERS)
def test_engine(dtype, tmp_path):
    sweep = Sweep(tmp_path, CASES, dtype)
    sweep.assert_agrees(sweep.on_engine())


@pytest.mark.parametrize("dtype", ["bfloat16", "float32", "float64", "int8", "uint64"])
def test_folded_constants(dtype, tmp_path):
    sweep = Sweep(tmp_path, CASES, dtype, folded=True)
    sweep.assert_agrees(sweep.on_engine())


@pytest.mark.parametrize("dtype", ["float32", "complex64", "int8"])
def test_xla(dtype, tmp_path):
    sweep = Sweep(tmp_path, CASES, dtype)
    sweep.assert_agrees(sweep.on_xla())
