"""Runs functions over edge values on TensorFlow, the engine and XLA, and finds where they differ.

TensorFlow often has two answers, since a kernel's vector lanes and the scalar code for the elements
that are left over are separate code. Either is accepted, and so is its answer in a wider dtype,
which is what the narrow one approximates.
"""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import statelift
import tensorflow as tf
from harness import TOLERANCES, command
from xla_bundle import Bundle

HALVES = ("float16", "bfloat16")
FLOATS = (*HALVES, "float32", "float64")
COMPLEX = ("complex64", "complex128")
SIGNED = ("int8", "int16", "int32", "int64")
INTEGERS = (*SIGNED, "uint8", "uint16", "uint32", "uint64")
WIDER = {"float16": "float32", "bfloat16": "float32", "float32": "float64"}
WIDER["complex64"] = "complex128"
LANES = 64


def magnitudes(dtype):
    """Returns the magnitudes to try, with those most likely to show a difference first."""
    limits = ml_dtypes.finfo(dtype)
    least, most, eps = float(limits.tiny), float(limits.max), float(limits.eps)
    values = [0, 1, np.inf, 0.75, 2, most, least / 4, least, 3, 30, least**0.6, most**0.6, 0.5]
    values += [1 - eps / 2, 1 + eps, eps, 1e-3, 1.5, 2.5, 6, 9.5, 20, 88.5, 89.2, 100, 171.5]
    values += [709.5, 710.2, 1e4, 2**23 + 1, 2**31, 2**32, 2**63, 2**64, most / 2, least * 3]
    return values + list(np.exp(np.random.default_rng(0).uniform(-9, 9, 24)))


@np.errstate(over="ignore")
def edge_values(dtype, count=None):
    """Returns the edge values that are made from the first `count` magnitudes."""
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        values = [0, 1, -1, 2, -2, 7, -7, limits.bits - 1, limits.bits, limits.max // 2 + 1]
        values += [limits.min, limits.min + 1, limits.max - 1, limits.max]
        return np.array([v for v in values if v >= limits.min], dtype)
    parts = [np.nan, *(sign * size for size in magnitudes(dtype)[:count] for sign in (1.0, -1.0))]
    if dtype in COMPLEX:
        parts = [complex(a, b) for a, b in itertools.product(parts, parts)]
    return np.array(parts).astype(dtype)


@functools.cache
def edge_operands(dtype, arity):
    """Every combination of the first values, and then combinations of any, drawn at random."""
    first = edge_values(dtype, {1: None, 2: 17, 3: 6, 4: 4}[arity * (1 + (dtype in COMPLEX))])
    grid = np.meshgrid(*[first] * arity, indexing="ij")
    drawn = np.random.default_rng(0).choice(edge_values(dtype), (arity, 1024))
    return [np.concatenate([axis.ravel(), more]) for axis, more in zip(grid, drawn, strict=True)]


@dataclass
class Case:
    """A function of `arity` vectors of one dtype, whose result has a row for each element."""

    function: Callable
    arity: int
    dtypes: tuple
    #: Picks the operands to compare at. It is given them in float64 or complex128.
    where: Callable = lambda *operands: True
    #: For a function that cancels: the tolerance is relative to at least this.
    floor: float = 0
    signed_zeros: bool = True

    def operands(self, dtype, most=None):
        grid = edge_operands(dtype, self.arity)
        with np.errstate(all="ignore"):
            picked = np.broadcast_to(self.where(*map(widened, grid)), grid[0].shape)
        places = np.random.default_rng(0).permutation(np.flatnonzero(picked))[:most]
        places = np.resize(places, -(-places.size // LANES) * LANES)
        return [axis[places] for axis in grid]

    def on_tensorflow(self, operands):
        return self.function(*map(tf.constant, operands)).numpy()


def widened(x):
    return x if x.dtype.kind in "biu" else x.astype(complex if x.dtype.kind == "c" else float)


@np.errstate(all="ignore")
def agree(got, wanted, case):
    """Compares each row. Zeros must have the same sign, and a denormal may stand for zero."""
    if got.dtype.kind in "biu":
        return (got == wanted).reshape(len(got), -1).all(1)
    least = float(ml_dtypes.finfo(got.dtype).tiny)
    tolerance = TOLERANCES.get(got.dtype.name, 1e-4)
    got, wanted = widened(got), widened(wanted)
    parts = [np.real, np.imag] if got.dtype.kind == "c" else [np.real]
    size = np.max([np.nan_to_num(abs(part(wanted)), posinf=0) for part in parts], 0)
    close = np.ones(got.shape, bool)
    for part in parts:
        a, b = part(got), part(wanted)
        close &= np.isclose(a, b, 0, tolerance * (size + case.floor) + least, equal_nan=True)
        if len(parts) == 1 and case.signed_zeros and not case.floor:
            close &= (a != 0) | (b != 0) | (np.signbit(a) == np.signbit(b))
    if len(parts) == 2:
        # C leaves it open which parts of a complex infinity are NaN.
        close |= np.isnan(wanted) & ~np.isfinite(got)
    return close.reshape(len(got), -1).all(1)


class Sweep:
    """The cases that take one dtype, as one signature.

    With `folded`, the operands are constants, and few enough to be folded.
    """

    def __init__(self, folder, cases, dtype, folded=False):
        self.folder, self.dtype = folder, dtype
        self.cases = {name: case for name, case in cases.items() if dtype in case.dtypes}
        most = 256 if folded else None
        self.operands = {name: case.operands(dtype, most) for name, case in self.cases.items()}
        given = {} if folded else self.operands
        self.inputs = {f"{name}_{i}": x for name in given for i, x in enumerate(given[name])}

    def save(self):
        v1 = tf.compat.v1
        with tf.Graph().as_default(), v1.Session() as session:
            inputs = {k: v1.placeholder(x.dtype, x.shape) for k, x in self.inputs.items()}
            outputs = {}
            for name, case in self.cases.items():
                operands = enumerate(self.operands[name])
                tensors = [inputs[f"{name}_{i}"] if inputs else tf.constant(x) for i, x in operands]
                outputs[name] = case.function(*tensors)
            described = tf.nest.map_structure(v1.saved_model.build_tensor_info, (inputs, outputs))
            signature = v1.saved_model.build_signature_def(*described, "sweep")
            builder = v1.saved_model.Builder(str(self.folder / "model"))
            builder.add_meta_graph_and_variables(session, ["serve"], {"sweep": signature})
            builder.save()
        return self.folder / "model"

    def on_engine(self):
        return statelift.load(self.save()).signatures["sweep"](**self.inputs)

    def on_xla(self):
        command("compile", self.save(), "-o", self.folder / "bundle")
        return Bundle(self.folder / "bundle").call("sweep", self.inputs)

    def assert_agrees(self, results):
        assert results.keys() == self.cases.keys()
        found = [self.differences(name, results[name]) for name in results]
        shown = [line for lines in found for line in itertools.islice(lines, 3)]
        assert not shown, "\n".join(shown)

    def differences(self, name, got):
        case, operands = self.cases[name], self.operands[name]
        in_lanes = case.on_tensorflow(operands)
        assert (name, got.dtype, got.shape) == (name, in_lanes.dtype, in_lanes.shape)
        passed = agree(got, in_lanes, case)
        if (wider := WIDER.get(self.dtype)) in case.dtypes and not passed.all():
            exact = case.on_tensorflow([x.astype(wider) for x in operands])
            with np.errstate(over="ignore"):
                passed |= agree(got, exact.astype(got.dtype), case)
        for i in np.flatnonzero(~passed):
            alone = case.on_tensorflow([x[i : i + 1] for x in operands])
            if not agree(got[i : i + 1], alone, case)[0]:
                arguments = ", ".join(str(x[i]) for x in operands)
                yield f"{name}({arguments}) is {got[i]!s}, not {in_lanes[i]!s} or {alone[0]!s}"
