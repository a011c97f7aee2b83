#include "SavedModel/Gradients/FunctionWriter.h"

#include "SavedModel/Graph/NodeImporter.h"
#include "SavedModel/Graph/Protos.h"
#include "Text/Llvm.h"
#include "mlir/IR/TypeUtilities.h"

namespace statelift::gradients {
namespace {

proto::Attr attrNamed(StringRef key) {
  proto::Attr attribute;
  attribute.set_key(key.str());
  return attribute;
}

/// Returns the attributes that give the dtypes and the number of an op's
/// inputs.
std::vector<proto::Attr> attributesOfInputs(const tf::OpSignature &op,
                                            const Outputs &inputs) {
  std::vector<proto::Attr> attributes;
  size_t next = 0;
  for (const tf::Port &port : op.inputs) {
    require(next < inputs.size(), ErrorKind::DamagedFile, "it lacks an input");
    if (port.typeIsAttribute)
      attributes.push_back(typeAttr(port.type, inputs[next].dtype));
    int64_t count =
        port.count.empty() ? 1 : std::ssize(inputs) - std::ssize(op.inputs) + 1;
    if (!port.count.empty())
      attributes.push_back(intAttr(port.count, count));
    next += count;
  }
  return attributes;
}

} // namespace

proto::Attr flagAttr(StringRef key, bool value) {
  proto::Attr attribute = attrNamed(key);
  attribute.mutable_value()->set_b(value);
  return attribute;
}

proto::Attr intAttr(StringRef key, int64_t value) {
  proto::Attr attribute = attrNamed(key);
  attribute.mutable_value()->set_i(value);
  return attribute;
}

proto::Attr typeAttr(StringRef key, proto::DataType value) {
  proto::Attr attribute = attrNamed(key);
  attribute.mutable_value()->set_type(value);
  return attribute;
}

proto::Attr typesAttr(StringRef key, ArrayRef<proto::DataType> values) {
  proto::Attr attribute = attrNamed(key);
  attribute.mutable_value()->mutable_list()->mutable_type()->Add(values.begin(),
                                                                 values.end());
  return attribute;
}

proto::Attr functionAttr(StringRef key, StringRef name) {
  proto::Attr attribute = attrNamed(key);
  attribute.mutable_value()->mutable_func()->set_name(name.str());
  return attribute;
}

std::vector<proto::DataType> dtypesOf(const Outputs &values) {
  std::vector<proto::DataType> dtypes;
  for (const Output &value : values)
    dtypes.push_back(value.dtype);
  return dtypes;
}

FunctionWriter::FunctionWriter(proto::Function &function,
                               const FunctionsByName &library,
                               MLIRContext *context)
    : function(function), library(library), context(context) {
  for (const proto::Node &node : function.node_def())
    names.insert(node.name());
  for (const proto::Function::Arg &argument : function.signature().input_arg())
    names.insert(argument.name());
}

std::string FunctionWriter::freshName(StringRef base) {
  for (size_t number = names.size();; ++number)
    if (std::string name = text(scope, base, "_", number);
        names.insert(name).second)
      return name;
}

Output FunctionWriter::addArgument(proto::DataType dtype) {
  proto::Function::Arg &argument =
      *function.mutable_signature()->add_input_arg();
  argument.set_name(freshName("input"));
  argument.set_type(dtype);
  return {this, argument.name(), dtype};
}

void FunctionWriter::addResult(const Output &value) {
  proto::Function::Arg &result =
      *function.mutable_signature()->add_output_arg();
  result.set_name(text("output_", function.ret_size()));
  result.set_type(value.dtype);
  proto::NamePair &returned = *function.add_ret();
  returned.set_key(result.name());
  returned.set_value(value.edge);
}

Outputs FunctionWriter::add(StringRef op, const Outputs &inputs,
                            ArrayRef<proto::Attr> attributes) {
  const tf::OpSignature &signature = *tf::lookupOp(op);
  proto::Node &node = *function.add_node_def();
  node.set_name(freshName(op));
  node.set_op(op.str());
  for (const Output &input : inputs)
    node.add_input(input.edge);
  for (const std::vector<proto::Attr> &some :
       {attributes.vec(), attributesOfInputs(signature, inputs)})
    for (const proto::Attr &attribute : some)
      if (signature.hasAttribute(attribute.key()) &&
          !findEntry(node.attr(), attribute.key()))
        *node.add_attr() = attribute;
  return outputsOf(node);
}

Output FunctionWriter::number(double value, proto::DataType dtype) {
  proto::Attr content = attrNamed("value");
  content.mutable_value()->mutable_tensor()->set_dtype(proto::DT_DOUBLE);
  content.mutable_value()->mutable_tensor()->add_double_val(value);
  return emit("Cast",
              add("Const", {}, {content, typeAttr("dtype", proto::DT_DOUBLE)}),
              typeAttr("DstT", dtype));
}

Outputs FunctionWriter::outputsOf(const proto::Node &node) {
  Outputs outputs;
  if (const proto::Function *callee = library.lookup(node.op())) {
    for (const proto::Function::Arg &result : callee->signature().output_arg())
      outputs.push_back(
          {this, text(node.name(), ":", result.name(), ":0"), result.type()});
    return outputs;
  }
  for (const NodeOutput &output : statelift::outputsOf(context, node))
    outputs.push_back(
        {this, text(node.name(), ":", output.port, ":", output.indexInPort),
         exportType(getElementTypeOrSelf(output.type))});
  return outputs;
}

Output emit(StringRef op, const Outputs &inputs,
            ArrayRef<proto::Attr> attributes) {
  return inputs.front().writer->add(op, inputs, attributes).front();
}

} // namespace statelift::gradients
