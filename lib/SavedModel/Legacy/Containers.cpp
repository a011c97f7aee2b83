#include "SavedModel/Legacy/Containers.h"

#include "Dialect/TF/Ops.h"
#include "SavedModel/NodeImporter.h"
#include "SavedModel/Protos.h"
#include "Support/Fail.h"

namespace statelift {
namespace {

/// Shorthand for the ops that stand for one node.
struct ListOps {
  OpBuilder &builder;
  Location loc;
  Type list =
      UnrankedTensorType::get(tf::VariantType::get(builder.getContext(), {}));

  Value op(StringRef name, ValueRange operands, Type type,
           ArrayRef<NamedAttribute> attributes = {}) const {
    return tf::create(builder, loc, name, operands, type, attributes)
        ->getResult(0);
  }
  Value unknown() const {
    return tf::scalar(builder, loc, builder.getI32IntegerAttr(-1));
  }
  Value flow() const {
    return tf::scalar(builder, loc, builder.getF32FloatAttr(0));
  }
  Value itemShape(const proto::Node &node) const {
    const proto::AttrValue *given = findEntry(node.attr(), "element_shape");
    std::optional<Shape> shape =
        given ? importShape(given->shape()) : std::nullopt;
    if (!shape)
      return unknown();
    return tf::ConstOp::create(
        builder, loc,
        DenseIntElementsAttr::get(
            RankedTensorType::get(std::ssize(*shape), builder.getI64Type()),
            ArrayRef<int64_t>(*shape)));
  }
  Value shapeOf(Value item) const {
    return op("Shape", item, UnrankedTensorType::get(builder.getI32Type()));
  }
  Value read(Value handle) const {
    return tf::ReadVariableOp::create(builder, loc, list, handle);
  }
  Operation *write(Value handle, Value value) const {
    return tf::AssignVariableOp::create(builder, loc, handle, value);
  }
  Value empty(Value limit) const {
    return op("EmptyTensorList", {unknown(), limit}, list);
  }
  /// It holds a list from the start, so that it has one on every path.
  Value newVariable() const {
    Value handle = tf::VarHandleOp::create(
        builder, loc, tf::handleTo(cast<TensorType>(list)),
        builder.getStringAttr(""), builder.getStringAttr(tf::kAnonymousName));
    write(handle, empty(unknown()));
    return handle;
  }
};

/// The ops that change a container. `in` is its handle, and the node's other
/// inputs.
std::optional<Value> updated(const ListOps &b, StringRef op, ValueRange in,
                             bool grows, bool accumulates) {
  if (op == "StackPushV2")
    return b.op("TensorListPushBack", {b.read(in[0]), in[1]}, b.list);
  if (op == "TensorArraySplitV3" && !accumulates)
    return b.op("TensorListSplit", {in[1], b.unknown(), in[2]}, b.list);
  bool isOne = op == "TensorArrayWriteV3";
  if (!isOne && op != "TensorArrayScatterV3")
    return std::nullopt;

  Value list = b.read(in[0]);
  Value value = in[2];
  if (accumulates) {
    Type type = value.getType();
    Value zero = tf::scalar(b.builder, b.loc, b.builder.getI32IntegerAttr(0));
    Value item = isOne ? value : b.op("Sum", {value, zero}, type);
    Value earlier = b.op(isOne ? "TensorListGetItem" : "TensorListGather",
                         {list, in[1], b.shapeOf(item)}, type);
    value = b.op("AddV2", {earlier, value}, type);
  }
  if (!isOne)
    return b.op("TensorListScatterIntoExistingList", {list, value, in[1]},
                b.list, {{"_keeps_length", b.builder.getBoolAttr(!grows)}});
  return b.op(
      "TensorListSetItem", {list, in[1], value}, b.list,
      {{"resize_if_index_out_of_bounds", b.builder.getBoolAttr(grows)}});
}

/// The ops that give something out of a container.
std::optional<SmallVector<Value>> taken(const ListOps &b,
                                        const proto::Node &node, ValueRange in,
                                        ArrayRef<NodeOutput> outputs) {
  StringRef op = node.op();
  if (op == "TensorArrayCloseV3" || op == "StackCloseV2")
    return SmallVector<Value>();
  Value list = b.read(in[0]);
  Type type = outputs[0].type;
  if (op == "TensorArraySizeV3")
    return {{b.op("TensorListLength", list, type)}};
  if (op == "TensorArrayReadV3")
    return {{b.op("TensorListGetItem", {list, in[1], b.unknown()}, type)}};
  if (op == "TensorArrayGatherV3")
    return {{b.op("TensorListGather", {list, in[1], b.itemShape(node)}, type)}};
  if (op == "TensorArrayConcatV3")
    return SmallVector<Value>(tf::create(b.builder, b.loc, "TensorListConcat",
                                         list, {type, outputs[1].type})
                                  ->getResults());
  if (op != "StackPopV2")
    return std::nullopt;
  Operation *pop = tf::create(b.builder, b.loc, "TensorListPopBack",
                              {list, b.unknown()}, {b.list, type});
  b.write(in[0], pop->getResult(0));
  return {{pop->getResult(1)}};
}

} // namespace

/// It starts where its array does, and as its array does: with nothing set.
Value Containers::gradientOf(Value handle, const std::string &source) {
  if (Value known = byHandle[handle].gradients[source])
    return known;
  OpBuilder builder(handle.getDefiningOp());
  ListOps b{builder, handle.getLoc()};
  Value gradient = b.newVariable();
  Operation *start = byHandle[handle].start;
  builder.setInsertionPointAfter(start);
  Container made{b.write(gradient, start->getOperand(1)),
                 byHandle[handle].grows, /*accumulates=*/true};
  byHandle[gradient] = made;
  return byHandle[handle].gradients[source] = gradient;
}

std::optional<SmallVector<Value>>
Containers::import(OpBuilder &builder, OpBuilder &outside, Location loc,
                   const proto::Node &node, ValueRange operands) {
  StringRef op = node.op();
  const tf::OpSignature *signature = tf::lookupOp(op);
  bool isArray = op.starts_with("TensorArray") && op.ends_with("V3");
  bool isStack = op.starts_with("Stack") && op.ends_with("V2");
  if (!signature || (!isArray && !isStack) ||
      operands.size() != signature->inputs.size())
    return std::nullopt;

  ListOps b{builder, loc};
  if (op == "TensorArrayV3" || op == "StackV2") {
    Value handle = ListOps{outside, loc}.newVariable();
    const proto::AttrValue *grows = findEntry(node.attr(), "dynamic_size");
    Value list = isStack ? b.empty(operands[0])
                         : b.op("TensorListReserve",
                                {b.itemShape(node), operands[0]}, b.list);
    byHandle[handle] = {b.write(handle, list), grows && grows->b()};
    return isStack ? SmallVector{handle} : SmallVector{handle, b.flow()};
  }

  auto found = byHandle.find(operands[0]);
  require(found != byHandle.end(),
          "its TensorArray or stack is chosen at run time, or comes from "
          "another function; use one that is made in the same graph");
  if (op == "TensorArrayGradV3") {
    const proto::AttrValue *source = findEntry(node.attr(), "source");
    return {{gradientOf(operands[0], source ? source->s() : ""), b.flow()}};
  }
  if (std::optional<Value> list = updated(b, op, operands, found->second.grows,
                                          found->second.accumulates)) {
    b.write(operands[0], *list);
    return {{isStack ? operands[1] : b.flow()}};
  }
  return taken(b, node, operands, outputsOf(builder.getContext(), node));
}

} // namespace statelift
