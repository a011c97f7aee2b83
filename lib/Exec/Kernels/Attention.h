#pragma once

#include "Exec/Kernels/LibraryKernel.h"

namespace statelift::exec {

/// softmax(queries · keys) · values in float32, whose scores never go through
/// memory. Its operands are those three, and those of its steps.
struct Attention {
  /// Every array is indexed by these axes, and then by those of the batch.
  enum Axis : uint8_t { Query, Key, Depth, Width, FirstOfBatch };
  /// The order of the layouts. Those of the steps' operands follow.
  enum Array : uint8_t { Queries, Keys, Values, Result, FirstOfSteps };

  struct Layout {
    int64_t start;
    /// The stride along each axis, which is zero if the array lacks it. A
    /// step's operand has a stride of zero or one between queries.
    std::vector<int64_t> strides;
  };

  /// What is done to each score before the softmax, or to each weight after it.
  struct Step {
    enum class Kind : uint8_t {
      /// Multiplies by `number`.
      Scale,
      /// These add, or multiply by, an operand.
      Add,
      Multiply,
      /// Puts `number` where its operand is zero, and not one.
      Mask
    };

    bool hasOperand() const { return kind != Kind::Scale; }
    bool hasNumber() const { return kind == Kind::Scale || kind == Kind::Mask; }

    Kind kind;
    float number = 0;
  };

  std::vector<int64_t> sizes;
  std::vector<Layout> layouts;
  std::vector<Step> steps;
  /// One more step may follow the softmax. It runs before the division, so it
  /// must be a Multiply, or a Mask that puts zeros.
  size_t numBeforeSoftmax;
};

std::unique_ptr<LibraryKernel> makeKernel(const Attention &attention);

} // namespace statelift::exec
