#pragma once

#include "IR/Mlir.h"
#include "mlir/IR/Operation.h"
#include "statelift/Tensor.h"
#include "llvm/ADT/StringSet.h"

namespace statelift::tf {

/// Returns the op's name in TensorFlow, without the suffix that decomposition
/// adds.
StringRef originalName(Operation *op);

/// Whether this is a tensor of strings.
bool isString(Type type);
/// Whether this is a tensor of lists or optionals.
bool isVariant(Type type);

/// The view of one TensorFlow op that its rule or kernel has. Every accessor
/// throws Error if the op does not have what is asked for.
class OpView {
public:
  explicit OpView(Operation *op) : op(op) {}

  StringRef name() const { return originalName(op); }
  int64_t numResults() const { return op->getNumResults(); }
  DType resultDType(unsigned index = 0) const;

  // These return an attribute, or its default. An attribute that is never read
  // must have its default value, so that none is ignored by mistake.
  bool flag(StringRef key);
  int64_t intAttr(StringRef key);
  double floatAttr(StringRef key);
  StringRef stringAttr(StringRef key);
  Shape intsAttr(StringRef key);
  std::vector<double> floatsAttr(StringRef key);
  std::vector<std::string> stringsAttr(StringRef key);
  Attribute attr(StringRef key);
  /// Returns the index of a string attribute's value in `handled`.
  size_t choice(StringRef key, ArrayRef<StringRef> handled);
  /// Accepts attributes that make no difference to the results.
  void ignore(ArrayRef<StringRef> keys) { asked.insert_range(keys); }
  void requireAllAttributesHandled() const;

protected:
  Operation *op;

private:
  template <typename T>
  T typedAttr(StringRef key);
  Attribute defaultOf(StringRef key) const;

  llvm::StringSet<> asked;
};

} // namespace statelift::tf
