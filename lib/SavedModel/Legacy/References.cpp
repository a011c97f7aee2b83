#include "SavedModel/Legacy/References.h"

#include "Dialect/TF/Ops.h"
#include "SavedModel/Graph/NodeImporter.h"
#include "SavedModel/Graph/Protos.h"
#include "Text/Llvm.h"

namespace statelift {
namespace {

proto::Node asOp(const proto::Node &node, const std::string &op) {
  const tf::OpSignature &signature = *tf::lookupOp(op);
  auto has = [&](StringRef name) {
    return llvm::is_contained(llvm::make_first_range(signature.attributes),
                              name);
  };
  proto::Node renamed;
  renamed.set_op(op);
  for (proto::Attr attr : node.attr()) {
    if (attr.key() == "T" && !has("T"))
      attr.set_key("dtype");
    if (has(attr.key()))
      *renamed.add_attr() = attr;
  }
  return renamed;
}

Value declare(OpBuilder &builder, Location loc, const proto::Node &node) {
  const proto::AttrValue *shape = findEntry(node.attr(), "shape");
  const proto::AttrValue *shared = findEntry(node.attr(), "shared_name");
  Type held = tensorTypeOf(
      cast<TensorType>(outputsOf(builder.getContext(), node)[0].type)
          .getElementType(),
      shape ? importShape(shape->shape()) : std::nullopt);
  return tf::VarHandleOp::create(
      builder, loc, tf::handleTo(cast<TensorType>(held)),
      builder.getStringAttr(""),
      builder.getStringAttr(shared && !shared->s().empty() ? shared->s()
                                                           : node.name()));
}

} // namespace

bool References::declaresOne(const proto::Node &node) {
  return node.op() == "Variable" || node.op() == "VariableV2";
}

std::string References::resourceFormOf(StringRef op) {
  if (op == "IsVariableInitialized")
    return "VarIsInitializedOp";
  for (const std::string &name : {text(op, "VariableOp"), text("Resource", op)})
    if (!op.starts_with("Gather") && op != "Read" && tf::lookupOp(name))
      return name;
  return "";
}

bool References::accessesOne(const proto::Node &node) {
  return !resourceFormOf(node.op()).empty();
}

// TensorFlow's snapshot shares the variable's memory, and so sees later writes.
// A bool variable's snapshot is instead read once, since it may be a predicate,
// on which all Switch nodes must agree.
bool References::isSnapshot(const proto::Node &node, Value input) const {
  return contains(input) && node.name().ends_with("/read") &&
         !tf::heldType(input.getType()).getElementType().isInteger(1);
}

Value References::read(OpBuilder &builder, Location loc, Value value) const {
  if (!contains(value))
    return value;
  Type element = tf::heldType(value.getType()).getElementType();
  return tf::ReadVariableOp::create(builder, loc,
                                    UnrankedTensorType::get(element), value);
}

std::optional<SmallVector<Value>>
References::import(OpBuilder &builder, OpBuilder &outside, Location loc,
                   const proto::Node &node, ValueRange operands) {
  if (declaresOne(node)) {
    Value handle = declare(outside, loc, node);
    add(handle);
    return {{handle}};
  }
  if (operands.empty() || !contains(operands[0]))
    return std::nullopt;
  std::string op = resourceFormOf(node.op());
  if (op.empty())
    return std::nullopt;

  SmallVector<Value> converted(operands);
  for (auto [port, operand] : llvm::zip(tf::lookupOp(op)->inputs, converted)) {
    if (port.type != "!tf_type.resource")
      operand = read(builder, loc, operand);
    else
      require(contains(operand), ErrorKind::DamagedFile, "its input '",
              port.name, "' is not a variable");
  }
  Operation *made = importNode(builder, loc, asOp(node, op), converted);
  if (made->getNumResults() != 0)
    return SmallVector<Value>(made->getResults());
  return {{operands[0]}};
}

} // namespace statelift
