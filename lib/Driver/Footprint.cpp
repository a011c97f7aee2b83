#include "Driver/Footprint.h"

#include "Analysis/Effects.h"
#include "Dialect/TF/Ops.h"

namespace statelift {

Footprint footprintOf(ModuleOp module, const Variables &variables) {
  EffectAnalysis analysis(module);
  const Effects &effects = analysis.of(entryOf(module));
  Footprint footprint{.hasOutsideEffects = effects.unknown != nullptr};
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
    // Even to read a stream with no seed gives the state a value of its own.
    if (variable && (writesUnknownHandle || variable->startsAtRandom))
      written.insert(variable);
  });
  footprint.writtenVariables.assign(written.begin(), written.end());
  footprint.writesState |= !written.empty();
  return footprint;
}

} // namespace statelift
