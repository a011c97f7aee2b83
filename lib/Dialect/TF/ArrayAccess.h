// TensorFlow 1's TensorArray is imported as a tensor list. The ways in which it
// behaves differently are recorded in attributes of the ops on that list.
#pragma once

#include "Dialect/TF/OpView.h"
#include "mlir/IR/Builders.h"

namespace statelift::tf {

struct ArrayAccess {
  static ArrayAccess of(OpView &op) {
    ArrayAccess access;
    for (auto [name, flag] : kFlags)
      access.*flag = op.flag(name);
    return access;
  }

  SmallVector<NamedAttribute> attributes(Builder &builder) const {
    SmallVector<NamedAttribute> set;
    for (auto [name, flag] : kFlags)
      if (this->*flag)
        set.emplace_back(name, builder.getBoolAttr(true));
    return set;
  }

  /// An item is written once, and is not read after it has been cleared.
  bool isStrict = false;
  /// An unwritten item has the shape of the one that it is the gradient of.
  bool isGradient = false;
  /// A scatter does not grow the array.
  bool keepsLength = false;
  /// The first item that is written gives all the others their shape.
  bool hasOneShape = false;
  /// A read clears its items. The clearing is done by a
  /// TensorListScatterIntoExistingList with this flag, which takes the value
  /// that was read only so that it runs after the read.
  bool clears = false;

private:
  static constexpr std::pair<StringLiteral, bool ArrayAccess::*> kFlags[] = {
      {"_is_strict", &ArrayAccess::isStrict},
      {"_is_gradient", &ArrayAccess::isGradient},
      {"_keeps_length", &ArrayAccess::keepsLength},
      {"_has_one_shape", &ArrayAccess::hasOneShape},
      {"_clears", &ArrayAccess::clears}};
};

/// Marks a read of a local variable that is assigned next. The read moves the
/// list out of the variable, so that the host can change it without a copy.
inline constexpr StringLiteral kTakesValue = "_takes_value";

/// The endings of error messages that start with "the item 3".
inline constexpr StringLiteral kWrittenTwice =
    " of the TensorArray has been written or cleared already; write each once";
inline constexpr StringLiteral kReadTwice =
    " of the TensorArray was cleared when it was read; set "
    "clear_after_read=False";
inline constexpr StringLiteral kReadUnwritten =
    " of the TensorArray is read, but has no value and no shape; set its "
    "element_shape";

} // namespace statelift::tf
