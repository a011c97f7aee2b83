include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"

def Device_Dialect : Dialect {
  let name = "tf_device";
  let summary = "Ops that say where, and as what unit, tf ops run";
  let cppNamespace = "::statelift::device";
}

class Device_Op<string name, list<Trait> traits = []> : Op<Device_Dialect, name, traits>;

class Device_RegionOp<string name, list<Trait> traits = []>
    : Device_Op<name, traits # [SingleBlockImplicitTerminator<"ReturnOp">]> {
  let results = (outs Variadic<AnyType>:$output);
  let hasRegionVerifier = 1;
}

def Device_ReturnOp : Device_Op<"return", [Terminator]> {
  let arguments = (ins Variadic<AnyType>:$values);
  let builders = [OpBuilder<(ins), "build($_builder, $_state, ::mlir::ValueRange());">];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Device_ClusterOp : Device_RegionOp<"cluster", [NoRegionArguments]> {
  let summary = "Ops that are compiled together";
  let regions = (region SizedRegion<1>:$body);
}

def Device_LaunchOp : Device_RegionOp<"launch", [NoRegionArguments]> {
  let summary = "Ops that run on one device";
  let arguments = (ins StrAttr:$device);
  let regions = (region SizedRegion<1>:$body);
}

def Device_ParallelExecuteOp : Device_RegionOp<"parallel_execute", [NoRegionArguments]> {
  let summary = "Regions that run at once. Its results are all of theirs, in order";
  let regions = (region VariadicRegion<SizedRegion<1>>:$branches);
}

def Device_ReplicateOp : Device_RegionOp<"replicate", [AttrSizedOperandSegments]> {
  let summary = "Runs its body once for each of `n` replicas";
  let description = [{
    A replicated argument has a value for each replica, and a packed one has
    one for all. Each value that the body returns becomes `n` results.

    ```mlir
    tf_device.replicate([%a, %b] as %x: tensor<f32>, %c as %y: tensor<f32>) {n = 2 : i32} {...}
    ```
  }];
  let arguments = (ins Variadic<AnyType>:$replicated_inputs, Variadic<AnyType>:$packed_inputs,
                       ConfinedAttr<I32Attr, [IntPositive]>:$n);
  let regions = (region SizedRegion<1>:$body);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    /// The values that an argument of the body takes.
    OperandRange valuesOf(BlockArgument argument);
  }];
}

def Device_ClusterFuncOp : Device_Op<"cluster_func"> {
  let summary = "A cluster whose body is a function";
  let arguments = (ins FlatSymbolRefAttr:$func, Variadic<AnyType>:$args);
  let results = (outs Variadic<AnyType>:$output);
}
