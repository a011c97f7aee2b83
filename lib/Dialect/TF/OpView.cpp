#include "Dialect/TF/OpView.h"

#include "Base/Fail.h"
#include "Dialect/TF/OpTable.h"
#include "Dialect/TF/Ops.h"
#include "IR/Attributes.h"
#include "mlir/IR/TypeUtilities.h"

namespace statelift::tf {

StringRef originalName(Operation *op) {
  StringRef name = opName(op);
  name.consume_back(kOnValues);
  return name;
}

DType OpView::resultDType(unsigned index) const {
  require(index < op->getNumResults(), ErrorKind::DamagedFile,
          "it has too few results");
  Value result = op->getResult(index);
  return isString(result.getType()) ? DType::String : dtypeOf(result);
}

Attribute OpView::defaultOf(StringRef key) const {
  return lookupOp(name())->defaultOf(op->getContext(), key);
}

Attribute OpView::attr(StringRef key) {
  asked.insert(key);
  Attribute value = op->getAttr(key);
  return value ? value : defaultOf(key);
}

template <typename T>
T OpView::typedAttr(StringRef key) {
  auto value = dyn_cast_or_null<T>(attr(key));
  require(value != nullptr, ErrorKind::DamagedFile, "its attribute '", key,
          "' is missing or of the wrong type");
  return value;
}

bool OpView::flag(StringRef key) {
  return attr(key) && typedAttr<BoolAttr>(key).getValue();
}

int64_t OpView::intAttr(StringRef key) {
  return typedAttr<IntegerAttr>(key).getValue().sextOrTrunc(64).getSExtValue();
}

double OpView::floatAttr(StringRef key) {
  return typedAttr<FloatAttr>(key).getValueAsDouble();
}

StringRef OpView::stringAttr(StringRef key) {
  return typedAttr<StringAttr>(key);
}

Shape OpView::intsAttr(StringRef key) {
  Shape values;
  for (Attribute item : typedAttr<ArrayAttr>(key)) {
    auto integer = dyn_cast<IntegerAttr>(item);
    require(integer != nullptr, ErrorKind::DamagedFile, "its attribute '", key,
            "' is not a list of integers");
    values.push_back(integer.getValue().sextOrTrunc(64).getSExtValue());
  }
  return values;
}

std::vector<std::string> OpView::stringsAttr(StringRef key) {
  std::vector<std::string> values;
  for (Attribute item : typedAttr<ArrayAttr>(key)) {
    require(isa<StringAttr>(item), ErrorKind::DamagedFile, "its attribute '",
            key, "' is not a list of strings");
    values.push_back(cast<StringAttr>(item).str());
  }
  return values;
}

std::vector<double> OpView::floatsAttr(StringRef key) {
  std::vector<double> values;
  for (Attribute item : typedAttr<ArrayAttr>(key)) {
    require(isa<FloatAttr>(item), ErrorKind::DamagedFile, "its attribute '",
            key, "' is not a list of floats");
    values.push_back(cast<FloatAttr>(item).getValueAsDouble());
  }
  return values;
}

size_t OpView::choice(StringRef key, ArrayRef<StringRef> handled) {
  StringRef value = stringAttr(key);
  require(llvm::is_contained(handled, value), ErrorKind::Unsupported,
          "its attribute '", key, "' is '", value, "', but must be one of ",
          quotedList(handled));
  return llvm::find(handled, value) - handled.begin();
}

void OpView::requireAllAttributesHandled() const {
  // These attributes only tune speed or locking, or describe the graph that the
  // op was in.
  static constexpr StringLiteral kHarmless[] = {
      "use_locking", "grad_a", "grad_b",
      "grad_x",      "grad_y", "use_cudnn_on_gpu"};
  // An op that a pass has made is not in the table, and has no attributes.
  const OpSignature *signature = lookupOp(name());
  if (!signature)
    return;
  for (auto [key, defaultText] : signature->attributes) {
    Attribute value = op->getAttr(key);
    // A dtype attribute is implied by the types of the inputs and results, and
    // a count by their number.
    if (!value || defaultText.empty() || isa<TypeAttr>(value) ||
        asked.contains(key) || llvm::is_contained(kHarmless, key))
      continue;
    require(value == defaultOf(key), ErrorKind::Unsupported, "its attribute '",
            key, "' is ", value, ", which is not supported");
  }
}

bool isString(Type type) { return isa<StringType>(getElementTypeOrSelf(type)); }

bool isVariant(Type type) {
  return isa<VariantType>(getElementTypeOrSelf(type));
}

} // namespace statelift::tf
