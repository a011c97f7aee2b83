// The TensorFlow ops that passes reason about. All others stay unregistered,
// and OpTable.h describes them. Every op is written in MLIR's generic form.

include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"

def TF_Dialect : Dialect {
  let name = "tf";
  let summary = "TensorFlow's ops";
  let cppNamespace = "::statelift::tf";
  let dependentDialects = ["TFTypeDialect"];
}

class TF_Op<string name, list<Trait> traits = []> : Op<TF_Dialect, name, traits>;

def Tensors : Variadic<AnyTensor>;
def Handle : Type<CPred<"::statelift::tf::isHandle($_self)">, "resource handle",
                  "::mlir::TensorType">;
def Data : Type<And<[AnyTensor.predicate, Neg<Handle.predicate>]>,
                "tensor that is no handle", "::mlir::TensorType">;

// Values.

def TF_ConstOp : TF_Op<"Const"> {
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Data:$output);
  let builders = [OpBuilder<(ins "::mlir::ElementsAttr":$value), [{
    build($_builder, $_state, value.getType(), value);
  }]>];
}

def TF_CastOp : TF_Op<"Cast"> {
  let arguments = (ins AnyTensor:$x, OptionalAttr<BoolAttr>:$Truncate);
  let results = (outs AnyTensor:$y);
}

def TF_ToBoolOp : TF_Op<"ToBool"> {
  let summary = "True for a scalar other than zero, or any other tensor that is not empty";
  let arguments = (ins AnyTensor:$input);
  let results = (outs AnyTensor:$output);
}

// Variables.

def TF_VarHandleOp : TF_Op<"VarHandleOp"> {
  let arguments = (ins OptionalAttr<StrAttr>:$container,
                       OptionalAttr<StrAttr>:$shared_name);
  let results = (outs Handle:$resource);
  let extraClassDeclaration = [{
    /// Whether each run makes a new variable, and not one found by its name.
    bool isAnonymous();
  }];
}

def TF_ReadVariableOp : TF_Op<"ReadVariableOp"> {
  let arguments = (ins Handle:$resource);
  let results = (outs Data:$value);
}

def TF_AssignVariableOp : TF_Op<"AssignVariableOp"> {
  let arguments = (ins Handle:$resource, Data:$value,
                       OptionalAttr<BoolAttr>:$validate_shape);
  let builders = [OpBuilder<(ins "::mlir::Value":$resource, "::mlir::Value":$value), [{
    build($_builder, $_state, resource, value, $_builder.getBoolAttr(false));
  }]>];
}

def TF_VarIsInitializedOp : TF_Op<"VarIsInitializedOp"> {
  let arguments = (ins Handle:$resource);
  let results = (outs Data:$is_initialized);
}

// Control flow that names functions.

class TF_FunctionalOp<string name>
    : TF_Op<name, [DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let results = (outs Tensors:$output);
  let extraClassDefinition = [{
    ::llvm::LogicalResult
    $cppClass::verifySymbolUses(::mlir::SymbolTableCollection &symbols) {
      return verifyCallees(*this, symbols);
    }
  }];
}

class TF_CallOp<string name> : TF_FunctionalOp<name> {
  let arguments = (ins Tensors:$args, FlatSymbolRefAttr:$f,
                       OptionalAttr<StrAttr>:$config,
                       OptionalAttr<StrAttr>:$config_proto,
                       OptionalAttr<StrAttr>:$executor_type);
}

def TF_PartitionedCallOp : TF_CallOp<"PartitionedCall">;
def TF_StatefulPartitionedCallOp : TF_CallOp<"StatefulPartitionedCall">;

def TF_IfOp : TF_FunctionalOp<"If"> {
  let arguments = (ins Data:$cond, Tensors:$input, FlatSymbolRefAttr:$then_branch,
                       FlatSymbolRefAttr:$else_branch, BoolAttr:$is_stateless);
}

def TF_CaseOp : TF_FunctionalOp<"Case"> {
  let summary = "Runs the branch at an index, or the last if there is none";
  let arguments = (ins Data:$branch_index, Tensors:$input,
                       ConfinedAttr<FlatSymbolRefArrayAttr, [ArrayMinCount<1>]>:$branches,
                       BoolAttr:$is_stateless);
}

def TF_WhileOp : TF_FunctionalOp<"While"> {
  let arguments = (ins Tensors:$input, FlatSymbolRefAttr:$cond, FlatSymbolRefAttr:$body,
                       BoolAttr:$is_stateless, OptionalAttr<I64Attr>:$parallel_iterations,
                       UnitAttr:$shape_invariant);
}

// Control flow that holds regions.

def TF_YieldOp : TF_Op<"Yield", [Terminator]> {
  let arguments = (ins Tensors:$values);
  let builders = [OpBuilder<(ins), "build($_builder, $_state, ::mlir::ValueRange());">];
}

class TF_RegionOp<string name>
    : TF_Op<name, [SingleBlockImplicitTerminator<"YieldOp">]> {
  let results = (outs Tensors:$output);
  let hasRegionVerifier = 1;
}

def TF_IfRegionOp : TF_RegionOp<"IfRegion"> {
  let arguments = (ins Data:$cond, BoolAttr:$is_stateless,
                       OptionalAttr<StrAttr>:$_then_func_name,
                       OptionalAttr<StrAttr>:$_else_func_name);
  let regions = (region SizedRegion<1>:$then_branch, SizedRegion<1>:$else_branch);
}

def TF_CaseRegionOp : TF_RegionOp<"CaseRegion"> {
  let arguments = (ins Data:$branch_index, BoolAttr:$is_stateless);
  let regions = (region VariadicRegion<SizedRegion<1>>:$branches);
}

def TF_WhileRegionOp : TF_RegionOp<"WhileRegion"> {
  let description = [{
    The condition yields its predicate, and may yield its own arguments after it.
  }];
  let arguments = (ins Tensors:$input, BoolAttr:$is_stateless,
                       OptionalAttr<I64Attr>:$parallel_iterations, UnitAttr:$shape_invariant);
  let regions = (region SizedRegion<1>:$cond, SizedRegion<1>:$body);
}

// Compiled programs on a device. The last operand of each execute op is the
// program's key.

def TF_TPUCompileMlirOp : TF_Op<"_TPUCompileMlir"> {
  let arguments = (ins Tensors:$dynamic_shapes, OptionalAttr<StrAttr>:$mlir_module,
                       OptionalAttr<StrAttr>:$metadata);
  let results = (outs AnyTensor:$compilation_status, Tensors:$program);
}

def TF_TPUExecuteOp : TF_Op<"TPUExecute"> {
  let arguments = (ins Tensors:$args, AnyTensor:$key);
  let results = (outs Tensors:$output);
}

def TF_TPUExecuteAndUpdateVariablesOp : TF_Op<"TPUExecuteAndUpdateVariables"> {
  let arguments = (ins Tensors:$args, AnyTensor:$key,
                       I64ArrayAttr:$device_var_reads_indices,
                       I64ArrayAttr:$device_var_updates_indices);
  let results = (outs Tensors:$output);
}

// These two are declared only so that their attributes print as TensorFlow's
// do.

def TF_PrintOp : TF_Op<"Print"> {
  let arguments = (ins Tensors:$input, OptionalAttr<StrAttr>:$message,
                       OptionalAttr<I64Attr>:$first_n, OptionalAttr<I64Attr>:$summarize);
  let results = (outs Tensors:$output);
}

def TF_StackV2Op : TF_Op<"StackV2"> {
  let arguments = (ins AnyTensor:$max_size, TypeAttr:$elem_type,
                       OptionalAttr<StrAttr>:$stack_name);
  let results = (outs Handle:$handle);
}
