#include "Model/RandomStreams.h"

#include "Dialect/Statelift/Ops.h"
#include "Dialect/TF/OpTable.h"
#include "Dialect/TF/Ops.h"
#include "Support/Fail.h"

#include <random>

namespace statelift {
namespace {

uint64_t seedOf(Operation *op, StringRef name) {
  auto seed = op->getAttrOfType<IntegerAttr>(name);
  return seed ? seed.getValue().getLimitedValue() : 0;
}

/// The two halves of Philox's counter, and its key.
Tensor startOfStream(uint64_t seed, uint64_t seed2) {
  // To TensorFlow, two zeros mean that the op has no seed.
  if (seed == 0 && seed2 == 0) {
    // Each has 32 bits, which is all that JAX keeps by default.
    std::random_device entropy;
    seed = entropy();
    seed2 = entropy();
  }
  Tensor state(DType::UInt64, {3});
  state.set(0, uint64_t{0});
  state.set(1, seed2);
  state.set(2, seed);
  return state;
}

} // namespace

void addRandomStreams(ModuleOp module, Variables &variables,
                      function_ref<std::string(Operation *)> nameOf) {
  module.walk([&](Operation *op) {
    if (!tf::drawsFromOwnStream(tf::opName(op)))
      return;
    std::string key = "_rng/" + nameOf(op);
    variables.add(key, {key, DType::UInt64, Shape{3}},
                  [seed = seedOf(op, "seed"), seed2 = seedOf(op, "seed2")] {
                    return startOfStream(seed, seed2);
                  });
    OpBuilder builder(op);
    auto held = RankedTensorType::get(3, builder.getIntegerType(64, false));
    auto handle = tf::VarHandleOp::create(
        builder, op->getLoc(), tf::handleTo(held), builder.getStringAttr(""),
        builder.getStringAttr(key));
    handle->setAttr(kInitialized, builder.getUnitAttr());
    op->insertOperands(0, handle.getResource());
  });
}

} // namespace statelift
