#include "SavedModel/Legacy/Containers.h"

#include "Dialect/TF/Ops.h"
#include "SavedModel/Graph/NodeImporter.h"
#include "SavedModel/Graph/Protos.h"
#include "Text/Llvm.h"

namespace statelift {
namespace {

using Container = Containers::Container;

bool flagOf(const proto::Node &node, const char *key, bool byDefault = false) {
  const proto::AttrValue *given = findEntry(node.attr(), key);
  return given ? given->b() : byDefault;
}

PartialShape partialShapeOf(const proto::Node &node, const char *key) {
  const proto::AttrValue *given = findEntry(node.attr(), key);
  return given ? importShape(given->shape()) : std::nullopt;
}

/// Helpers that build the tensor list ops which replace one node.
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
  Value integer(int32_t value) const {
    return tf::scalar(builder, loc, builder.getI32IntegerAttr(value));
  }
  Value unknown() const { return integer(-1); }
  Value string(StringRef words) const {
    auto type =
        RankedTensorType::get({}, tf::StringType::get(builder.getContext()));
    return tf::ConstOp::create(builder, loc,
                               DenseStringElementsAttr::get(type, {words}));
  }
  Value flow() const {
    return tf::scalar(builder, loc, builder.getF32FloatAttr(0));
  }
  Value sizes(const PartialShape &shape) const {
    if (!shape)
      return unknown();
    return tf::ConstOp::create(
        builder, loc,
        DenseIntElementsAttr::get(
            RankedTensorType::get(std::ssize(*shape), builder.getI64Type()),
            ArrayRef<int64_t>(*shape)));
  }
  Value count(StringRef name, ValueRange operands) const {
    return op(name, operands, UnrankedTensorType::get(builder.getI32Type()));
  }
  Value read(Value handle) const {
    return tf::ReadVariableOp::create(builder, loc, list, handle);
  }
  /// Reads the list and leaves the variable empty, so that the list can be
  /// updated in place. A write must follow.
  Value take(Value handle) const {
    Value value = read(handle);
    value.getDefiningOp()->setAttr(tf::kTakesValue, builder.getBoolAttr(true));
    return value;
  }
  Operation *write(Value handle, Value value) const {
    return tf::AssignVariableOp::create(builder, loc, handle, value);
  }
  Value empty(Value limit) const {
    return op("EmptyTensorList", {unknown(), limit}, list);
  }
  /// The variable is assigned an empty list at once, so that it has a value on
  /// every path.
  Value newVariable() const {
    Value handle = tf::VarHandleOp::create(
        builder, loc, tf::handleTo(cast<TensorType>(list)),
        builder.getStringAttr(""), builder.getStringAttr(tf::kAnonymousName));
    write(handle, empty(unknown()));
    return handle;
  }
};

/// Builds TensorArraySplit. The number of pieces must equal the array's size,
/// or may exceed it if the array can grow.
Value split(const ListOps &b, ValueRange in, const Container &array) {
  Value length = b.count("TensorListLength", b.read(in[0]));
  Value numPieces = b.count("Size", in[2]);
  Value fits =
      b.op(array.access.keepsLength ? "Equal" : "LessEqual",
           {length, numPieces}, UnrankedTensorType::get(b.builder.getI1Type()));
  Value message = b.string("the TensorArray's size is not the number of "
                           "lengths that it is split into:");
  tf::create(b.builder, b.loc, "Assert", {fits, message, length, numPieces},
             {});
  return b.op("TensorListSplit", {in[1], b.sizes(array.itemShape), in[2]},
              b.list, array.access.attributes(b.builder));
}

/// Builds an op that changes a container, and returns the new list. Returns an
/// empty optional for any other op. `in` holds the handle, and then the node's
/// other inputs.
std::optional<Value> importUpdate(const ListOps &b, StringRef op, ValueRange in,
                                  Container container) {
  tf::ArrayAccess &access = container.access;
  access.clears = false;
  if (op == "StackPushV2")
    return b.op("TensorListPushBack", {b.take(in[0]), in[1]}, b.list);
  if (op == "TensorArraySplitV3" && !access.isGradient)
    return split(b, in, container);
  bool isOne = op == "TensorArrayWriteV3";
  if (!isOne && op != "TensorArrayScatterV3")
    return std::nullopt;

  Value list = b.take(in[0]);
  Value value = in[2];
  SmallVector<NamedAttribute> attributes = access.attributes(b.builder);
  // A gradient's writes add to what is there.
  if (access.isGradient) {
    Type type = value.getType();
    Value item = isOne ? value : b.op("Sum", {value, b.integer(0)}, type);
    Value earlier =
        b.op(isOne ? "TensorListGetItem" : "TensorListGather",
             {list, in[1], b.count("Shape", item)}, type, attributes);
    value = b.op("AddV2", {earlier, value}, type);
  }
  if (!isOne)
    return b.op("TensorListScatterIntoExistingList", {list, value, in[1]},
                b.list, attributes);
  attributes.emplace_back("resize_if_index_out_of_bounds",
                          b.builder.getBoolAttr(!access.keepsLength));
  return b.op("TensorListSetItem", {list, in[1], value}, b.list, attributes);
}

/// Builds an op that reads an array's items, and returns its results. Returns
/// an empty optional for any other op.
std::optional<SmallVector<Value>>
importItemRead(const ListOps &b, const proto::Node &node, ValueRange in,
               Container &array, ArrayRef<NodeOutput> outputs) {
  StringRef op = node.op();
  Value list = array.access.clears ? b.take(in[0]) : b.read(in[0]);
  Type type = outputs[0].type;
  SmallVector<NamedAttribute> attributes = array.access.attributes(b.builder);
  Value indices = in[1];
  SmallVector<Value> results;
  if (op == "TensorArrayReadV3") {
    results = {b.op("TensorListGetItem",
                    {list, indices, b.sizes(array.itemShape)}, type,
                    attributes)};
  } else if (op == "TensorArrayGatherV3") {
    PartialShape asked = partialShapeOf(node, "element_shape");
    results = {b.op("TensorListGather", {list, indices, b.sizes(asked)}, type,
                    attributes)};
    if (areCompatible(array.itemShape, asked))
      array.itemShape = merge(array.itemShape, asked);
  } else if (op == "TensorArrayConcatV3") {
    SmallVector<NamedAttribute> all = attributes;
    if (PartialShape row = partialShapeOf(node, "element_shape_except0")) {
      row->insert(row->begin(), -1);
      llvm::replace(*row, int64_t{-1}, ShapedType::kDynamic);
      all.emplace_back(
          "element_shape",
          tf::ShapeAttr::get(b.builder.getContext(), *row, /*ranked=*/true));
    }
    results = tf::create(b.builder, b.loc, "TensorListConcat", list,
                         {type, outputs[1].type}, all)
                  ->getResults();
    indices = b.count(
        "Range", {b.integer(0), b.count("Size", results[1]), b.integer(1)});
  } else {
    return std::nullopt;
  }
  if (array.access.clears)
    b.write(in[0], b.op("TensorListScatterIntoExistingList",
                        {list, results[0], indices}, b.list, attributes));
  return results;
}

/// Builds an op that reads, pops, measures or closes a container, and returns
/// its results. Returns an empty optional for any other op.
std::optional<SmallVector<Value>>
importQuery(const ListOps &b, const proto::Node &node, ValueRange in,
            Container &container, ArrayRef<NodeOutput> outputs) {
  StringRef op = node.op();
  if (op == "TensorArrayCloseV3" || op == "StackCloseV2")
    return SmallVector<Value>();
  Type type = outputs[0].type;
  if (op == "TensorArraySizeV3")
    return {{b.op("TensorListLength", b.read(in[0]), type)}};
  if (op != "StackPopV2")
    return importItemRead(b, node, in, container, outputs);
  Operation *pop = tf::create(b.builder, b.loc, "TensorListPopBack",
                              {b.take(in[0]), b.unknown()}, {b.list, type});
  b.write(in[0], pop->getResult(0));
  return {{pop->getResult(1)}};
}

} // namespace

bool Containers::takes(StringRef op) {
  return ((op.starts_with("TensorArray") && op.ends_with("V3")) ||
          (op.starts_with("Stack") && op.ends_with("V2"))) &&
         tf::lookupOp(op);
}

/// The gradient array is created at the same point as its forward array, with
/// the same size and no items set.
Value Containers::gradientOf(Value handle, const std::string &source) {
  if (Value known = byHandle[handle].gradients[source])
    return known;
  OpBuilder builder(handle.getDefiningOp());
  ListOps b{builder, handle.getLoc()};
  Value gradient = b.newVariable();
  Operation *start = byHandle[handle].start;
  builder.setInsertionPointAfter(start);
  Container made{
      b.write(gradient, start->getOperand(1)),
      {.isGradient = true, .keepsLength = byHandle[handle].access.keepsLength}};
  byHandle[gradient] = made;
  return byHandle[handle].gradients[source] = gradient;
}

std::optional<SmallVector<Value>>
Containers::import(OpBuilder &builder, OpBuilder &outside, Location loc,
                   const proto::Node &node, ValueRange operands) {
  StringRef op = node.op();
  if (!takes(op) || operands.size() != tf::lookupOp(op)->inputs.size())
    return std::nullopt;
  bool isStack = op.starts_with("Stack");

  ListOps b{builder, loc};
  if (op == "TensorArrayV3" || op == "StackV2") {
    Value handle = ListOps{outside, loc}.newVariable();
    PartialShape itemShape = partialShapeOf(node, "element_shape");
    Value list = isStack ? b.empty(operands[0])
                         : b.op("TensorListReserve",
                                {b.sizes(itemShape), operands[0]}, b.list);
    byHandle[handle] = {
        b.write(handle, list),
        {.isStrict = true,
         .keepsLength = !flagOf(node, "dynamic_size"),
         .hasOneShape = flagOf(node, "identical_element_shapes"),
         .clears = flagOf(node, "clear_after_read", true)},
        itemShape};
    return isStack ? SmallVector{handle} : SmallVector{handle, b.flow()};
  }

  auto found = byHandle.find(operands[0]);
  require(found != byHandle.end(), ErrorKind::Unsupported,
          "its TensorArray or stack is chosen at run time, or comes from "
          "another function; use one that is made in the same graph");
  if (op == "TensorArrayGradV3") {
    const proto::AttrValue *source = findEntry(node.attr(), "source");
    return {{gradientOf(operands[0], source ? source->s() : ""), b.flow()}};
  }
  if (std::optional<Value> list =
          importUpdate(b, op, operands, found->second)) {
    b.write(operands[0], *list);
    return {{isStack ? operands[1] : b.flow()}};
  }
  return importQuery(b, node, operands, found->second,
                     outputsOf(builder.getContext(), node));
}

} // namespace statelift
