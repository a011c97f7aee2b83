#include "Catalog/HostNeeds.h"

#include "Catalog/Coverage.h"
#include "Catalog/OpTraits.h"
#include "Dialect/TF/OpView.h"
#include "Dialect/TF/Ops.h"

namespace statelift {
namespace {

bool touchesStrings(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), tf::isString) ||
         llvm::any_of(op->getResultTypes(), tf::isString);
}

/// In a function that is compiled as a whole, the only strings are constants on
/// their way to the message of an assertion.
bool runsWithoutHost(Operation *op) {
  return hasRule(op) &&
         (!touchesStrings(op) || op->getNumRegions() > 0 ||
          tf::isIdentity(op) ||
          hasTrait(tf::opName(op), tf::Trait::PassesConstantStrings));
}

} // namespace

bool needsTextOfStrings(Operation *op) {
  StringRef name = tf::originalName(op);
  if (hasTrait(name, tf::Trait::Asserts))
    return llvm::any_of(op->getOperands(), [](Value shown) {
      return tf::isString(shown.getType()) &&
             !shown.getDefiningOp<tf::ConstOp>();
    });
  return touchesStrings(op) && !tf::isIdentity(op) &&
         !hasTrait(name, tf::Trait::OnlyMovesElements);
}

bool needsHost(func::FuncOp function) {
  auto isUsedString = [](Value input) {
    return tf::isString(input.getType()) && !input.use_empty();
  };
  return llvm::any_of(function.getArguments(), isUsedString) ||
         function
             .walk([](Operation *op) {
               return WalkResult(success(runsWithoutHost(op)));
             })
             .wasInterrupted();
}

} // namespace statelift
