// From TensorFlow's protobuf messages to our values. All of it throws Error.
#pragma once

#include "Dialect/TF/Types.h"
#include "SavedModel/Graph/saved_model.pb.h"
#include "statelift/Tensor.h"

namespace statelift {

/// The dtype with TensorFlow's number `code`, if we have it.
std::optional<DType> findTFDType(int code);
DType importDType(int code);
/// An element type, which may also be a resource or a variant.
Type importType(MLIRContext *context, int code);
/// The element type of any dtype, strings included.
Type elementType(MLIRContext *context, DType dtype);

/// A shape that may have open sizes, or nothing if its rank is open.
std::optional<Shape> importShape(const proto::TensorShape &shape);
/// The shape of a stored tensor, which has no open sizes.
Shape importStaticShape(const proto::TensorShape &shape);
TensorType tensorTypeOf(Type element, const std::optional<Shape> &shape);

Tensor importTensor(const proto::Tensor &tensor);
/// A few bytes can stand for a large constant, and a file can hold many such.
/// Throws if they add up to more than the limit.
void requireModestConstants(const proto::MetaGraph &meta);
Attribute importAttribute(MLIRContext *context, const proto::AttrValue &value);

/// Throws unless a reader of that version may take the file that `what` names.
void requireConsumer(const proto::Versions &versions, int reader,
                     StringRef what);

/// The value under `key` in a list of entries, or null.
template <typename Entries>
auto *findEntry(const Entries &entries, StringRef key) {
  auto entry = llvm::find_if(
      entries, [&](const auto &each) { return each.key() == key; });
  return entry == entries.end() ? nullptr : &entry->value();
}

/// An empty value if the node lacks the attribute.
inline const proto::AttrValue &attributeOf(const proto::Node &node,
                                           StringRef key) {
  const proto::AttrValue *value = findEntry(node.attr(), key);
  return value ? *value : proto::AttrValue::default_instance();
}

} // namespace statelift
