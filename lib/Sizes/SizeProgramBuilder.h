#pragma once

#include "Sizes/SizeSpace.h"

namespace statelift {

/// Compiles sizes of the thread's space, if it has one, to the steps that
/// compute them in a call. All the open sizes must have been added.
class SizeProgramBuilder {
public:
  using Register = SizeProgram::Register;

  /// Returns the register that will hold `size`.
  Register registerOf(Size size);
  /// Has the program check every guard that has been recorded so far.
  void addGuards();

  SizeProgram program;

private:
  using Kind = SizeProgram::Step::Kind;

  /// A guard is about the formula as it was, before any replacement in it.
  Register registerOfUnresolved(Size size);
  Register registerOfAtom(unsigned index);
  Register step(Kind kind, Register lhs, Register rhs, int64_t constant = 0);

  SizeSpace *space = SizeSpace::find();
  std::map<const Polynomial *, Register> byFormula;
  std::map<std::tuple<Kind, Register, Register, int64_t>, Register> byStep;
};

} // namespace statelift
