// Builds of TensorFlow without CUDA, such as ROCm's, have the same recurrent
// ops with the gates in another order, and a model does not say which build
// saved it. But Keras splits its weights by gate, always in its own order, and
// joins them inside the graph in the order of the build. So that join tells.

#include "SavedModel/Import/KerasGateOrder.h"

#include "Dialect/TF/GateOrder.h"
#include "Dialect/TF/Ops.h"

namespace statelift {
namespace {

/// Keras's gate at each place in the parameters, for the other builds.
constexpr unsigned kGruGates[] = {0, 1, 2};
constexpr unsigned kLstmGates[] = {0, 1, 3, 2};

/// Returns the op called `name` that gives `value`, or null.
Operation *madeBy(Value value, StringRef name) {
  Operation *op = value ? value.getDefiningOp() : nullptr;
  return op && tf::opName(op) == name && op->getNumOperands() > 0 ? op
                                                                  : nullptr;
}

Value inputOf(Value value, StringRef name) {
  Operation *op = madeBy(value, name);
  return op ? op->getOperand(0) : nullptr;
}

bool isPartOfSplit(Value value, size_t index, size_t count) {
  Operation *split = madeBy(value, "Split");
  return split && split->getNumResults() == count &&
         split->getResult(index) == value;
}

/// Keras splits its two matrices and transposes the parts. Then it splits both
/// of its biases at once, which are already in order.
bool isPackedByKeras(Value parameters, ArrayRef<unsigned> gates) {
  Operation *join = madeBy(parameters, "ConcatV2");
  size_t count = gates.size();
  if (!join || join->getNumOperands() != 4 * count + 1)
    return false;
  return llvm::all_of(llvm::seq(2 * count), [&](size_t place) {
    Value matrix = inputOf(join->getOperand(place), "Reshape");
    Value bias = inputOf(join->getOperand(2 * count + place), "Reshape");
    return isPartOfSplit(inputOf(matrix, "Transpose"), gates[place % count],
                         count) &&
           isPartOfSplit(bias, place, 2 * count);
  });
}

} // namespace

void markKerasGateOrder(Operation *op) {
  if (!llvm::is_contained<StringRef>({"CudnnRNN", "CudnnRNNV2", "CudnnRNNV3"},
                                     tf::opName(op)))
    return;
  auto attribute = op->getAttrOfType<StringAttr>("rnn_mode");
  StringRef mode = attribute ? attribute.getValue() : "lstm";
  Value parameters = op->getOperand(3);
  if ((mode == "gru" && isPackedByKeras(parameters, kGruGates)) ||
      (mode == "lstm" && isPackedByKeras(parameters, kLstmGates)))
    op->setAttr(tf::kSwappedGates, BoolAttr::get(op->getContext(), true));
}

} // namespace statelift
