"""One valid call of each op that is not elementwise, which the tests then vary."""

import numpy as np
import tensorflow as tf
from harness import normal
from raw_calls import Call


def i32(*values):
    return np.array(values, np.int32)


def i64(*values):
    return np.array(values, np.int64)


def f32(*values):
    return np.array(values, np.float32)


def strings(*values):
    return np.array(values, object)


IMAGE = normal(2, 6, 8, 3)
VOLUME = normal(2, 4, 5, 6, 3)
ROWS = normal(5, 3)
MATRICES = normal(2, 3, 4)
ONE, TWO, THREE = np.int32(1), np.int32(2), np.int32(3)
BOXES = f32([0.1, 0.23, 0.87, 0.71], [0.93, -0.3, 0.21, 1.17], [0, 0, 1, 1])
# A sparse matrix, in which rows 1 and 4 are empty.
AT = i64([0, 1], [0, 3], [2, 0], [2, 1], [2, 3], [3, 2])
SHAPE = i64(5, 4)
VALUES = normal(6)
IDS = i64(3, 0, 3, 6, 3, 1)
SPLITS = i64(0, 2, 2, 5, 6, 6)
WORDS = strings(b"a b", b"", b"bc", b"a", b"d,ef", b"g")

EXAMPLES = {}


def example(ops, variant="", /, **arguments):
    for op in ops.split():
        EXAMPLES[op + variant] = Call(op, arguments)


def sparse(indices="indices", values="values", shape="shape", of=VALUES):
    return {indices: AT, values: of, shape: SHAPE}


def maxima(arguments):
    """Returns the forward op's output, given the arguments of a max pool's gradient."""
    window = {key: arguments[key] for key in ("ksize", "strides", "padding")}
    is_volume = isinstance(window["ksize"], list) and len(window["ksize"]) == 5
    op = tf.raw_ops.MaxPool3D if is_volume else tf.raw_ops.MaxPoolV2
    return op(input=arguments["orig_input"], **window)


# Resizes and crops.
for variant, flags in {
    "": {},
    "_aligned": {"align_corners": True},
    "_centred": {"half_pixel_centers": True},
}.items():
    example("ResizeBilinear ResizeBicubic", variant, images=IMAGE, size=i32(11, 4), **flags)
    example("ResizeNearestNeighbor", variant, images=IMAGE, size=i32(11, 4), **flags)
    grads = normal(2, 11, 4, 3)
    example(
        "ResizeBilinearGrad ResizeBicubicGrad", variant, grads=grads, original_image=IMAGE, **flags
    )
    example("ResizeNearestNeighborGrad", variant, grads=grads, size=i32(6, 8), **flags)
example("ResizeArea", images=IMAGE, size=i32(11, 4))
example("ResizeArea", "_aligned", images=IMAGE, size=i32(4, 5), align_corners=True)
for kernel in ("lanczos3", "triangle", "box"):
    moved = {"scale": f32(2, 0.5), "translation": f32(0, 1), "kernel_type": kernel}
    example("ScaleAndTranslate", f"_{kernel}", images=IMAGE, size=i32(11, 4), **moved)
    example("ScaleAndTranslateGrad", f"_{kernel}", grads=grads, original_image=IMAGE, **moved)
crops = {"boxes": BOXES, "box_ind": i32(1, 0, 1)}
for method in ("bilinear", "nearest"):
    example("CropAndResize", f"_{method}", image=IMAGE, crop_size=i32(6, 5), method=method, **crops)
    example(
        "CropAndResizeGradImage",
        f"_{method}",
        grads=normal(3, 6, 5, 3),
        image_size=i32(2, 6, 8, 3),
        T=np.float32,
        method=method,
        **crops,
    )
example("CropAndResizeGradBoxes", grads=normal(3, 6, 5, 3), image=IMAGE, **crops)
WARPS = f32([0.9, -0.4, 2.3, 0.45, 0.8, -1.1, 0, 0], [3.5, 1, -14, -1, 4.5, -9, 0.25, -0.5])
warp = {"images": IMAGE, "transforms": WARPS, "output_shape": i32(7, 9)}
example("ImageProjectiveTransformV2", interpolation="BILINEAR", **warp)
for fill in ("CONSTANT", "NEAREST", "REFLECT", "WRAP"):
    for method in ("BILINEAR", "NEAREST"):
        modes = {"fill_mode": fill, "interpolation": method, "fill_value": np.float32(7)}
        example("ImageProjectiveTransformV3", f"_{fill}_{method}".lower(), **warp, **modes)

# Morphology. The large filter is applied in a loop.
for variant, size, rates, padding, result in (
    ("_same", (3, 2), [1, 2, 3, 1], "SAME", (3, 8)),
    ("_valid", (3, 3), [1, 1, 2, 1], "VALID", (2, 4)),
    ("_large", (7, 4), [1, 1, 1, 1], "SAME", (3, 8)),
):
    window = {
        "filter": normal(*size, 3),
        "strides": [1, 2, 1, 1],
        "rates": rates,
        "padding": padding,
    }
    example("Dilation2D", variant, input=IMAGE, **window)
    window["out_backprop"] = normal(2, *result, 3)
    example("Dilation2DBackpropInput Dilation2DBackpropFilter", variant, input=IMAGE, **window)

# Audio.
example("AudioSpectrogram", input=normal(50, 2), window_size=12, stride=7)
example(
    "AudioSpectrogram",
    "_squared",
    input=normal(50, 1),
    window_size=8,
    stride=11,
    magnitude_squared=True,
)
example("Mfcc", spectrogram=normal(2, 3, 129) ** 2, sample_rate=np.int32(16000))

# Rows, bins and ranks.
example("InplaceUpdate InplaceAdd InplaceSub", x=ROWS, i=i32(3, -1, 8, 0), v=normal(4, 3, seed=1))
example("UnravelIndex", indices=i64(0, 23, 7, 12), dims=i64(2, 3, 4))
example("HistogramFixedWidth", values=IMAGE, value_range=f32(-1, 1.5), nbins=np.int32(7))
example("NthElement", input=MATRICES, n=ONE)
example("NthElement", "_reversed", input=ROWS, n=TWO, reverse=True)
example("LinSpace", start=np.float32(-0.7), stop=np.float32(2.2), num=np.int32(6))

# Convolutions.
FILTER, FILTER_3D = normal(3, 2, 3, 4), normal(2, 3, 2, 3, 7)
for padding, height, depth in (("SAME", 3, (2, 5, 3)), ("VALID", 2, (2, 3, 3))):
    window = {"strides": [1, 2, 2, 1], "padding": padding}
    variant = f"_{padding.lower()}"
    example("Conv Conv2D DepthwiseConv2dNative", variant, input=IMAGE, filter=FILTER, **window)
    for op, channels in (("Conv2D", 4), ("DepthwiseConv2dNative", 12)):
        back = {"out_backprop": normal(2, height, 4, channels), **window}
        example(f"{op}BackpropInput", variant, input_sizes=i32(*IMAGE.shape), filter=FILTER, **back)
        example(
            f"{op}BackpropFilter", variant, input=IMAGE, filter_sizes=i32(*FILTER.shape), **back
        )
    window = {"strides": [1, 2, 1, 2, 1], "padding": padding}
    back = {"out_backprop": normal(2, *depth, 7), **window}
    example("Conv3D", variant, input=VOLUME, filter=FILTER_3D, **window)
    example(
        "Conv3DBackpropInputV2", variant, input_sizes=i32(*VOLUME.shape), filter=FILTER_3D, **back
    )
    example(
        "Conv3DBackpropFilterV2", variant, input=VOLUME, filter_sizes=i32(*FILTER_3D.shape), **back
    )
window = {"strides": [1] * 4, "padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 2, 0, 3, 0, 0]}
back = {"out_backprop": normal(2, 7, 10, 4), **window}
example("Conv2D", "_explicit", input=IMAGE, filter=FILTER, dilations=[1, 2, 1, 1], **window)
example("Conv2DBackpropInput", "_explicit", input_sizes=i32(6, 8), filter=FILTER, **back)
example("Conv2DBackpropFilter", "_explicit", input=IMAGE, filter_sizes=i32(3, 2, 3, 4), **back)

# Pooling.
for variant, size, padding in (("_overlapping", 3, "SAME"), ("_tiled", 2, "VALID")):
    window = {"ksize": [1, size, size, 1], "strides": [1, 2, 2, 1], "padding": padding}
    pooled = normal(2, 3, 4, 3)
    given = {"orig_input": IMAGE, "orig_output": maxima}
    example("MaxPool MaxPoolWithArgmax", variant, input=IMAGE, **window)
    example("AvgPool", variant, value=IMAGE, **window)
    example("AvgPoolGrad", variant, orig_input_shape=i32(*IMAGE.shape), grad=pooled, **window)
    example("MaxPoolGrad", variant, grad=pooled, **given, **window)
    example("MaxPoolGradGrad", variant, grad=-IMAGE, **given, **window)
argmax = np.arange(72).reshape(pooled.shape) % 36 * 3
example("MaxPoolGradWithArgmax", input=IMAGE, grad=pooled, argmax=argmax, **window)
window = {"ksize": i32(1, 2, 2, 1), "strides": i32(1, 2, 2, 1), "padding": "VALID"}
example("MaxPoolV2", input=IMAGE, **window)
example("MaxPoolGradV2", grad=pooled, **given, **window)
example("MaxPoolGradGradV2", grad=-IMAGE, **given, **window)
example(
    "MaxPool", "_channels", input=IMAGE, ksize=[1, 1, 1, 3], strides=[1, 1, 1, 3], padding="VALID"
)
padded = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 1, 1, 0, 1, 0, 0]}
example("MaxPool", "_explicit", input=IMAGE, ksize=[1, 3, 2, 1], strides=[1, 2, 2, 1], **padded)
for variant, size, padding in (("_overlapping", 3, "SAME"), ("_tiled", 2, "VALID")):
    window = {"ksize": [1, size, 1, size, 1], "strides": [1, 2, 1, 2, 1], "padding": padding}
    pooled = normal(2, 2, 5, 3, 3)
    given = {"orig_input": VOLUME, "orig_output": maxima}
    example("MaxPool3D AvgPool3D", variant, input=VOLUME, **window)
    example("AvgPool3DGrad", variant, orig_input_shape=i32(*VOLUME.shape), grad=pooled, **window)
    example("MaxPool3DGrad", variant, grad=pooled, **given, **window)
    example("MaxPool3DGradGrad", variant, grad=-VOLUME, **given, **window)
window = {"ksizes": [1, 2, 3, 1], "strides": [1, 2, 1, 1], "rates": [1, 1, 2, 1]}
example("ExtractImagePatches", images=IMAGE, padding="VALID", **window)
window = {"ksizes": [1, 2, 3, 1, 1], "strides": [1, 2, 1, 2, 1]}
example("ExtractVolumePatches", input=VOLUME, padding="SAME", **window)

# Gathers and scatters.
PICKS = i32([1, 2], [0, 0], [4, 1], [3, 2])
example("Gather", params=ROWS, indices=PICKS)
example("GatherV2", params=MATRICES, indices=i32([1, 2], [0, 3]), axis=TWO, batch_dims=1)
example("GatherNd", params=ROWS, indices=PICKS)
example("GatherNd", "_ignoring", params=ROWS, indices=PICKS + 1, bad_indices_policy="IGNORE")
example("ResourceGather", resource=ROWS, indices=PICKS, dtype=np.float32)
example("ResourceGatherNd", resource=ROWS, indices=PICKS, dtype=np.float32)
for suffix in ("Update", "Add", "Sub", "Max", "Min"):
    example(f"TensorScatter{suffix}", tensor=ROWS, indices=PICKS, updates=normal(4))
    example(f"ResourceScatterNd{suffix}", ref=ROWS, indices=PICKS, updates=normal(4))
for suffix in ("Update", "Add", "Sub", "Max", "Min", "Mul", "Div"):
    example(f"ResourceScatter{suffix}", resource=ROWS, indices=i32(4, 1), updates=normal(2, 3))
example("ScatterNd", indices=PICKS[:, :1], updates=normal(4, 3), shape=i32(5, 3))
example("ScatterNdNonAliasingAdd", input=ROWS, indices=PICKS, updates=normal(4))
example(
    "DynamicStitch ParallelDynamicStitch",
    indices=[i32(0, 4), i32(2, 1, 3, 5)],
    data=[normal(2, 3), normal(4, 3)],
)
dense = {"output_shape": SHAPE, "default_value": np.float32(7)}
example("SparseToDense", sparse_indices=AT, sparse_values=VALUES, **dense)
example(
    "SparseToDense",
    "_vector",
    sparse_indices=i32(0, 2, 3),
    output_shape=i32(5),
    sparse_values=np.float32(1),
    default_value=np.float32(7),
)

# Segments and counts.
SORTED = i32(0, 0, 2, 2, 3)
for suffix in ("Sum", "Prod", "Max", "Min"):
    example(
        f"UnsortedSegment{suffix}",
        data=ROWS,
        segment_ids=i32(2, 0, -1, 2, 0),
        num_segments=np.int32(4),
    )
    example(f"Segment{suffix}", data=ROWS, segment_ids=SORTED)
example("SegmentMean", data=ROWS, segment_ids=SORTED)
rows = {"indices": i32(1, 4, 0, 1), "segment_ids": i32(0, 2, 2, 3)}
for suffix in ("Sum", "Mean", "SqrtN"):
    op = f"SparseSegment{suffix}"
    example(op, data=ROWS, **rows)
    example(f"{op}WithNumSegments", data=ROWS, num_segments=np.int32(6), **rows)
    example(f"{op}Grad", grad=ROWS, output_dim0=np.int32(6), **rows)
    example(f"{op}GradV2", grad=ROWS, dense_output_dim0=np.int32(6), **rows)
bins = {"size": np.int64(5), "weights": VALUES}
example("Bincount", arr=IDS.astype(np.int32), size=np.int32(5), weights=VALUES)
example("DenseBincount", input=IDS, **bins)
example("DenseBincount", "_rows", input=IDS.reshape(2, 3), size=np.int64(5), weights=normal(2, 3))
example("SparseBincount", **sparse(shape="dense_shape", of=IDS), **bins)
example("RaggedBincount", splits=SPLITS, values=IDS, **bins)
counted = {"binary_output": False, "minlength": 2, "maxlength": 5}
example("DenseCountSparseOutput", values=IDS.reshape(2, 3), weights=normal(2, 3), **counted)
example("SparseCountSparseOutput", **sparse(shape="dense_shape", of=IDS), weights=VALUES, **counted)
example("RaggedCountSparseOutput", splits=SPLITS, values=IDS, weights=VALUES, **counted)

# Bands and blocks.
band = {"k": i32(-1, 1), "padding_value": np.float32(9)}
example("MatrixDiag Diag", diagonal=ROWS)
example(
    "MatrixDiagV2 MatrixDiagV3",
    diagonal=MATRICES,
    num_rows=np.int32(4),
    num_cols=np.int32(5),
    **band,
)
example("MatrixDiagPart", input=MATRICES)
example("MatrixDiagPartV2 MatrixDiagPartV3", input=MATRICES, **band)
example("MatrixSetDiag", input=MATRICES, diagonal=normal(2, 3))
example("MatrixSetDiagV2 MatrixSetDiagV3", input=MATRICES, diagonal=normal(2, 3, 3), k=i32(-1, 1))
example("MatrixBandPart", input=MATRICES, num_lower=THREE, num_upper=ONE)
example("DiagPart", input=normal(2, 3, 2, 3))
widths = i32([1, 1], [0, 2])
example("SpaceToBatch", input=IMAGE, paddings=widths, block_size=2)
example("SpaceToBatchND", input=IMAGE, block_shape=i32(2, 5), paddings=widths)
example("BatchToSpace", input=normal(4, 2, 3, 5), crops=widths, block_size=2)
example("BatchToSpaceND", input=normal(6, 2, 3, 5), block_shape=i32(2, 3), crops=widths)
example("SpaceToDepth", input=IMAGE, block_size=2)
example("DepthToSpace", input=normal(2, 3, 5, 8), block_size=2)
example("DataFormatDimMap", x=i32(0, -1, 3, -4))
example("DataFormatVecPermute", x=i32(5, 6, 7, 8))
example("DataFormatVecPermute", "_pairs", x=PICKS)

# Products.
example("MatMul SparseMatMul", a=ROWS, b=normal(3, 4))
example("BatchMatMul", x=MATRICES, y=normal(2, 4, 5))
example("BatchMatMulV2", x=MATRICES, y=normal(6, 1, 4, 5))
example("BatchMatMulV3", x=MATRICES, y=normal(4, 5), Tout=np.float32)
example("Einsum", inputs=[MATRICES, normal(2, 4, 5)], equation="...ij,...jk->...ki")
example("Einsum", "_diagonal", inputs=[normal(3, 3, 2)], equation="iij->jj")
example("Cross", a=ROWS, b=normal(5, 3, seed=1))

# Sums, normalizations and ranges that take more than an element from each input.
CHANNELS = normal(3)
example("BiasAdd BiasAddV1", value=IMAGE, bias=CHANNELS)
example("BiasAddGrad", out_backprop=ROWS)
example("L2Loss", t=ROWS)
example("AssignAddVariableOp AssignSubVariableOp", resource=ROWS, value=normal(5, 3, seed=1))
example("ResourceCountUpTo", resource=TWO, limit=3, T=tf.int32)
example("AddN", inputs=[ROWS, normal(5, 3, seed=1), -ROWS])
example("AdjustContrastv2", images=normal(4, 2, 2, 3), contrast_factor=np.float32(1.5))
PIXELS = normal(2, 1, 2, 9)
moments = {"scale": normal(9), "x": PIXELS}
for variant, is_training in (("_training", True), ("", False)):
    mean, variance = normal(9, seed=1), abs(normal(9, seed=2))
    example(
        "FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
        variant,
        offset=normal(9, seed=3),
        mean=mean,
        variance=variance,
        exponential_avg_factor=0.25,
        is_training=is_training,
        **moments,
    )
    back = {"y_backprop": -PIXELS[::-1], "reserve_space_1": mean, "reserve_space_2": variance}
    back |= {"is_training": is_training, **moments}
    example("FusedBatchNormGrad FusedBatchNormGradV2", variant, **back)
    example("FusedBatchNormGradV3", variant, reserve_space_3=np.float32(0), **back)
example("LRNGrad", input_grads=-PIXELS, input_image=PIXELS, output_image=PIXELS / 2, depth_radius=1)
low, high = np.float32(-0.8), np.float32(1.3)
example("FakeQuantWithMinMaxVars", inputs=ROWS, min=low, max=high)
example("FakeQuantWithMinMaxVarsGradient", gradients=-ROWS, inputs=ROWS, min=low, max=high)
given = {"input": ROWS, "input_min": low, "input_max": high}
example("QuantizeAndDequantizeV2", range_given=False, **given)
example("QuantizeAndDequantizeV4", range_given=True, **given)
example("QuantizeAndDequantizeV4Grad", gradients=-ROWS, **given)
example("InTopK", predictions=ROWS, targets=i32(0, 2, 1, 3, -1), k=2)

# Logic.
FLAGS = ROWS > 0
example("LogicalAnd LogicalOr", x=FLAGS, y=FLAGS[0])
example("LogicalNot", x=FLAGS)
example("All Any", input=FLAGS, axis=i32(0))
example("ToBool", input=np.float32(0.25))
example("Select", condition=FLAGS[:, 0], x=ROWS, y=-ROWS)
example("SelectV2", condition=FLAGS[0], t=ROWS, e=np.float32(2))

# Matrices and Fourier transforms.
SQUARES = normal(6, 3, 3)
SIDES = normal(6, 3, 2)
example("Cholesky", input=SQUARES @ SQUARES.transpose(0, 2, 1) + np.eye(3, dtype=np.float32))
example("Lu MatrixDeterminant LogMatrixDeterminant MatrixInverse", input=SQUARES)
example("MatrixSolve MatrixTriangularSolve", matrix=SQUARES, rhs=SIDES)
example("SelfAdjointEigV2", input=SQUARES, compute_v=False)
example("Svd", input=SIDES, compute_uv=False)
example("Qr", input=3 * SIDES)
example("MatrixSolveLs", matrix=SQUARES, rhs=SIDES, l2_regularizer=np.float64(0.5))
example("BandedTriangularSolve", matrix=SQUARES[:, :2] + 5, rhs=SIDES)
example("TridiagonalSolve", diagonals=SQUARES, rhs=SIDES)
bands = {key: SQUARES[:, i : i + 1] for i, key in enumerate(["superdiag", "maindiag", "subdiag"])}
example("TridiagonalMatMul", rhs=SIDES, **bands)
SIGNALS = normal(8, 2, 2, 3)
for rank, suffix in enumerate(["", "2D", "3D"], 1):
    spectra = SIGNALS + 1j * SIGNALS[::-1]
    example(f"FFT{suffix} IFFT{suffix}", input=spectra)
    example(f"RFFT{suffix}", input=SIGNALS, fft_length=i32(2, 2, 3)[-rank:])
    example(f"IRFFT{suffix}", input=spectra, fft_length=i32(2, 2, 4)[-rank:])

# Slices.
example("Slice", input=ROWS, begin=i32(0, 1), size=i32(-1, 2))
span = {"begin": i32(-1, 0), "end": i32(0, 9), "strides": i32(-2, 2), "end_mask": 1}
example("StridedSlice", input=ROWS, **span)
example("StridedSliceGrad", dy=normal(3, 2), shape=i32(5, 3), **span)
example("TensorStridedSliceUpdate", input=ROWS, value=normal(3, 2), **span)
example("ResourceStridedSliceAssign", ref=ROWS, value=normal(3, 2), **span)
example("Pack", values=[ROWS, -ROWS], axis=-1)
example("Unpack", value=ROWS, num=3, axis=1)
example("Concat", values=[ROWS, ROWS[:, :0], -ROWS], concat_dim=ONE)
example("ConcatV2", values=[ROWS, ROWS[:2]], axis=-TWO)
example("Split", value=ROWS, axis=ONE, num_split=3)
example("SplitV", value=ROWS, size_splits=i32(2, 0, -1), axis=ONE, num_split=3)
example("Pad", input=ROWS, paddings=widths)
example("PadV2", input=ROWS, paddings=widths, constant_values=np.float32(7))
example("MirrorPad", input=ROWS, paddings=widths, mode="REFLECT")
example("MirrorPadGrad", input=normal(5, 4), paddings=widths, mode="SYMMETRIC")
example("ReverseV2", tensor=ROWS, axis=i32(-1, 0))
example("ReverseSequence", input=ROWS, seq_lengths=i32(0, 3, 1, 2, 3), seq_dim=1)
example("Roll", input=ROWS, shift=i32(-7, 1, 4), axis=i32(0, -1, 0))

# Shapes and checks.
example("Identity Snapshot StopGradient PreventGradient GuaranteeConst Rank Shape Size", input=ROWS)
example("IdentityN ShapeN", input=[ROWS, VALUES])
example("DeepCopy", x=ROWS)
example("EnsureShape PlaceholderWithDefault", input=ROWS, shape=[None, 3])
example("Reshape", tensor=MATRICES, shape=i32(4, -1))
example("ExpandDims", input=ROWS, axis=TWO)
example("Squeeze", input=normal(1, 3, 1), axis=[0, -1])
example("Transpose ConjugateTranspose", x=MATRICES, perm=i32(2, 0, 1))
example("BroadcastTo", input=normal(3, 1), shape=i32(2, 3, 4))
example("Tile", input=ROWS, multiples=i32(2, 1))
example("Fill", dims=i32(2, 3), value=np.float32(4))
example("Empty", shape=i32(2, 3), dtype=np.float32, init=True)
example("OneHot", indices=PICKS, depth=THREE, on_value=np.float32(4), off_value=np.float32(-1))
example("BroadcastArgs BroadcastGradientArgs", s0=i32(2, 1, 4), s1=i32(3, 4))
example("ConcatOffset", concat_dim=ONE, shape=[i32(2, 3, 4), i32(2, 5, 4)])
example("InvertPermutation", x=i32(2, 0, 1))
example("CheckNumerics CheckNumericsV2", tensor=ROWS, message="rows")
example("Assert", condition=np.bool_(True), data=[ROWS])

# Sparse and ragged tensors.
given = sparse("input_indices", "input_values", "input_shape")
example("SparseReshape", input_indices=AT, input_shape=SHAPE, new_shape=i64(2, -1, 2))
example("SparseReorder", **given | {"input_indices": AT[::-1]})
for suffix in ("Sum", "Max", "SumSparse", "MaxSparse"):
    example(f"SparseReduce{suffix}", reduction_axes=i32(1), **given)
example("SparseConcat", indices=[AT] * 2, values=[VALUES] * 2, shapes=[SHAPE] * 2, concat_dim=1)
first, second = (
    sparse("a_indices", "a_values", "a_shape"),
    sparse("b_indices", "b_values", "b_shape"),
)
second["b_indices"] = i64([0, 0], [0, 3], [1, 0], [2, 1], [2, 2], [4, 2])
example("SparseTensorDenseMatMul", b=normal(4, 3), **first)
example("SparseTensorDenseAdd", b=normal(5, 4), **first)
example("SparseAdd", thresh=np.float32(0.5), **first, **second)
example("SparseSparseMaximum SparseSparseMinimum", **first, **second)
given = sparse("sp_indices", "sp_values", "sp_shape")
example("SparseDenseCwiseAdd SparseDenseCwiseMul SparseDenseCwiseDiv", dense=normal(4), **given)
example("SparseSoftmax", **given)
example(
    "SparseAddGrad", backprop_val_grad=VALUES, a_indices=AT[:4], b_indices=AT[3:], sum_indices=AT
)
example(
    "SparseSliceGrad",
    backprop_val_grad=normal(3),
    input_indices=AT,
    input_start=i64(1, 1),
    output_indices=AT[3:] - 1,
)
example(
    "SparseFillEmptyRowsGrad RaggedFillEmptyRowsGrad",
    reverse_index_map=i64(0, 1, 3, 4),
    grad_values=VALUES,
)
example("SparseFillEmptyRows", default_value=np.float32(7), **sparse(shape="dense_shape"))
example(
    "RaggedFillEmptyRows",
    value_rowids=AT[:, 0],
    values=VALUES,
    nrows=np.int64(5),
    default_value=np.float32(7),
)
example("SparseSlice", start=i64(1, 1), size=i64(9, 2), **sparse())
example("SparseSplit", split_dim=np.int64(1), num_split=3, **sparse())
example("RaggedTensorToSparse", rt_nested_splits=[i64(0, 3, 5), SPLITS], rt_dense_values=VALUES)
padded = {"shape": i64(-1, 2), "values": VALUES, "default_value": np.float32(7)}
example(
    "RaggedTensorToTensor",
    row_partition_tensors=[SPLITS],
    row_partition_types=["ROW_SPLITS"],
    **padded,
)
example(
    "RaggedTensorToTensor",
    "_row_ids",
    row_partition_tensors=[np.int64(5), AT[:, 0]],
    row_partition_types=["FIRST_DIM_SIZE", "VALUE_ROWIDS"],
    **padded,
)
example(
    "RaggedGather",
    params_nested_splits=[SPLITS],
    params_dense_values=VALUES,
    indices=i32(2, 0, 4),
    OUTPUT_RAGGED_RANK=1,
)
example("RaggedRange", starts=i32(0, 5, 2), limits=i32(3, 1, 9), deltas=TWO)
first, second = (sparse(f"set{i}_indices", f"set{i}_values", f"set{i}_shape", IDS) for i in (1, 2))
members = np.arange(15).reshape(5, 3) % 4
example("SetSize", **sparse("set_indices", "set_values", "set_shape", IDS))
example("DenseToDenseSetOperation", set1=members, set2=members[::-1], set_operation="a-b")
example("DenseToSparseSetOperation", set1=members, set_operation="union", **second)
example("SparseToSparseSetOperation", set_operation="intersection", **first, **second)
features = {"indices": [AT], "values": [WORDS], "shapes": [SHAPE], "dense_inputs": [members]}
example("SparseCrossV2", sep=b"-", **features)
example(
    "SparseCrossHashed",
    num_buckets=np.int64(50),
    strong_hash=np.bool_(False),
    salt=i64(3, 4),
    **features,
)

# Selections.
example("Where", condition=np.round(ROWS))
example("Unique UniqueWithCounts", x=np.round(VALUES))
example("UniqueV2 UniqueWithCountsV2", x=np.sign(ROWS), axis=i32(0))
example("ListDiff", x=np.round(VALUES), y=f32(0, 2))
example("DynamicPartition", data=ROWS, partitions=i32(1, 0, 2, 1, 1), num_partitions=3)
ranked = {"scores": f32(0.5, 0.25, 0.75), "max_output_size": TWO}
limits = {"iou_threshold": np.float32(0.3), "score_threshold": np.float32(0.1)}
example("NonMaxSuppression", boxes=BOXES, iou_threshold=0.3, **ranked)
example("NonMaxSuppressionV3 NonMaxSuppressionV4", boxes=BOXES, **ranked, **limits)
example("NonMaxSuppressionV5", boxes=BOXES, soft_nms_sigma=np.float32(0.5), **ranked, **limits)
example(
    "NonMaxSuppressionWithOverlaps",
    overlaps=abs(normal(3, 3)),
    overlap_threshold=np.float32(0.5),
    score_threshold=np.float32(0.1),
    **ranked,
)
example(
    "CombinedNonMaxSuppression",
    boxes=BOXES.reshape(1, 3, 1, 4),
    scores=abs(normal(1, 3, 2)),
    max_output_size_per_class=TWO,
    max_total_size=THREE,
    **limits,
)

# Strings.
example("Substr", input=WORDS[2:], pos=i32(0, 1, -2, 0), len=i32(1, 2, 1, 5))
example("RegexFullMatch", input=WORDS, pattern=b"a.*")
example("RegexReplace", input=WORDS, pattern=b"[ab]", rewrite=b"<\\0>")
example("StringJoin", inputs=[WORDS, WORDS[::-1]], separator="-")
example("ReduceJoin", inputs=WORDS.reshape(2, 3), reduction_indices=i32(1, 0))
example("UnsortedSegmentJoin", inputs=WORDS, segment_ids=IDS, num_segments=np.int32(7))
example(
    "StringNGrams",
    data=WORDS,
    data_splits=SPLITS,
    separator=" ",
    ngram_widths=[2, 3],
    left_pad="<",
    right_pad=">",
    pad_width=1,
    preserve_short_sequences=False,
)
example("StringSplit", input=WORDS, delimiter=b" ,")
example("StringSplitV2", input=WORDS, sep=b",", maxsplit=1)
example("StringToHashBucketStrong", input=WORDS, num_buckets=10, key=[1, 2])
example("Fingerprint", data=ROWS, method=b"farmhash64")
example("DecodeRaw", bytes=strings(b"abcd", b"efgh"), out_type=np.int16)
example("DecodePaddedRaw", input_bytes=WORDS, fixed_length=np.int32(4), out_type=np.int16)
example(
    "DecodeCSV",
    records=strings(b"1,2,3", b",5,"),
    record_defaults=[i32(7), f32(8)],
    select_cols=[0, 2],
)
example("AsString", input=VALUES, precision=2, width=6)
example("AsString", "_integers", input=IDS, width=3, fill="0")
example(
    "UnicodeEncode",
    input_values=IDS.astype(np.int32) + 97,
    input_splits=SPLITS,
    output_encoding="UTF-8",
)
example("UnicodeDecode", input=WORDS, input_encoding="UTF-8", replacement_char=63)
example(
    "ParseExampleV2",
    serialized=strings(b"", b"", b""),
    names=strings(b"x", b"y", b"z"),
    sparse_keys=strings(b"s"),
    dense_keys=strings(b"d"),
    ragged_keys=strings(b"r"),
    dense_defaults=[normal(2, 4)],
    num_sparse=1,
    sparse_types=[np.int64],
    ragged_value_types=[np.int64],
    ragged_split_types=[np.int64],
    dense_shapes=[[2, 4]],
)
