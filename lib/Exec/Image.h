// A whole model as data: what the compiler puts in an exported library, and
// what the library's runtime reads back. Addresses are in two tables beside it,
// one of data and one of routines, which the user's linker fills in.
#pragma once

#include "Exec/CpuFeatures.h"
#include "Exec/Listing.h"

namespace statelift::exec {

struct Image {
  struct Variable {
    std::vector<std::string> keys;
    /// The index of the data that it starts with.
    size_t data;
    /// Whether it is the stream of a random op with no seed.
    bool startsAtRandom;
  };

  /// What one argument of a listing is given.
  struct Argument {
    enum class Kind : uint8_t {
      Input,
      /// An input whose value has been compiled in.
      Unused,
      UnwrittenVariable,
      WrittenVariable
    };

    Kind kind;
    /// The index among the signature's arrays, or the variables.
    size_t index;
  };

  /// A variant for one generation of processors.
  struct Code {
    /// Its routines and constants are null.
    Listing listing;
    size_t firstRoutine;
    /// The index of each constant's data.
    std::vector<size_t> constants;
  };

  /// A signature for some of the open sizes that it takes.
  struct Variant {
    /// It checks the open sizes, and fills these registers.
    SizeProgram sizes;
    std::vector<SizeProgram::Register> arrayBytes, openOutputSizes;
    /// One for each generation, or only one for the oldest.
    std::vector<Code> codes;
  };

  struct Signature {
    std::string name;
    /// The names of the caller's arrays: the inputs, and then the outputs.
    std::vector<std::string> arrays;
    size_t numInputs;
    /// The listing's results are one for each written variable, and then the
    /// outputs.
    std::vector<Argument> arguments;
    size_t numOpenSizes;
    /// What the open sizes must meet, in words.
    std::string conditions;
    /// A call runs the first whose guards it passes.
    std::vector<Variant> variants;
  };

  /// What each generation of processors has, the newest first.
  std::vector<CpuFeatures> generations;
  /// The size of each piece of data.
  std::vector<int64_t> dataBytes;
  std::vector<Variable> variables;
  std::vector<Signature> signatures;
};

} // namespace statelift::exec
