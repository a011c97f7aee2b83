include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Library_Dialect : Dialect {
  let name = "library";
  let summary = "The ops that the engine rewrites StableHLO into";
  let cppNamespace = "::statelift::library";
  let useDefaultAttributePrinterParser = 1;
}

def Library_Numbers : ArrayRefParameter<"int64_t">;

def Library_NestAttr : AttrDef<Library_Dialect, "Nest"> {
  let summary = "loops around `out[k] += lhs[i] * rhs[j]`";
  let description = [{
    `start` has the first `i`, `j` and `k`. For each loop, the other lists have
    its size and its step in each array.
  }];
  let mnemonic = "nest";
  let parameters = (ins Library_Numbers:$start, Library_Numbers:$sizes, Library_Numbers:$lhs,
                        Library_Numbers:$rhs, Library_Numbers:$out);
  let assemblyFormat = [{
    `<` `start` `[` $start `]` `sizes` `[` $sizes `]`
    `lhs` `[` $lhs `]` `rhs` `[` $rhs `]` `out` `[` $out `]` `>`
  }];
}

def Library_ContractOp : Op<Library_Dialect, "contract", [Pure]> {
  let summary = "A product or a convolution, with the elementwise ops and the padding after it";
  let description = [{
    Each nest writes its own elements of the result. The `steps` are then done
    in turn. A `shift` adds, and a `scale` multiplies by, the next of the
    `extras`, which repeats every `channels` elements. An `add` adds one that
    is as large as the result. An `at_least` or `at_most` takes the next of the
    `bounds`. The elements within `low` and `high` of the result's edges are
    zero.

    A float32 result may have a narrow `rhs`, and `widening` says how that
    becomes a factor. A `cast` is for 16 bits. For 8 bits, `scale`, `shift` and
    `affine` take the first one, two or three of the `extras`, by channel, to
    make `rhs * a`, `(rhs + b) * a` or `(rhs + b) * a + c`. With `none`, `rhs`
    is bfloat16, and `lhs` may be rounded to that.
  }];
  let arguments = (ins AnyTensor:$lhs, AnyTensor:$rhs, Variadic<AnyTensor>:$extras,
                       TypedArrayAttrBase<Library_NestAttr, "nests">:$nests,
                       StrArrayAttr:$steps, DenseF64ArrayAttr:$bounds, I64Attr:$channels,
                       DenseI64ArrayAttr:$low, DenseI64ArrayAttr:$high,
                       DefaultValuedStrAttr<StrAttr, "cast">:$widening);
  let results = (outs AnyTensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def Library_ConvolveOp : Op<Library_Dialect, "convolve", [Pure, AttrSizedOperandSegments]> {
  let summary = "A convolution of images that has a kernel of its own";
  let description = [{
    The `method` is "depthwise" or "winograd". The image is the `inputs`,
    concatenated along their channels. It has `low` zeros before its rows and
    columns, and as many after them as a result of `shape` needs. The steps are
    as in a `library.contract`.
  }];
  let arguments = (ins Variadic<AnyTensor>:$inputs, AnyTensor:$filter, Variadic<AnyTensor>:$extras,
                       StrAttr:$method, DenseI64ArrayAttr:$shape, DenseI64ArrayAttr:$strides,
                       DenseI64ArrayAttr:$low, StrArrayAttr:$steps, DenseF64ArrayAttr:$bounds,
                       I64Attr:$channels);
  let results = (outs AnyTensor:$result);
  let assemblyFormat = [{
    $method `(` $inputs `)` `by` $filter (`with` $extras^)? attr-dict `:` functional-type(operands, results)
  }];
}

def Library_AttendOp : Op<Library_Dialect, "attend", [Pure]> {
  let summary = "The product of values with the softmax of the products of queries and keys";
  let description = [{
    `sizes` has the numbers of queries and of keys, the lengths of a key and of
    a value, and then the sizes of the batch. `layouts` has a start, and a
    stride for each of those, in the queries, keys, values, result and `extras`.
    The `steps` are done to each score in turn, one of them being the `softmax`.
    A `scale` multiplies by the next of the `numbers`. An `add` or a `multiply`
    takes the next of the `extras`. A `mask` takes one of each, and puts the
    number where the extra is zero.
  }];
  let arguments = (ins AnyTensor:$queries, AnyTensor:$keys, AnyTensor:$values,
                       Variadic<AnyTensor>:$extras, DenseI64ArrayAttr:$sizes,
                       DenseI64ArrayAttr:$layouts, StrArrayAttr:$steps, DenseF32ArrayAttr:$numbers);
  let results = (outs AnyTensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def Library_DeriveOp : Op<Library_Dialect, "derive", [RecursiveMemoryEffects, NoRegionArguments]> {
  let summary = "Work whose results are cached from call to call";
  let description = [{
    The results are what the body returns. The values that the body captures are
    its sources: constants, and arguments that are marked `library.unwritten`. The
    body runs only if no call has yet run an equal one on the same sources. It
    may not be within a loop.
  }];
  let results = (outs Variadic<AnyTensor>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "$body attr-dict `:` type($results)";
  let hasRegionVerifier = 1;
}

// The lowering emits the rest, unless its code is for export. Each is a call of
// the kernel of its name in Exec/Kernels, whose parameters say what it gives.

class Library_CallOp<string name, dag inputs, dag outputs> : Op<Library_Dialect, name, [Pure]> {
  let arguments = inputs;
  let results = outputs;
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def Library_CholeskyOp : Library_CallOp<"cholesky", (ins AnyTensor:$a), (outs AnyTensor:$l)>;
def Library_EighOp
    : Library_CallOp<"eigh", (ins AnyTensor:$a), (outs AnyTensor:$values, AnyTensor:$vectors)>;
def Library_FourierOp
    : Library_CallOp<"fourier", (ins AnyTensor:$input, I64Attr:$axis, BoolAttr:$inverse),
                     (outs AnyTensor:$output)>;
def Library_LuOp
    : Library_CallOp<"lu", (ins AnyTensor:$a),
                     (outs AnyTensor:$factors, AnyTensor:$permutation, AnyTensor:$sign)>;
def Library_QrOp : Library_CallOp<"qr", (ins AnyTensor:$a), (outs AnyTensor:$q, AnyTensor:$r)>;
def Library_ScanOp
    : Library_CallOp<"scan", (ins AnyTensor:$terms, I64Attr:$axis, BoolAttr:$product),
                     (outs AnyTensor:$totals)>;
def Library_SvdOp
    : Library_CallOp<"svd", (ins AnyTensor:$a), (outs AnyTensor:$s, AnyTensor:$u, AnyTensor:$v)>;
def Library_TriangularSolveOp
    : Library_CallOp<"triangular_solve",
                     (ins AnyTensor:$a, AnyTensor:$b, AnyTensor:$indices, BoolAttr:$lower,
                          BoolAttr:$unit_diagonal, BoolAttr:$adjoint),
                     (outs AnyTensor:$x)>;
