#include "Driver/Footprint.h"

#include "Analysis/Effects.h"
#include "Catalog/OpTraits.h"
#include "Dialect/TF/Ops.h"

namespace statelift {
namespace {

/// Only a host kernel can act outside the state. Compiled ops that TensorFlow
/// declares stateful, such as CheckNumerics, can only fail.
bool actsOutside(Operation *op) {
  StringRef name = tf::opName(op);
  return host::KernelTable::get().find(name) && effectsOfLeaf(op).unknown &&
         !hasTrait(name, tf::Trait::Asserts);
}

} // namespace

Footprint footprintOf(ModuleOp module, const Variables &variables) {
  EffectAnalysis analysis(module);
  const Effects &effects = analysis.of(entryOf(module));
  Footprint footprint;
  module.walk(
      [&](Operation *op) { footprint.hasOutsideEffects |= actsOutside(op); });
  SetVector<const Variable *> written;
  bool writesUnknownHandle = false;
  for (auto [resource, access] : effects.accesses) {
    if (access != Access::Write || (resource && isFresh(resource)))
      continue;
    footprint.writesState = true;
    if (!resource)
      writesUnknownHandle = true;
    else if (const Variable *variable =
                 variables.findByKey(sharedNameOf(resource)))
      written.insert(variable);
  }
  module.walk([&](tf::VarHandleOp handle) {
    const Variable *variable =
        variables.findByKey(handle.getSharedName().value_or(""));
    // A stream with no seed counts as written, since its first read stores a
    // value in the state.
    if (variable && (writesUnknownHandle || variable->startsAtRandom))
      written.insert(variable);
  });
  footprint.writtenVariables.assign(written.begin(), written.end());
  footprint.writesState |= !written.empty();
  return footprint;
}

} // namespace statelift
