// The subset of StableHLO that we emit, written from its public specification.
// Its printed form is one that XLA parses.

include "IR/Sizes.td"
include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def StableHLO_Dialect : Dialect {
  let name = "stablehlo";
  let cppNamespace = "::statelift::hlo";
  let useDefaultAttributePrinterParser = 1;
}

// Attributes.

class HLO_Enum<string name, list<string> cases>
    : I32EnumAttr<name, name,
                  !foreach(i, !range(cases), I32EnumAttrCase<cases[i], i>)> {
  let cppNamespace = StableHLO_Dialect.cppNamespace;
  let genSpecializedAttr = 0;
}

def Direction : HLO_Enum<"Direction", ["EQ", "NE", "GE", "GT", "LE", "LT"]>;
def DirectionAttr : EnumAttr<StableHLO_Dialect, Direction, "comparison_direction">;
def Precision : HLO_Enum<"Precision", ["DEFAULT", "HIGH", "HIGHEST"]>;
def PrecisionAttr : EnumAttr<StableHLO_Dialect, Precision, "precision">;

def FftType : HLO_Enum<"FftType", ["FFT", "IFFT"]>;
def FftTypeAttr : EnumAttr<StableHLO_Dialect, FftType, "fft_type">;

def Dims : OptionalArrayRefParameter<"int64_t"> {
  let parser = "parseDims($_parser)";
  let printer = "printDims($_printer, $_self)";
}

class HLO_Dimensions<string name, string keyword> : AttrDef<StableHLO_Dialect, name> {
  let mnemonic = keyword;
  let assemblyFormat = "`<` struct(params) `>`";
}

def DotDimensions : HLO_Dimensions<"DotDimensions", "dot"> {
  let parameters = (ins Dims:$lhs_batching_dimensions, Dims:$rhs_batching_dimensions,
                        Dims:$lhs_contracting_dimensions, Dims:$rhs_contracting_dimensions);
}

def GatherDimensions : HLO_Dimensions<"GatherDimensions", "gather"> {
  let parameters = (ins Dims:$offset_dims, Dims:$collapsed_slice_dims, Dims:$start_index_map,
                        DefaultValuedParameter<"int64_t", "0">:$index_vector_dim);
}

def ScatterDimensions : HLO_Dimensions<"ScatterDimensions", "scatter"> {
  let parameters = (ins Dims:$update_window_dims, Dims:$inserted_window_dims,
                        Dims:$scatter_dims_to_operand_dims,
                        DefaultValuedParameter<"int64_t", "0">:$index_vector_dim);
}

def ConvDimensions : AttrDef<StableHLO_Dialect, "ConvDimensions"> {
  let summary = "the one layout that we use: `[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]`";
  let mnemonic = "conv";
  let parameters = (ins "unsigned":$spatialRank);
  let hasCustomAssemblyFormat = 1;
}

// Interfaces.

def ShapedOpInterface : OpInterface<"ShapedOp"> {
  let description = [{
    One rule for an op's result, which both the verifier and the expression
    builder apply.
  }];
  let cppNamespace = StableHLO_Dialect.cppNamespace;
  let methods = [InterfaceMethod<[{
    The shape of each result, for operands of static shape. Throws Error if
    they do not fit the op.
  }], "::statelift::Sizes", "inferShape">];
  let verify = "return verifyShape($_op);";
}

def ElementwiseOpInterface : OpInterface<"ElementwiseOp"> {
  let cppNamespace = StableHLO_Dialect.cppNamespace;
  let methods = [InterfaceMethod<"What the op does to each element.",
                                 "::statelift::hlo::Function", "getFunction">];
}

class HLO_Op<string name, list<Trait> traits = []> : Op<StableHLO_Dialect, name, traits>;

class HLO_ShapedOp<string name, list<Trait> traits = []>
    : HLO_Op<name, traits # [Pure, DeclareOpInterfaceMethods<ShapedOpInterface>]> {
  let results = (outs AnyTensor:$result);
}

def Tensors : Variadic<AnyTensor>;
class Typed<string syntax> {
  string format = syntax # " attr-dict `:` functional-type(operands, results)";
}

// Elementwise ops. `kinds` holds the letter of each Kind of dtype that the op
// accepts.

class HLO_ElementwiseOp<string name, string function, string kinds>
    : HLO_Op<name, [Pure, ShapedOpInterface, ElementwiseOpInterface]> {
  let results = (outs AnyTensor:$result);
  let extraClassDeclaration = [{
    Function getFunction() { return Function::}] # function # [{; }
    Sizes inferShape() {
      return inferElementwise(*this, getFunction(), "}] # kinds # [{");
    }
  }];
}

class HLO_UnaryOp<string name, string function, string kinds>
    : HLO_ElementwiseOp<name, function, kinds> {
  let arguments = (ins AnyTensor:$operand);
  let assemblyFormat = "$operand attr-dict `:` custom<SharedType>(type($operand), type($result))";
}

class HLO_BinaryOp<string name, string function, string kinds>
    : HLO_ElementwiseOp<name, function, kinds> {
  let arguments = (ins AnyTensor:$lhs, AnyTensor:$rhs);
  let assemblyFormat = [{
    $lhs `,` $rhs attr-dict `:` custom<SharedType>(type($lhs), type($rhs), type($result))
  }];
}

def HLO_AbsOp : HLO_UnaryOp<"abs", "Abs", "if">;
def HLO_BitcastOp : HLO_UnaryOp<"bitcast_convert", "Bitcast", "iuf"> {
  let assemblyFormat = Typed<"$operand">.format;
}
def HLO_CeilOp : HLO_UnaryOp<"ceil", "Ceil", "f">;
def HLO_ConvertOp : HLO_UnaryOp<"convert", "Convert", "biuf">;
def HLO_CosOp : HLO_UnaryOp<"cosine", "Cos", "f">;
def HLO_ExpOp : HLO_UnaryOp<"exponential", "Exp", "f">;
def HLO_Expm1Op : HLO_UnaryOp<"exponential_minus_one", "Expm1", "f">;
def HLO_FloorOp : HLO_UnaryOp<"floor", "Floor", "f">;
def HLO_LogOp : HLO_UnaryOp<"log", "Log", "f">;
def HLO_Log1pOp : HLO_UnaryOp<"log_plus_one", "Log1p", "f">;
def HLO_LogisticOp : HLO_UnaryOp<"logistic", "Logistic", "f">;
def HLO_NegateOp : HLO_UnaryOp<"negate", "Negate", "iuf">;
def HLO_NotOp : HLO_UnaryOp<"not", "Not", "biu">;
def HLO_RoundOp : HLO_UnaryOp<"round_nearest_even", "Round", "f">;
def HLO_RsqrtOp : HLO_UnaryOp<"rsqrt", "Rsqrt", "f">;
def HLO_SinOp : HLO_UnaryOp<"sine", "Sin", "f">;
def HLO_SqrtOp : HLO_UnaryOp<"sqrt", "Sqrt", "f">;
def HLO_TanOp : HLO_UnaryOp<"tan", "Tan", "f">;
def HLO_TanhOp : HLO_UnaryOp<"tanh", "Tanh", "f">;

def HLO_AddOp : HLO_BinaryOp<"add", "Add", "iuf">;
def HLO_AndOp : HLO_BinaryOp<"and", "And", "biu">;
def HLO_Atan2Op : HLO_BinaryOp<"atan2", "Atan2", "f">;
def HLO_DivideOp : HLO_BinaryOp<"divide", "Divide", "iuf">;
def HLO_MaximumOp : HLO_BinaryOp<"maximum", "Maximum", "biuf">;
def HLO_MinimumOp : HLO_BinaryOp<"minimum", "Minimum", "biuf">;
def HLO_MultiplyOp : HLO_BinaryOp<"multiply", "Multiply", "iuf">;
def HLO_OrOp : HLO_BinaryOp<"or", "Or", "biu">;
def HLO_PowerOp : HLO_BinaryOp<"power", "Power", "f">;
def HLO_RemainderOp : HLO_BinaryOp<"remainder", "Remainder", "iuf">;
def HLO_ShiftLeftOp : HLO_BinaryOp<"shift_left", "ShiftLeft", "iu">;
def HLO_ShiftRightArithmeticOp
    : HLO_BinaryOp<"shift_right_arithmetic", "ShiftRightArithmetic", "i">;
def HLO_ShiftRightLogicalOp : HLO_BinaryOp<"shift_right_logical", "ShiftRightLogical", "iu">;
def HLO_SubtractOp : HLO_BinaryOp<"subtract", "Subtract", "iuf">;
def HLO_XorOp : HLO_BinaryOp<"xor", "Xor", "biu">;

def HLO_CompareOp : HLO_ElementwiseOp<"compare", "Compare", "biuf"> {
  let arguments = (ins AnyTensor:$lhs, AnyTensor:$rhs, DirectionAttr:$comparison_direction);
  let assemblyFormat = Typed<"`` custom<Direction>($comparison_direction) `,` $lhs `,` $rhs">.format;
}

def HLO_SelectOp : HLO_ElementwiseOp<"select", "Select", "biuf"> {
  let arguments = (ins I1Tensor:$pred, AnyTensor:$on_true, AnyTensor:$on_false);
  let assemblyFormat = Typed<"operands">.format;
}

// Complex numbers enter and leave through these. In between, the lowering works
// on their parts.

class HLO_PartOp<string name> : HLO_ShapedOp<name> {
  let arguments = (ins TensorOf<[AnyComplex]>:$operand);
  let assemblyFormat = Typed<"$operand">.format;
}

def HLO_RealOp : HLO_PartOp<"real">;
def HLO_ImagOp : HLO_PartOp<"imag">;

def HLO_ComplexOp : HLO_ShapedOp<"complex"> {
  let arguments = (ins TensorOf<[F32, F64]>:$lhs, TensorOf<[F32, F64]>:$rhs);
}

// Sources.

def HLO_ConstantOp : HLO_Op<"constant", [Pure, AllTypesMatch<["value", "result"]>]> {
  let builders = [OpBuilder<(ins "::mlir::ElementsAttr":$value), [{
    build($_builder, $_state, value.getType(), value);
  }]>];
  let arguments = (ins ElementsAttr:$value);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "attr-dict $value";
}

def HLO_IotaOp : HLO_ShapedOp<"iota"> {
  let arguments = (ins I64Attr:$iota_dimension);
  let assemblyFormat = "`dim` `=` $iota_dimension attr-dict `:` type($result)";
}

// Ops that move elements.

def HLO_BroadcastOp : HLO_ShapedOp<"broadcast_in_dim"> {
  let arguments = (ins AnyTensor:$operand, DenseI64ArrayAttr:$broadcast_dimensions);
  let assemblyFormat = Typed<"$operand `,` `dims` `=` $broadcast_dimensions">.format;
}

def HLO_ReshapeOp : HLO_ShapedOp<"reshape"> {
  let arguments = (ins AnyTensor:$operand);
  let assemblyFormat = Typed<"$operand">.format;
}

def HLO_TransposeOp : HLO_ShapedOp<"transpose"> {
  let arguments = (ins AnyTensor:$operand, DenseI64ArrayAttr:$permutation);
  let assemblyFormat = Typed<"$operand `,` `dims` `=` $permutation">.format;
}

def HLO_ReverseOp : HLO_ShapedOp<"reverse"> {
  let arguments = (ins AnyTensor:$operand, DenseI64ArrayAttr:$dimensions);
  let assemblyFormat = [{
    $operand `,` `dims` `=` $dimensions attr-dict `:`
    custom<SharedType>(type($operand), type($result))
  }];
}

def HLO_SliceOp : HLO_ShapedOp<"slice"> {
  let arguments = (ins AnyTensor:$operand, SizesAttr:$start_indices,
                       SizesAttr:$limit_indices, DenseI64ArrayAttr:$strides);
}

def HLO_DynamicSliceOp : HLO_ShapedOp<"dynamic_slice"> {
  let arguments = (ins AnyTensor:$operand, Tensors:$start_indices,
                       SizesAttr:$slice_sizes);
}

def HLO_DynamicUpdateSliceOp : HLO_ShapedOp<"dynamic_update_slice"> {
  let arguments = (ins AnyTensor:$operand, AnyTensor:$update, Tensors:$start_indices);
  let assemblyFormat = Typed<"operands">.format;
}

def HLO_ConcatenateOp : HLO_ShapedOp<"concatenate"> {
  let arguments = (ins Tensors:$inputs, I64Attr:$dimension);
}

def HLO_PadOp : HLO_ShapedOp<"pad"> {
  let description = "The specification allows negative padding. We slice instead.";
  let arguments = (ins AnyTensor:$operand, AnyTensor:$padding_value,
                       SizesAttr:$edge_padding_low, SizesAttr:$edge_padding_high,
                       DenseI64ArrayAttr:$interior_padding);
  let assemblyFormat = Typed<[{
    $operand `,` $padding_value `,` `low` `=` $edge_padding_low `,`
    `high` `=` $edge_padding_high `,` `interior` `=` $interior_padding
  }]>.format;
}

def HLO_OptimizationBarrierOp : HLO_Op<"optimization_barrier", [Pure, AllTypesMatch<["operand", "result"]>]> {
  let description = "Only bundles have it. The specification allows several operands.";
  let builders = [OpBuilder<(ins "::mlir::Value":$operand), [{
    build($_builder, $_state, operand.getType(), operand);
  }]>];
  let arguments = (ins AnyTensor:$operand);
  let results = (outs AnyTensor:$result);
  let assemblyFormat = "attr-dict $operand `:` type($operand)";
}

def HLO_GatherOp : HLO_ShapedOp<"gather"> {
  let description = "The last dimension of `start_indices` holds the index vectors.";
  let arguments = (ins AnyTensor:$operand, AnyTensor:$start_indices,
                       GatherDimensions:$dimension_numbers, SizesAttr:$slice_sizes);
}

// Ops that combine elements.

def HLO_ReturnOp : HLO_Op<"return", [Pure, Terminator]> {
  let arguments = (ins Variadic<AnyType>:$values);
  let builders = [OpBuilder<(ins), "build($_builder, $_state, ::mlir::ValueRange());">];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

defvar HasBody = SingleBlockImplicitTerminator<"ReturnOp">;
// This is stricter than the specification, so that a combiner can be evaluated
// on its own.
defvar HasCombiner = [HasBody, IsolatedFromAbove];

def HLO_ScatterOp : HLO_ShapedOp<"scatter", HasCombiner> {
  let description = "The last dimension of `scatter_indices` holds the index vectors.";
  let arguments = (ins AnyTensor:$operand, AnyTensor:$scatter_indices, AnyTensor:$updates,
                       ScatterDimensions:$scatter_dimension_numbers);
  let extraClassDeclaration = [{
    /// The shape of the part of the operand that one index vector updates.
    Sizes getWindow();
  }];
  let regions = (region SizedRegion<1>:$body);
  let hasRegionVerifier = 1;
}

def HLO_ReduceOp : HLO_ShapedOp<"reduce", !listconcat(HasCombiner, [SameVariadicOperandSize])> {
  let arguments = (ins Tensors:$inputs, Tensors:$init_values, DenseI64ArrayAttr:$dimensions);
  let results = (outs Tensors:$output);
  let regions = (region SizedRegion<1>:$body);
  let hasRegionVerifier = 1;
}

def HLO_ReduceWindowOp
    : HLO_ShapedOp<"reduce_window", !listconcat(HasCombiner, [SameVariadicOperandSize])> {
  let description = "The specification also has padding and dilation. We pad beforehand.";
  let arguments = (ins Tensors:$inputs, Tensors:$init_values,
                       DenseI64ArrayAttr:$window_dimensions, DenseI64ArrayAttr:$window_strides);
  let results = (outs Tensors:$output);
  let regions = (region SizedRegion<1>:$body);
  let hasRegionVerifier = 1;
}

def HLO_SortOp : HLO_ShapedOp<"sort", HasCombiner> {
  let description = [{
    We sort only along the last dimension, by `<` on a first input of signed integers.
  }];
  let arguments = (ins Tensors:$inputs, I64Attr:$dimension, BoolAttr:$is_stable);
  let results = (outs Tensors:$output);
  let regions = (region SizedRegion<1>:$comparator);
  let hasRegionVerifier = 1;
}

def HLO_FftOp : HLO_ShapedOp<"fft"> {
  let description = "We transform only complex numbers, along the last dimension.";
  let arguments = (ins TensorOf<[AnyComplex]>:$operand, FftTypeAttr:$fft_type,
                       DenseI64ArrayAttr:$fft_length);
}

def HLO_ConvolutionOp : HLO_ShapedOp<"convolution"> {
  let arguments = (ins AnyTensor:$lhs, AnyTensor:$rhs, DenseI64ArrayAttr:$window_strides,
                       I64ElementsAttr:$padding, DenseI64ArrayAttr:$lhs_dilation,
                       DenseI64ArrayAttr:$rhs_dilation, ConvDimensions:$dimension_numbers,
                       I64Attr:$feature_group_count,
                       ConfinedAttr<I64Attr, [IntMinValue<1>, IntMaxValue<1>]>:$batch_group_count,
                       OptionalAttr<TypedArrayAttrBase<PrecisionAttr, "">>:$precision_config);
  let extraClassDeclaration = [{
    /// The width before, then after, each spatial dimension in turn.
    Sizes getPaddingValues() {
      auto values = getPadding().getValues<int64_t>();
      return decodeSizes(llvm::to_vector(values));
    }
  }];
}

def HLO_DotGeneralOp : HLO_ShapedOp<"dot_general"> {
  let arguments = (ins AnyTensor:$lhs, AnyTensor:$rhs, DotDimensions:$dot_dimension_numbers,
                       OptionalAttr<TypedArrayAttrBase<PrecisionAttr, "">>:$precision_config);
}

// Control flow.

class HLO_ControlFlowOp<string name> : HLO_Op<name, [HasBody, RecursiveMemoryEffects]> {
  let results = (outs Tensors:$output);
  let hasRegionVerifier = 1;
}

def HLO_IfOp : HLO_ControlFlowOp<"if"> {
  let arguments = (ins 0DTensorOf<[I1]>:$pred);
  let regions = (region SizedRegion<1>:$true_branch, SizedRegion<1>:$false_branch);
}

def HLO_CaseOp : HLO_ControlFlowOp<"case"> {
  let arguments = (ins 0DTensorOf<[I32]>:$index);
  let regions = (region VariadicRegion<SizedRegion<1>>:$branches);
}

def HLO_WhileOp : HLO_ControlFlowOp<"while"> {
  let arguments = (ins Tensors:$input);
  let regions = (region SizedRegion<1>:$cond, SizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
}
