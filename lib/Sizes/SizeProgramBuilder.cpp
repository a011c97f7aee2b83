#include "Sizes/SizeProgramBuilder.h"

namespace statelift {

auto SizeProgramBuilder::registerOf(Size size) -> Register {
  return registerOfUnresolved(space ? space->resolve(size) : size);
}

void SizeProgramBuilder::addGuards() {
  if (!space)
    return;
  for (const Guard *guard : space->guards()) {
    Register checked = registerOfUnresolved(guard->size);
    program.guards.push_back(
        {checked, guard->within.least, guard->within.most});
    for (int64_t value : guard->excluded)
      program.guards.push_back({checked, value, value, /*isNegated=*/true});
  }
}

auto SizeProgramBuilder::registerOfUnresolved(Size size) -> Register {
  const Polynomial *terms = SizeSpace::formulaOf(size);
  if (!terms)
    return step(Kind::Constant, 0, 0, size.sample());
  if (auto known = byFormula.find(terms); known != byFormula.end())
    return known->second;
  auto combine = [&](Kind kind, std::optional<Register> &all, Register next) {
    all = all ? step(kind, *all, next) : next;
  };
  std::optional<Register> sum;
  for (const auto &[monomial, coefficient] : *terms) {
    std::optional<Register> term;
    for (unsigned atom : monomial)
      combine(Kind::Multiply, term, registerOfAtom(atom));
    if (coefficient != 1 || !term)
      combine(Kind::Multiply, term, registerOfUnresolved(coefficient));
    combine(Kind::Add, sum, term.value_or(0));
  }
  return byFormula[terms] = sum.value_or(0);
}

auto SizeProgramBuilder::registerOfAtom(unsigned index) -> Register {
  const Atom &atom = space->atoms[index];
  if (atom.kind == Atom::Kind::OpenSize)
    return atom.lhs.sample();
  Kind kind = atom.kind == Atom::Kind::Min   ? Kind::Min
              : atom.kind == Atom::Kind::Max ? Kind::Max
                                             : Kind::FloorDivide;
  Register lhs = registerOfUnresolved(atom.lhs);
  Register rhs = registerOfUnresolved(atom.rhs);
  return atom.kind == Atom::Kind::Float
             ? step(Kind::Float, lhs, rhs, llvm::to_underlying(atom.step))
             : step(kind, lhs, rhs);
}

auto SizeProgramBuilder::step(Kind kind, Register lhs, Register rhs,
                              int64_t constant) -> Register {
  size_t numOpen = space ? space->atomOfOpenSize.size() : 0;
  auto [entry, isNew] = byStep.try_emplace({kind, lhs, rhs, constant},
                                           numOpen + program.steps.size());
  if (isNew)
    program.steps.push_back({kind, lhs, rhs, constant});
  return entry->second;
}

} // namespace statelift
