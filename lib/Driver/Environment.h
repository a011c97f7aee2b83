#pragma once

#include "Base/Profile.h"
#include "Base/Watch.h"
#include "Exec/Arenas.h"
#include "Formats/Trace.h"
#include "State/Store.h"
#include "mlir/IR/MLIRContext.h"

namespace statelift {

/// A context with the dialects that a model passes through.
std::unique_ptr<MLIRContext> makeContext();

/// What all the programs of one model share.
struct Environment {
  const std::unique_ptr<MLIRContext> context = makeContext();
  /// The executor's threads hold it to use the context.
  std::mutex contextMutex;
  /// Held during each use of the model.
  Watch watch;
  Store store;
  exec::Arenas arenas;
  /// The text of each program that a tf._TPUCompileMlir holds, by its key.
  StringMap<std::string> devicePrograms;

  int threads = 1;
  /// How many shapes of each cluster get code of their own, before the others
  /// share kernels.
  int64_t tailoredShapes = 3;
  /// Whether host loops get chains, and so may overlap their trips.
  bool chains = true;
  /// If set, the executor takes ready ops in an order drawn from this seed. No
  /// result may depend on it.
  std::optional<uint64_t> shuffle;
  std::optional<Profile> profile;
  std::optional<Trace> trace;
};

} // namespace statelift
