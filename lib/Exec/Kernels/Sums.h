#pragma once

#include "Exec/Kernels/Epilogue.h"
#include "Exec/Kernels/Vectors.h"

namespace statelift::exec {

/// A tile of a result, whose lanes run along the columns. Every loop over it is
/// unrolled, so that it never leaves its registers. If `IsRagged`, the columns
/// end within its only vector.
template <typename T, int Lanes, int Rows, int Vectors, bool IsRagged>
class Sums : public LaneAccess<T, Lanes, IsRagged> {
public:
  using Value = Vector<T, Lanes>;
  using LaneAccess<T, Lanes, IsRagged>::LaneAccess;

  /// Calls `visit` with each vector, its row, and its first column.
  template <typename Visit>
  [[gnu::always_inline]] void forEach(Visit visit) {
#pragma unroll
    for (int row = 0; row < Rows; ++row)
#pragma unroll
      for (int v = 0; v < Vectors; ++v) [[clang::always_inline]]
        visit(values[row][v], row, v * Lanes);
  }

  /// Adds the tile whose rows start at the offsets `rows` of `addend`.
  [[gnu::always_inline]] void add(const T *addend, const int64_t *rows) {
    forEach([&](Value &sum, int row, int lane) {
      sum += this->load(addend + rows[row] + lane);
    });
  }

  /// Runs the epilogue, and stores the tile with its rows at the offsets `rows`
  /// from `column`.
  [[gnu::always_inline]] void finish(const Destination<T> &to, int64_t column,
                                     const int64_t *rows) {
    for (size_t i = 0; i < to.steps.size(); ++i) {
      if (to.steps[i].kind == EpilogueStep::Kind::Scale &&
          i + 1 < to.steps.size() &&
          to.steps[i + 1].kind == EpilogueStep::Kind::Shift) {
        multiplyAdd(to.operands[i] + column, to.operands[i + 1] + column);
        ++i;
      } else {
        apply(to.steps[i], to.operands[i], column, rows);
      }
    }
    T *out = to.out + column;
    forEach([&](Value &sum, int row, int lane) {
      this->store(out + rows[row] + lane, sum);
    });
  }

  Value values[Rows][Vectors] = {};

private:
  /// A batch norm takes one instruction for each vector.
  [[gnu::always_inline]] void multiplyAdd(const T *scale, const T *shift) {
    forEach([&](Value &sum, int, int lane) {
      sum = sum * this->load(scale + lane) + this->load(shift + lane);
    });
  }

  [[gnu::always_inline]] void apply(EpilogueStep step, const T *operand,
                                    int64_t column, const int64_t *rows) {
    Value bound = static_cast<T>(step.bound);
    switch (step.kind) {
    case EpilogueStep::Kind::Shift:
      return forEach([&](Value &sum, int, int lane) {
        sum += this->load(operand + column + lane);
      });
    case EpilogueStep::Kind::Scale:
      return forEach([&](Value &sum, int, int lane) {
        sum *= this->load(operand + column + lane);
      });
    case EpilogueStep::Kind::Add:
      return add(operand + column, rows);
    case EpilogueStep::Kind::AtLeast:
      return forEach(
          [&](Value &sum, int, int) { sum = sum < bound ? bound : sum; });
    case EpilogueStep::Kind::AtMost:
      return forEach(
          [&](Value &sum, int, int) { sum = sum > bound ? bound : sum; });
    }
  }
};

} // namespace statelift::exec
