// The checks that rules and host kernels make of the shapes of an op's inputs.
#pragma once

#include "Text/Llvm.h"

namespace statelift {

/// The numbers of dimensions that an input may have.
struct RankRange {
  constexpr RankRange(size_t exactly) : least(exactly), most(exactly) {}
  constexpr RankRange(size_t least, size_t most) : least(least), most(most) {}

  bool contains(size_t rank) const { return least <= rank && rank <= most; }

  /// Throws the Error for an `input` whose rank is not in the range.
  [[noreturn]] void refuse(llvm::StringRef input,
                           llvm::ArrayRef<int64_t> shape) const {
    fail(input, " has shape ", shape, ", but must have rank ",
         least == most          ? ""
         : shape.size() < least ? "at least "
                                : "at most ",
         shape.size() < least ? least : most);
  }

  size_t least, most;
};

inline constexpr RankRange kScalar{0};
inline constexpr RankRange kVector{1};
inline constexpr RankRange kNoScalar{1, SIZE_MAX};
inline constexpr RankRange kMatrixOrMore{2, SIZE_MAX};
inline constexpr RankRange kScalarOrVector{0, 1};

inline void requireShape(llvm::StringRef what, llvm::ArrayRef<int64_t> shape,
                         llvm::ArrayRef<int64_t> expected) {
  require(shape == expected, what, " has shape ", shape,
          ", but must have shape ", expected);
}

} // namespace statelift
