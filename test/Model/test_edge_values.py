"""The numeric ops at signed zeros, denormals, infinities, NaN and the ends of their ranges."""

import pytest
from edge_cases import CASES
from edge_values import COMPLEX, FLOATS, INTEGERS, Sweep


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
