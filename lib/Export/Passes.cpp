// The stages of an export as passes, so that statelift-opt can show each.

#include "Export/Passes.h"

#include "Base/Fail.h"

namespace statelift {

#define GEN_PASS_DEF_KEEPNAN
#define GEN_PASS_DEF_MAKEPORTABLE
#define GEN_PASS_DEF_REPORTCHECKS
#include "Export/Passes.h.inc"

namespace {

bool hasStaticShape(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && tensor.hasStaticShape();
}

LogicalResult checkLowered(func::FuncOp function) {
  Operation *dynamic = nullptr;
  function.walk([&](Operation *op) {
    if (!dynamic && !llvm::all_of(op->getOperandTypes(), hasStaticShape))
      dynamic = op;
  });
  if (function.getBody().hasOneBlock() && !dynamic)
    return success();
  InFlightDiagnostic error =
      function.emitError("an export needs one block, and static shapes");
  if (dynamic)
    error.attachNote(dynamic->getLoc())
        << "this op takes a value whose shape is not static; run "
           "--statelift-lower-to-stablehlo first";
  return error;
}

/// Runs `stage` if `function` is lowered, and turns its errors into
/// diagnostics.
LogicalResult onLowered(func::FuncOp function, function_ref<void()> stage) {
  if (failed(checkLowered(function)))
    return failure();
  try {
    stage();
  } catch (const Error &error) {
    return function.emitError(error.what());
  }
  return success();
}

struct ReportChecks : impl::ReportChecksBase<ReportChecks> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    if (failed(onLowered(function, [&] {
          std::vector<std::string> errors = reportChecks(function);
          if (!errors.empty())
            function->setAttr("statelift.errors",
                              Builder(function).getStrArrayAttr(
                                  llvm::to_vector_of<StringRef>(errors)));
        })))
      signalPassFailure();
  }
};

struct KeepNan : impl::KeepNanBase<KeepNan> {
  void runOnOperation() override {
    if (failed(onLowered(getOperation(), [&] { keepNan(getOperation()); })))
      signalPassFailure();
  }
};

struct MakePortable : impl::MakePortableBase<MakePortable> {
  void runOnOperation() override {
    if (failed(
            onLowered(getOperation(), [&] { makePortable(getOperation()); })))
      signalPassFailure();
  }
};

} // namespace
} // namespace statelift
