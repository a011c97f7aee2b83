#include "SavedModel/Graph/NodeImporter.h"

#include "Dialect/TF/CustomGradient.h"
#include "Dialect/TF/Ops.h"
#include "IR/Diagnostics.h"
#include "SavedModel/Graph/Protos.h"
#include "Text/Llvm.h"
#include "mlir/AsmParser/AsmParser.h"

namespace statelift {
namespace {

/// The most tensors in one port. It is far above any real op's count, and low
/// enough to allocate.
constexpr int64_t kMaxPortSize = 1 << 20;

/// The element type of each tensor of a port.
SmallVector<Type> typesOf(MLIRContext *context, const tf::Port &port,
                          const tf::OpSignature &signature,
                          const proto::Node &node) {
  auto attribute = [&](StringRef name) {
    const proto::AttrValue *value = findEntry(node.attr(), name);
    return value ? importAttribute(context, *value)
                 : signature.defaultOf(context, name);
  };
  auto asType = [&](Attribute value) {
    auto type = dyn_cast_or_null<TypeAttr>(value);
    require(type && !isa<NoneType>(type.getValue()),
            type ? ErrorKind::Unsupported : ErrorKind::DamagedFile,
            "the dtype of '", port.name, "' is missing or not supported");
    return type.getValue();
  };
  Attribute source = port.typeIsAttribute
                         ? attribute(port.type)
                         : TypeAttr::get(parseType(port.type, context));
  if (auto list = dyn_cast_or_null<ArrayAttr>(source))
    return llvm::map_to_vector(list, asType);
  if (port.count.empty())
    return {asType(source)};
  auto count = dyn_cast_or_null<IntegerAttr>(attribute(port.count));
  require(count && count.getValue().ult(kMaxPortSize), ErrorKind::DamagedFile,
          "the attribute '", port.count, "' is missing or out of range");
  return SmallVector<Type>(count.getValue().getZExtValue(), asType(source));
}

StringRef mergeStatelessForms(Builder builder, StringRef op,
                              NamedAttrList &attributes) {
  StringRef plain = statefulFormOf(op);
  if (plain.empty())
    return op;
  attributes.set("is_stateless",
                 builder.getBoolAttr(op.starts_with("Stateless")));
  return plain;
}

/// Throws unless MLIR can store the attributes as the op's properties.
void requireStorable(OperationName name, NamedAttrList &attributes,
                     Location loc) {
  DiagnosticCapture capture(loc.getContext());
  auto report = [&] { return emitError(UnknownLoc::get(loc.getContext())); };
  capture.check(name.verifyInherentAttrs(attributes, report),
                ErrorKind::DamagedFile);
}

NamedAttrList importAttributes(MLIRContext *context, const proto::Node &node) {
  NamedAttrList attributes;
  // An attribute with a leading underscore is internal to TensorFlow's runtime.
  for (const proto::Attr &attr : node.attr())
    if ((!attr.key().empty() && !attr.key().starts_with('_')) ||
        (attr.key() == tf::kCustomGradient && hasCustomGradient(node)))
      attributes.set(attr.key(), importAttribute(context, attr.value()));
  return attributes;
}

} // namespace

bool hasCustomGradient(const proto::Node &node) {
  // TensorFlow gives this attribute to plain calls too.
  const std::string &name = attributeOf(node, tf::kCustomGradient).s();
  return !name.empty() && !name.starts_with("PartitionedCall");
}

StringRef statefulFormOf(StringRef op) {
  op.consume_front("Stateless");
  op.consume_front("Xla");
  return op == "If" || op == "Case" || op == "While" ? op : "";
}

SmallVector<NodeOutput> outputsOf(MLIRContext *context,
                                  const proto::Node &node) {
  const tf::OpSignature *signature = tf::lookupOp(node.op());
  if (!signature)
    return {
        {"", 0, UnrankedTensorType::get(tf::VariantType::get(context, {}))}};
  SmallVector<NodeOutput> outputs;
  for (const tf::Port &port : signature->outputs)
    for (auto [index, element] :
         llvm::enumerate(typesOf(context, port, *signature, node)))
      outputs.push_back({port.name, static_cast<unsigned>(index),
                         UnrankedTensorType::get(element)});
  return outputs;
}

Operation *importNode(OpBuilder &builder, Location loc, const proto::Node &node,
                      ValueRange operands) {
  MLIRContext *context = builder.getContext();
  auto types =
      llvm::map_to_vector(outputsOf(context, node),
                          [](const NodeOutput &output) { return output.type; });
  const tf::OpSignature *signature = tf::lookupOp(node.op());
  if (!signature)
    return tf::create(builder, loc, node.op(), operands, types);

  size_t expected = 0;
  for (const tf::Port &port : signature->inputs)
    expected += typesOf(context, port, *signature, node).size();
  require(operands.size() == expected, ErrorKind::DamagedFile, "it has ",
          operands.size(), " inputs, but ", node.op(), " takes ", expected);

  NamedAttrList attributes = importAttributes(context, node);
  StringRef name = mergeStatelessForms(builder, node.op(), attributes);
  requireStorable(OperationName(("tf." + name).str(), context), attributes,
                  loc);
  return tf::create(builder, loc, name, operands, types, attributes);
}

} // namespace statelift
