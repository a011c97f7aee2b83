// docs/passes.md is generated from these descriptions.

include "mlir/Pass/PassBase.td"

def ReportChecks : Pass<"statelift-report-checks", "::mlir::func::FuncOp"> {
  let summary = "Turns a lowered function's checks into a last result that says which failed";
  let description = [{
    The result is 0, or the position from 1 of the first failure's message in
    `statelift.errors`. After a failure no loop runs another iteration, each result that
    aliases an argument is that argument, and the other floating results are NaN.

    What the checks need is computed first. A later write to part of a variable is then
    skipped after a failure, so that it still costs only that part. A function with no
    checks is left as it is.
  }];
  let dependentDialects = ["hlo::StableHLODialect"];
}

def KeepNan : Pass<"statelift-keep-nan", "::mlir::func::FuncOp"> {
  let summary = "Makes sure that a NaN gets through the ops in which XLA would drop it";
  let description = [{
    XLA for the CPU gives a large reduction, with the elementwise ops before it, to a
    library whose maximum and minimum drop NaN. So the sum of a ReLU, or the largest
    error, would hide that a model has diverged.

    A reduction to a maximum or a minimum gets a second one that looks for NaN, unless it is
    only the shift of a softmax. An elementwise one that leads to a reduction becomes a select.

    XLA also rewrites a product with a mask as a select between the number and zero. Such a product
    becomes a select between the number and its product with zero.
  }];
  let dependentDialects = ["hlo::StableHLODialect"];
}

def MakePortable : Pass<"statelift-make-portable", "::mlir::func::FuncOp"> {
  let summary = "Spells out the edge cases that not every compiler of StableHLO gets right";
  let description = [{
    | Op | The case that the compiler no longer has to handle |
    | --- | --- |
    | `gather`, `scatter` | An index that is out of range |
    | `dynamic_update_slice` | An update that overlaps the place that it is read from |
    | `scatter`, `dynamic_update_slice` | A target that is still needed, or is an argument but no donor |
    | `return` | Two results with one buffer |
    | `while` | A value that only the condition uses |
    | `divide`, `remainder` | An integer divisor of 0, and the least integer over -1 |
    | `convert` | A float that the integer type cannot hold |
    | `power` | A base that is negative or 1, and an exponent of 0 or 1 |
    | `atan2` | Signs, two zeros and two infinities |
    | `sine`, `cosine`, `tan` | An angle that is negative or of many turns, unless it is float64 |
    | `reshape`, `pad`, `gather`, `dynamic_slice`, `dynamic_update_slice` | An open size, in a bundle |
    | `sort` | Keys of an open size that are not used afterwards |
    | `dot_general`, `scatter`, `convolution` | An open size, in all but the op's plainest form |
  }];
  let dependentDialects = ["hlo::StableHLODialect"];
}
