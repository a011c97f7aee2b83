#include "Dialect/Statelift/Guess.h"

#include "Dialect/Statelift/Ops.h"
#include "IR/Attributes.h"

namespace statelift {
namespace {

constexpr StringLiteral kGuess = "statelift.guess";

} // namespace

void markAsGuess(Operation *check, const Guess &guess) {
  check->setAttr(kGuess,
                 DenseI64ArrayAttr::get(check->getContext(),
                                        {static_cast<int64_t>(guess.basis),
                                         guess.site.first, guess.site.second,
                                         guess.size}));
}

std::optional<Guess> guessOf(Operation *op) {
  auto check = dyn_cast<CheckOp>(op);
  auto fields = check ? op->getAttrOfType<DenseI64ArrayAttr>(kGuess) : nullptr;
  if (!fields || fields.size() != 4 || check.getWitnesses().empty() ||
      toDType(check.getWitnesses().front().getType()) != DType::Int64)
    return std::nullopt;
  return Guess{
      static_cast<Guess::Basis>(fields[0]), {fields[1], fields[2]}, fields[3]};
}

} // namespace statelift
