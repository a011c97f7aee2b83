#pragma once

#include "Engine/Executable.h"
#include "Runtime/Program.h"

#include <list>

namespace statelift {

/// Runs a program on the engine, and keeps its code for each set of shapes.
class Runner {
public:
  explicit Runner(const Program &program) : program(program) {}

  /// Updates the program's variables, and gives its outputs. The inputs must
  /// have the signature's dtypes. Throws Error.
  std::vector<Tensor> call(std::span<const Tensor> inputs);

private:
  struct Specialization {
    Specialization(std::vector<ArgumentSpec> specs, func::FuncOp lowered);

    std::vector<ArgumentSpec> arguments;
    /// Absent for a result that is written over its argument.
    std::vector<std::optional<ArgumentSpec>> results;
    engine::Executable executable;
  };

  const Tensor *tensorOf(const Program::Argument &argument,
                         std::span<const Tensor> inputs) const;
  bool fits(const Specialization &code, std::span<const Tensor> inputs) const;
  Specialization &find(std::span<const Tensor> inputs);
  Specialization &compile(std::span<const Tensor> inputs);
  void run(Specialization &code, ArrayRef<void *> addresses) const;

  const Program &program;
  /// The last one used is first.
  std::list<Specialization> cache;
};

} // namespace statelift
