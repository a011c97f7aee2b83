#include "Dialect/TF/Types.h"
#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"
#include "statelift/Specs.h"

namespace statelift::lowering {
namespace {

Exprs assertion(Node &n) {
  n.requireRanks({0});
  int64_t shown = n.intAttr("summarize");
  if (std::optional<Tensor> holds = fixedValue(n[0]);
      holds && std::get<uint64_t>(holds->get(0)))
    return {};
  constexpr int64_t kMaxShown = 8;
  shown = shown < 0 ? kMaxShown : std::min(shown, kMaxShown);
  std::string message = "assertion failed:";
  Exprs witnesses;
  for (int64_t i = 1; i < n.numInputs(); ++i) {
    if (n.input(i).form == Lowered::Form::Text) {
      message += " " + literalText(n.input(i).text);
      continue;
    }
    Expr values = flatten(real(n[i]));
    // An export must serve for any count, so it shows only what is surely
    // there.
    auto has = [&](int64_t j) {
      return n.emit.isExport() ? values.count().isSurelyAtLeast(j + 1)
                               : values.count() > j;
    };
    message += " [";
    int64_t j = 0;
    for (; j < shown && has(j); ++j) {
      message += j ? ", {}" : "{}";
      witnesses.push_back(at(values, j));
    }
    message += values.count().is(j) ? "]" : ", ...]";
  }
  n.emit.check(n[0], message, witnesses);
  return {};
}

Expr checkNumerics(Node &n) {
  n.emit.check(isFinite(n[0]),
               literalText(n.stringAttr("message")) + ": the tensor holds {}",
               {n[0]});
  return n[0];
}

Expr ensureShape(Node &n) {
  auto shape = dyn_cast_or_null<tf::ShapeAttr>(n.attr("shape"));
  require(shape != nullptr, ErrorKind::DamagedFile,
          "it has no shape to ensure");
  if (shape.getRanked()) {
    Shape sizes = shape.getSizes();
    llvm::replace(sizes, ShapedType::kDynamic, kOpenSize);
    // The error needs the declared dtype, and Node::resultDType gives int32 for
    // strings.
    TensorSpec ensured{"", n.OpView::resultDType(), sizes};
    auto admits = [](int64_t declared, Size size) {
      return declared == kOpenSize || size == declared;
    };
    if (!std::ranges::equal(sizes, n[0].sizes(), admits))
      ensured.requireShape(n[0].shape(), "its value");
  }
  return n[0];
}

} // namespace

void addCheckRules(RuleTable &ops) {
  ops.add("Assert", Trait::Asserts | Trait::PassesConstantStrings, assertion);
  ops.add("CheckNumerics CheckNumericsV2", checkNumerics);
  ops.add("EnsureShape", Trait::OnlyMovesElements, ensureShape);
}

} // namespace statelift::lowering
