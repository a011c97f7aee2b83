// Converts TensorFlow's protobuf messages to our types. Every function throws
// Error.
#pragma once

#include "Dialect/TF/Types.h"
#include "SavedModel/Graph/saved_model.pb.h"
#include "statelift/Tensor.h"

namespace statelift {

/// Returns the dtype that has TensorFlow's number `code`, or an empty optional
/// if we do not support it.
std::optional<DType> findTFDType(int code);
DType importDType(int code);
/// Returns the name that Python has for any of TensorFlow's dtypes.
std::string nameOfTFDType(int code);
/// Returns the element type that has TensorFlow's number `code`. Unlike a
/// DType, it may be a resource or a variant.
Type importType(MLIRContext *context, int code);
/// These return TensorFlow's number for a dtype, or for an element type. It is
/// DT_INVALID for a type that importType does not give.
proto::DataType exportDType(DType dtype);
proto::DataType exportType(Type element);
/// The element type of any dtype, strings included.
Type elementType(MLIRContext *context, DType dtype);

/// Returns a shape that may have open sizes, or an empty optional if its rank
/// is open.
std::optional<Shape> importShape(const proto::TensorShape &shape);
/// Returns the shape of a stored tensor, which must have no open sizes.
Shape importStaticShape(const proto::TensorShape &shape);
TensorType tensorTypeOf(Type element, const std::optional<Shape> &shape);

Tensor importTensor(const proto::Tensor &tensor);
/// Throws if the model's abbreviated constants would expand beyond the limit in
/// total. A few bytes can stand for a large constant, and a file can hold many
/// of them.
void requireConstantsWithinLimit(const proto::MetaGraph &meta);
Attribute importAttribute(MLIRContext *context, const proto::AttrValue &value);

/// Throws unless `versions` allows a reader of the version `reader`. `what`
/// names the file in the message.
void requireConsumer(const proto::Versions &versions, int reader,
                     StringRef what);

/// The value under `key` in a list of entries, or null.
template <typename Entries>
auto *findEntry(const Entries &entries, StringRef key) {
  auto entry = llvm::find_if(
      entries, [&](const auto &each) { return each.key() == key; });
  return entry == entries.end() ? nullptr : &entry->value();
}

/// Returns the node's attribute, or an empty value if the node lacks it.
inline const proto::AttrValue &attributeOf(const proto::Node &node,
                                           StringRef key) {
  const proto::AttrValue *value = findEntry(node.attr(), key);
  return value ? *value : proto::AttrValue::default_instance();
}

} // namespace statelift
