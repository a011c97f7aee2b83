// Rules for ops that do another op's work as one of their steps.
#pragma once

#include "Lowering/Rules/Node.h"

namespace statelift::lowering {

/// Applies the rule of the op called `name` as a part of the rule for `n`.
class Delegate {
public:
  Delegate(Node &n, StringRef name) : n(n), name(name) {}

  /// Sets an attribute. Those that are not set have their defaults.
  Delegate &with(StringRef key, Attribute value);
  /// Sets attributes to those of `n`.
  Delegate &passing(ArrayRef<StringRef> keys);

  /// The op's first result is declared to have the dtype of its first input.
  Exprs results(const Exprs &inputs) const;
  Expr operator()(const Exprs &inputs) const { return results(inputs).front(); }

private:
  Node &n;
  StringRef name;
  SmallVector<NamedAttribute> attributes;
};

/// Applies the rule of the op called `name` for an op that is not TensorFlow's.
/// `results` are the dtypes that it would be declared with.
Exprs lowerAs(StringRef name, const Exprs &inputs, ArrayRef<DType> results,
              ArrayRef<NamedAttribute> attributes = {});

} // namespace statelift::lowering
