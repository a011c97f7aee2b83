// The machine code of one pure function, and the calls that it is for.
#pragma once

#include "Base/SizeProgram.h"
#include "Exec/Executable.h"
#include "Lowering/Lowering.h"
#include "State/Variables.h"

namespace statelift {

/// What one argument of a function is given.
struct Operand {
  /// Null for a variable that has no value, and needs none.
  const Tensor *tensor = nullptr;
  /// The variable that it is the value of, if there is one.
  const Variable *variable = nullptr;
  /// Null unless it is a variable that the call never writes.
  exec::DerivedValues *derived = nullptr;
  /// Whether nothing else refers to its elements, so that a result may keep
  /// them.
  bool isPrivate = false;
};

/// Why some operands lead to no static shapes. Null means that they do.
using Problem = std::shared_ptr<const lowering::NotStatic>;

/// The numbers that fit one code to one call.
struct BoundSizes {
  std::vector<int64_t> open;
  /// Those of the code's size program.
  std::vector<int64_t> registers;
};

struct Code {
  /// What an operand must be. The open sizes are numbered in the order of the
  /// arguments: first an argument's dimensions, and then its elements.
  struct Argument {
    DType dtype;
    /// It has kOpenSize for each open dimension.
    Shape shape;
    bool isUnwritten = false;
    /// The operand's value, if a shape depends on that.
    Tensor value;
    /// Which elements of that value are open. It is empty if none is.
    std::vector<bool> isElementOpen;
    /// The operand's last element, if shapes depend on no other.
    std::optional<int64_t> last;
    bool isLastOpen = false;
  };

  struct Result {
    DType dtype;
    /// The shape in the call that the code was compiled in.
    Shape sample;
    /// Each dimension that is open, with the register that holds its size.
    std::vector<std::pair<size_t, SizeProgram::Register>> open;

    Shape shapeFor(const BoundSizes &sizes) const;
  };

  /// Returns whether the code is for these operands, and then fills `sizes`.
  bool bind(ArrayRef<Operand> operands, BoundSizes &sizes) const;
  /// Closes the open sizes of `arguments`, so that they admit only the shapes
  /// and the values that `operands` have.
  void restrictTo(ArrayRef<Operand> operands);
  /// Throws Error unless there is memory for all the results. They are checked
  /// together, since none takes memory until the call fills it.
  void requireMemoryForResults(const BoundSizes &sizes) const;
  /// Whether the code is sure to guess wrongly where other code has.
  bool repeats(const exec::WrongGuess &wrong) const;
  /// Whether these are the very values that its sizes were guessed from.
  bool wasGuessedFrom(ArrayRef<Operand> operands) const;

  std::vector<Argument> arguments;
  /// It checks the guards, and computes the results' open sizes.
  SizeProgram program;
  /// If set, there is no machine code, and the function must be split.
  Problem problem;

  /// A result that is written over its argument has no entry.
  std::vector<std::optional<Result>> results;
  std::vector<Guess> guesses;
  /// The small operands of the call that it was compiled in, if it has guesses.
  std::vector<Tensor> samples;
  std::optional<exec::Executable> executable;
  /// Its kernels have their sizes compiled in, so it is for one set of shapes.
  bool isSpecialized = false;
  /// It is general, and some size is still open after all that was pinned.
  bool isOpen = false;
};

} // namespace statelift
