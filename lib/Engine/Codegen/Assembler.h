// A plan in the form in which it runs, which refers to nothing in the IR.
#pragma once

#include "Base/Profile.h"
#include "Engine/Codegen/Routine.h"

namespace statelift::engine {

struct Instruction {
  enum class Kind : uint8_t {
    Kernel,
    WholeLoop,
    Copy,
    Library,
    Check,
    If,
    Case,
    Loop
  };

  Kind kind;
  /// Where its operands start among the listing's.
  size_t operands = 0;
  /// That of its routine, library call or check.
  size_t index = 0;
  /// The bytes of a copy, or the trips of a kernel's outermost loop.
  int64_t size = 0;
  /// If not zero, threads may share the trips out, in multiples of this.
  int64_t grain = 0;
  /// A kernel's free numbers, or the library calls of a whole loop's saves.
  std::vector<int64_t> numbers;
  /// The branches, or a loop's condition and body. A whole loop has a block for
  /// each of its checks, which reports the failure.
  std::vector<std::vector<Instruction>> blocks;
  Profile::Entry *profile = nullptr;
};

struct Listing {
  std::vector<Instruction> instructions;
  /// The operands of all instructions, end to end.
  std::vector<Buffer> operands;
  /// No two are equal. They alone refer to the plan.
  std::vector<Routine> routines;
};

Listing assemble(const Plan &plan, const CompileOptions &options,
                 int64_t vectorBytes);

} // namespace statelift::engine
