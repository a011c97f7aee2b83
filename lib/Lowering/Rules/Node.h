// The argument of a rule: one op, with its lowered inputs.
#pragma once

#include "Dialect/TF/OpView.h"
#include "Dialect/TF/ShapeChecks.h"
#include "Lowering/Builder/Lowered.h"

namespace statelift::lowering {

/// One TensorFlow op, with its inputs lowered.
class Node : public tf::OpView {
public:
  Node(Operation *op, std::vector<Lowered> inputs, Emitter &emit, bool widen)
      : OpView(op), emit(emit), lowered(std::move(inputs)), widen(widen) {}

  int64_t numInputs() const { return std::ssize(lowered); }
  /// Returns int32 for a string result, since compiled code holds strings as
  /// indices.
  DType resultDType(unsigned index = 0) const {
    DType dtype = OpView::resultDType(index);
    return dtype == DType::String ? DType::Int32 : dtype;
  }

  /// Returns the index of the branch that holds the op, in the innermost If or
  /// Case around it.
  std::optional<unsigned> enclosingBranch() const;

  /// Returns an input that must be a tensor. Negative indices count from the
  /// end.
  Expr operator[](int64_t index) const;
  /// Returns the inputs from `begin` on, without the last `dropped`.
  Exprs inputs(int64_t begin = 0, int64_t dropped = 0) const;
  const Lowered &input(int64_t index) const;
  /// Returns an input that must have one of these ranks.
  Expr tensor(int64_t index, RankRange ranks) const;
  /// Returns an input that must have one element, as a scalar.
  Expr scalar(int64_t index) const;
  /// Returns the elements of an input that must be known when compiling.
  Sizes sizes(int64_t index) const;
  Sizes sizes(int64_t index, RankRange ranks) const;
  Size size(int64_t index) const;
  /// These return the same as plain numbers, and so pin those that are open.
  Shape integers(int64_t index) const;
  Shape integers(int64_t index, RankRange ranks) const;
  int64_t integer(int64_t index) const;
  /// Throws Error unless the inputs from `first` on have these ranks.
  void requireRanks(std::initializer_list<RankRange> ranks,
                    int64_t first = 0) const;

  Operation *operation() const { return op; }
  OpId id() const { return idOf(op); }

  /// Returns a Node for the same op with other inputs.
  Node with(std::vector<Lowered> inputs) const {
    return {op, std::move(inputs), emit, widen};
  }

  Emitter &emit;

private:
  std::vector<Lowered> lowered;
  bool widen;
};

} // namespace statelift::lowering
