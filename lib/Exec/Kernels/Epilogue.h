// What is done to the sums of a product or a convolution while they are at
// hand: some steps in their registers, and then an activation in the cache.
#pragma once

#include "Exec/Kernels/LibraryKernel.h"

#include <array>
#include <optional>

namespace statelift::exec {

/// The most steps that an epilogue may have.
inline constexpr size_t kMaxSteps = 8;

struct EpilogueStep {
  enum class Kind : uint8_t {
    /// These add, or multiply by, an operand with one element for each channel.
    Shift,
    Scale,
    /// Adds an operand that is laid out as the result is.
    Add,
    /// These compare with `bound`, and pass NaN on.
    AtLeast,
    AtMost,
  };

  bool hasOperand() const { return kind < Kind::AtLeast; }

  Kind kind;
  double bound = 0;
};

struct Epilogue {
  std::vector<EpilogueStep> steps;
  /// The result's channels repeat with this period. A kernel's columns must lie
  /// within one period.
  int64_t channels = 1;
  /// The index of a routine that maps a range of elements in place.
  std::optional<size_t> activation;
};

/// An epilogue, with the addresses of a part of the result and of the operands
/// for that part.
template <typename T>
struct Destination {
  /// Takes the operands of `epilogue`, and then the result, from `addresses`.
  static Destination take(const Epilogue &epilogue, const KernelCall &call,
                          void *const *addresses) {
    Destination whole{.steps = epilogue.steps};
    if (epilogue.activation)
      whole.activation = call.routines[*epilogue.activation].entry;
    for (size_t i = 0; i < whole.steps.size(); ++i)
      if (whole.steps[i].hasOperand())
        whole.operands[i] = static_cast<const T *>(*addresses++);
    whole.out = static_cast<T *>(*addresses);
    return whole;
  }

  /// Returns the part that starts `offset` elements and `channel` channels on.
  Destination from(int64_t offset, int64_t channel) const {
    Destination part = *this;
    part.out += offset;
    for (size_t i = 0; i < steps.size(); ++i)
      if (steps[i].hasOperand())
        part.operands[i] +=
            steps[i].kind == EpilogueStep::Kind::Add ? offset : channel;
    return part;
  }

  /// Applies any activation to `count` elements at `offset`.
  void activate(int64_t offset, int64_t count) const {
    std::array<void *, 2> buffers{out + offset, out + offset};
    if (activation)
      activation(buffers.data(), nullptr, 0, count);
  }

  /// Does so to the first `columns` elements at each of the offsets `rows`.
  void activate(std::span<const int64_t> rows, int64_t columns) const {
    for (size_t row = 0; activation && row < rows.size();) {
      int64_t first = rows[row];
      int64_t end = first;
      for (; row < rows.size() && rows[row] == end; ++row)
        end += columns;
      activate(first, end - first);
    }
  }

  T *out;
  std::span<const EpilogueStep> steps;
  std::array<const T *, kMaxSteps> operands;
  EntryPoint activation = nullptr;
};

} // namespace statelift::exec
