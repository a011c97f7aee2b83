// docs/passes.md is generated from these descriptions.

include "mlir/Pass/PassBase.td"

def PrepareForEngine : Pass<"statelift-engine-prepare", "::mlir::ModuleOp"> {
  let summary = "Puts StableHLO in the form and the order that the engine runs it in";
  let description = [{
    An op of whose result only a slice is read computes only that slice. Invariants
    leave loops. Attention and large products and convolutions become calls of
    precompiled kernels, which take over the elementwise steps after them. Long sums
    are split into parts for threads, equal ops are merged, and derived values are
    set apart. Checks then come as early as they can, and the ops that overwrite a
    variable as late, so that a failed call changes nothing and an update needs no copy.
  }];
  let dependentDialects = ["::statelift::library::LibraryDialect"];
}

def DeriveValues : Pass<"statelift-engine-derive", "::mlir::ModuleOp"> {
  let summary = "Sets apart the work that depends only on constants and unwritten variables";
  let description = [{
    Such work moves into `library.derive` ops, whose results the engine caches for all
    shapes and forks, until a variable that they read is written. The arguments that are
    unwritten variables are marked `library.unwritten`. A value is not cached if it is
    larger than what it is made from, as a broadcast or a dequantized matrix is, or if
    its readers compute it at next to no cost, as they do a slice or `w * 2`.
    `--statelift-engine-prepare` includes this pass.
  }];
  let dependentDialects = ["::statelift::library::LibraryDialect"];
}

def StableHLOToLoops : Pass<"statelift-engine-to-loops", "::mlir::ModuleOp"> {
  let summary = "Turns prepared StableHLO into fused vector loops over planned buffers";
  let description = [{
    The module's `@main` gives way to the routines that the engine calls to run it,
    in the `scf`, `arith`, `math` and `llvm` dialects: one for each distinct kernel,
    and one for each loop of small kernels.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
                           "::mlir::scf::SCFDialect", "::mlir::LLVM::LLVMDialect"];
}
