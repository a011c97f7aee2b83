#include "Lowering/Node.h"

#include "Dialect/TF/OpTable.h"
#include "Dialect/TF/Ops.h"

namespace statelift::lowering {

StringRef ruleName(Operation *op) {
  StringRef name = tf::opName(op);
  name.consume_back(tf::kOnValues);
  return name;
}

DType Node::resultDType(unsigned index) const {
  require(index < op->getNumResults(), "it has too few results");
  return dtypeOf(op->getResult(index));
}

std::optional<unsigned> Node::enclosingBranch() const {
  for (Region *region = op->getParentRegion(); region;
       region = region->getParentRegion())
    if (isa<hlo::IfOp, hlo::CaseOp>(region->getParentOp()))
      return region->getRegionNumber();
  return std::nullopt;
}

const Lowered &Node::input(int64_t index) const {
  require(-numInputs() <= index && index < numInputs(),
          "it has too few inputs");
  return lowered[index < 0 ? index + numInputs() : index];
}

Expr Node::operator[](int64_t index) const {
  const Lowered &value = input(index);
  require(value.form == Lowered::Form::Tensor, "input ", index,
          " is a string, a list or an optional, which it does not support");
  Expr tensor = value.tensor(emit);
  return widen && isHalf(tensor.dtype()) ? convert(tensor, DType::Float32)
                                         : tensor;
}

Exprs Node::inputs(int64_t begin, int64_t dropped) const {
  Exprs tensors;
  for (int64_t index = begin; index < numInputs() - dropped; ++index)
    tensors.push_back((*this)[index]);
  return tensors;
}

Expr Node::scalar(int64_t index) const {
  Expr x = (*this)[index];
  require(x.size() == 1, "input ", index, " has shape ", x.shape(),
          ", but must be a scalar");
  return reshape(x, {});
}

Shape Node::integers(int64_t index) const {
  const tf::OpSignature *signature = tf::lookupOp(ruleName(op));
  int64_t port = index < 0 ? index + std::ssize(signature->inputs) : index;
  bool isNamed = index < 0 || numInputs() == std::ssize(signature->inputs);
  return knownIntegers(
      (*this)[index],
      isNamed && 0 <= port && port < std::ssize(signature->inputs)
          ? text("its input '", signature->inputs[port].name, "'")
          : text("its input ", index));
}

int64_t Node::integer(int64_t index) const {
  scalar(index);
  return integers(index).front();
}

Attribute Node::defaultOf(StringRef name) const {
  return tf::lookupOp(ruleName(op))->defaultOf(op->getContext(), name);
}

Attribute Node::attr(StringRef name) {
  asked.insert(name);
  Attribute value = op->getAttr(name);
  return value ? value : defaultOf(name);
}

template <typename T>
T Node::typedAttr(StringRef name) {
  auto value = dyn_cast_or_null<T>(attr(name));
  require(value != nullptr, "its attribute '", name,
          "' is missing or of the wrong type");
  return value;
}

bool Node::flag(StringRef name) {
  return attr(name) && typedAttr<BoolAttr>(name).getValue();
}

int64_t Node::intAttr(StringRef name) {
  return typedAttr<IntegerAttr>(name).getValue().sextOrTrunc(64).getSExtValue();
}

double Node::floatAttr(StringRef name) {
  return typedAttr<FloatAttr>(name).getValueAsDouble();
}

StringRef Node::stringAttr(StringRef name) {
  return typedAttr<StringAttr>(name);
}

Shape Node::intsAttr(StringRef name) {
  Shape values;
  for (Attribute item : typedAttr<ArrayAttr>(name)) {
    auto integer = dyn_cast<IntegerAttr>(item);
    require(integer != nullptr, "its attribute '", name,
            "' is not a list of integers");
    values.push_back(integer.getValue().sextOrTrunc(64).getSExtValue());
  }
  return values;
}

std::vector<double> Node::floatsAttr(StringRef name) {
  std::vector<double> values;
  for (Attribute item : typedAttr<ArrayAttr>(name)) {
    require(isa<FloatAttr>(item), "its attribute '", name,
            "' is not a list of floats");
    values.push_back(cast<FloatAttr>(item).getValueAsDouble());
  }
  return values;
}

size_t Node::choice(StringRef name, ArrayRef<StringRef> handled) {
  StringRef value = stringAttr(name);
  require(llvm::is_contained(handled, value), "its attribute '", name, "' is '",
          value, "', but must be one of ", quotedList(handled));
  return llvm::find(handled, value) - handled.begin();
}

void Node::requireAllAttributesHandled() const {
  // These ask for speed or locking, or describe the graph that the op was in.
  static constexpr StringLiteral kHarmless[] = {
      "use_locking", "grad_a", "grad_b",
      "grad_x",      "grad_y", "use_cudnn_on_gpu"};
  for (auto [name, defaultText] : tf::lookupOp(ruleName(op))->attributes) {
    Attribute value = op->getAttr(name);
    // Dtypes show in the inputs and results, and counts in how many there are.
    if (!value || defaultText.empty() || isa<TypeAttr>(value) ||
        asked.contains(name) || llvm::is_contained(kHarmless, name))
      continue;
    require(value == defaultOf(name), "its attribute '", name, "' is ", value,
            ", which is not supported");
  }
}

} // namespace statelift::lowering
