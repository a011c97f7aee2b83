include "IR/Sizes.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Statelift_Dialect : Dialect {
  let name = "statelift";
  let summary = "What the pipeline needs, and TensorFlow and StableHLO have no op for";
  let cppNamespace = "::statelift";
}

def Statelift_ExecuteOp
    : Op<Statelift_Dialect, "execute", [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Runs a pure function as compiled code";
  let description = [{
    Where an operand is a handle, the function takes its variable's value. If
    that argument has `tf.aliasing_output = i`, the function's result `i`
    becomes the variable's value, and is no result of this op. With
    `statelift.write_only` too, the variable is not read, and may be
    uninitialized. The op touches no other state.
  }];
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<AnyTensor>:$args);
  let results = (outs Variadic<AnyTensor>:$output);
  let assemblyFormat = "$callee `(` $args `)` attr-dict `:` functional-type($args, $output)";
}

def Statelift_SizesOp : Op<Statelift_Dialect, "sizes", [Pure]> {
  let summary = "A small tensor of integers that follow from the call's open sizes";
  let description = [{
    It is to open sizes what a constant is to fixed ones, and exists only while
    one function is being compiled.
  }];
  let arguments = (ins SizesAttr:$elements);
  let results = (outs StaticShapeTensorOf<[AnySignlessInteger]>:$result);
  let assemblyFormat = "$elements attr-dict `:` type($result)";
}

def Statelift_CheckOp : Op<Statelift_Dialect, "check", [MemoryEffects<[MemWrite]>]> {
  let summary = "Ends the call with an error unless a condition holds";
  let description = [{
    The error is `message`, with each `{}` replaced by the next witness.
  }];
  let arguments = (ins 0DTensorOf<[I1]>:$condition,
                       Variadic<0DTensorOf<[AnyInteger, AnyFloat]>>:$witnesses,
                       StrAttr:$message);
  let assemblyFormat = [{
    $condition `,` $message (`(` $witnesses^ `:` type($witnesses) `)`)? attr-dict
    `:` type($condition)
  }];
}
