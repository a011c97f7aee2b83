#pragma once

#include "Driver/CompiledSignature.h"
#include "statelift/Specs.h"

namespace statelift {

/// What follows from the open sizes of a signature's inputs.
struct SizeFacts {
  struct Pin {
    std::string size, node;
  };

  /// For each output, a formula for each of its sizes, if they are known.
  std::vector<std::optional<std::vector<std::string>>> outputs;
  /// The conditions under which those formulas hold.
  std::vector<std::string> conditions;
  /// The sizes that an op needs as numbers. If there are any, no formula is
  /// known.
  std::vector<Pin> pins;
};

struct Forecast {
  Verdicts verdicts;
  SizeFacts sizes;
};

/// Returns what the first calls of a signature would find, as far as shapes can
/// be followed with no host op run. The signature's context must be locked.
Forecast dryRun(const CompiledSignature &signature, ArrayRef<TensorSpec> inputs,
                const Variables &variables);

} // namespace statelift
