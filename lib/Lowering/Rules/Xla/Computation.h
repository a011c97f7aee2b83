// The function of scalars that a reduction, a scatter or a sort applies.
#pragma once

#include "Lowering/Builder/Builder.h"

namespace statelift::lowering::xla {

/// It is lowered once, apart from the program, so that its form can be
/// recognized, and so that it can be applied to whole tensors.
class Computation {
public:
  /// Throws Error unless `body` does only arithmetic on its arguments, which
  /// are scalars with the dtypes of `models`.
  Computation(const Exprs &models, function_ref<Exprs(const Exprs &)> body);

  /// Applies it to each element of tensors that broadcast together.
  Exprs operator()(const Exprs &tensors) const;
  /// Returns the `wanted` values of its body, for these arguments.
  Exprs evaluate(ValueRange wanted, const Exprs &tensors) const;

  /// Throws Error unless it gives one value with the dtype of each of `models`.
  void requireResults(const Exprs &models) const;
  /// Throws Error unless it gives one bool.
  void requirePredicate() const;

  /// Returns its one op, if it only applies that to its two arguments.
  std::optional<hlo::Function> operation() const;
  /// Whether it returns the second of its two arguments.
  bool replaces() const;

  Exprs arguments, results;
  /// The ops that its results need, each after those that give its operands.
  SmallVector<Operation *> steps;

private:
  OwningOpRef<Operation *> holder;
};

/// Returns the arguments of a reducer: all of `values`, and then all again.
Exprs twice(const Exprs &values);
/// Returns the arguments of a comparator: each of `values` twice in a row.
Exprs paired(const Exprs &values);

} // namespace statelift::lowering::xla
