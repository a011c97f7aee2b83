#include "Export/SizeValues.h"

namespace statelift {

using namespace lowering;

Expr SizeValues::scalar(Size size) {
  OpBuilder::InsertionGuard guard(emit.builder);
  emit.builder.setInsertionPoint(place);
  SizeProgram::Register wanted = builder.registerOf(size);
  while (registers.size() <= wanted)
    registers.push_back(
        emitStep(builder.program.steps[registers.size() - numOpen]));
  return registers[wanted];
}

Value SizeValues::vector(const Sizes &sizes) {
  Value &known = vectors[encodeSizes(sizes)];
  if (known)
    return known;
  OpBuilder::InsertionGuard guard(emit.builder);
  emit.builder.setInsertionPoint(place);
  if (sizes.isFixed())
    return known = emit.vector(sizes, DType::Int64).value();
  Exprs elements;
  // IREE must see for itself that the size of a tensor is not negative.
  for (Size size : sizes)
    elements.push_back(size.isSurelyAtLeast(0) ? max(scalar(size), 0)
                                               : scalar(size));
  return known = stack(elements, 0).value();
}

Expr SizeValues::emitStep(const SizeProgram::Step &step) {
  using Kind = SizeProgram::Step::Kind;
  const Expr &a = registers[step.lhs];
  const Expr &b = registers[step.rhs];
  switch (step.kind) {
  case Kind::Constant:
    return emit.scalar(step.constant, DType::Int64);
  case Kind::Add:
    return a + b;
  case Kind::Multiply:
    return a * b;
  case Kind::Min:
    return min(a, b);
  case Kind::Max:
    return max(a, b);
  case Kind::Float:
    llvm_unreachable("an export's sizes allow no floats");
  case Kind::FloorDivide:
    break;
  }
  // Only sizes that fail a guard give a divisor that is not positive.
  Expr divisor = max(b, 1);
  Expr isNegative = max(min(0 - a, 1), 0);
  return (a - isNegative * (divisor - 1)) / divisor;
}

} // namespace statelift
