// Optionals, as the dense values that Lowered.h describes.

#include "Dialect/TF/Types.h"
#include "Lowering/Proofs/KnownFlags.h"
#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Guesses.h"

namespace statelift::lowering {
namespace {

Lowered fromValue(Node &n) {
  std::vector<Lowered> values;
  for (int64_t i = 0; i < n.numInputs(); ++i)
    values.push_back(n.input(i));
  return Lowered::ofOptional(
      {Lowered::ofAlternative(n.emit.scalar(1.0, DType::Bool), values)});
}

std::vector<Lowered> getValue(Node &n) {
  const Lowered &optional = n.input(0);
  require(optional.form == Lowered::Form::Optional, ErrorKind::DamagedFile,
          "its input is not an optional");
  constexpr StringLiteral kEmpty = "the optional has no value; check has_value";
  require(!optional.children.empty(), ErrorKind::FailedCheck, kEmpty);
  // A gradient's branches are in the same order as the forward op's, so the
  // enclosing branch tells which alternative is read.
  bool isOnly = optional.children.size() == 1;
  size_t index = isOnly ? 0 : n.enclosingBranch().value_or(-1);
  if (index >= optional.children.size() ||
      optional.children[index].children.empty())
    throw NotStatic(
        "its optional holds values of different shapes on different paths",
        "pad them to one shape");

  const Lowered &alternative = optional.children[index];
  Expr isFilled = alternative.tensor(n.emit);
  // The import of TensorFlow 1's branches marks a read that runs only where the
  // optional is filled.
  if (n.flag("_is_filled") || isKnownTrue(isFilled))
    return alternative.children;
  if (isOnly)
    n.emit.check(isFilled, kEmpty);
  else
    guessShape(n, isFilled, "the optional is empty or has another shape");
  return alternative.children;
}

/// A branch gives this in place of a value that only another branch has.
/// Nothing reads it, so any value of its declared shape does.
Lowered fakeParameter(Node &n) {
  auto shape = dyn_cast_if_present<tf::ShapeAttr>(n.attr("shape"));
  if (llvm::any_of(n.operation()->getResultTypes(), tf::isVariant))
    return Lowered::ofOptional({});
  Sizes sizes;
  if (shape && shape.getRanked())
    for (int64_t size : shape.getSizes())
      sizes.push_back(std::max<int64_t>(size, 0));
  return n.emit.zeros(sizes, n.resultDType());
}

} // namespace

void addOptionalRules(RuleTable &ops) {
  Trait traits = Trait::OnlyMovesElements | Trait::PassesConstantStrings;
  ops.add("OptionalNone", traits,
          [](Node &) { return Lowered::ofOptional({}); });
  ops.add("OptionalFromValue", traits, fromValue);
  ops.add("OptionalGetValue", traits, getValue);
  ops.add("FakeParam", Trait::CannotFail, fakeParameter);
}

} // namespace statelift::lowering
