// What an export to a bundle, a library or JAX takes and gives.
#pragma once

#include "statelift/Error.h"
#include "statelift/Specs.h"
#include "statelift/TensorIO.h"

namespace statelift {

using NamedShapes = std::map<std::string, Shape, std::less<>>;

struct BundleOptions {
  /// The signatures to export. If empty, all are.
  std::vector<std::string> signatures;
  /// Fixes sizes that the model leaves open, but for those given as kOpenSize.
  NamedShapes shapes;
  /// Inputs to compile in, which are then no arguments.
  NamedTensors constants;
};

struct LibraryOptions : BundleOptions {
  /// A C identifier, with which the files' and the functions' names begin.
  std::string name = "model";
  /// "x86_64" or "aarch64". If empty, it is this machine's.
  std::string target;
  /// A name that clang's -mcpu or -march takes, or "native". If empty, the
  /// library has code for several generations, and chooses when it starts.
  std::string cpu;
};

/// A signature as a module of StableHLO. Its @main takes `variables` and then
/// `inputs`, and gives `updates` and then `outputs`. A variable goes by its
/// key.
struct PureFunction {
  std::string text;
  std::vector<TensorSpec> variables, inputs, updates, outputs;
  /// What each of its checks says when it fails. If there are any, the last
  /// output is `_error`: 0, or the position here, from 1, of the first to fail.
  std::vector<std::string> errors;
  /// Only for JAX: a formula for each open size of the outputs, in order, such
  /// as "floordiv(inputs[0][1] + 1, 2)".
  std::vector<std::string> openSizes;
};

/// The dtypes in which a JAX program holds a signature's values.
struct JaxDTypes {
  /// The integer inputs that come in another dtype than the model's.
  std::map<std::string, DType, std::less<>> inputs;
  /// Without this, JAX cuts each result down to 32 bits.
  bool hasX64 = true;
  /// Asks for the form that gives the derivatives, which XLA cannot run. It
  /// shows where each TensorFlow op begins and ends, and has no checks.
  bool isForDerivatives = false;
};

/// Thrown when an export needs this input's shape or, if that was given, its
/// value.
class STATELIFT_API InputNeeded : public Error {
public:
  InputNeeded(const std::string &message, std::string input)
      : Error(message), input(std::move(input)) {}

  std::string input;
};

} // namespace statelift
