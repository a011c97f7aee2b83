// Bounds on what a model may ask of us. docs/limits.md states them.
#pragma once

#include <cstdint>

namespace statelift {

inline constexpr int64_t kMaxRank = 32;
inline constexpr int64_t kMaxElements = int64_t{1} << 36;
/// For a constant in a graph, and for all those that the file abbreviates.
inline constexpr int64_t kMaxConstantBytes = int64_t{1} << 31;
/// Calls, branches and loops within one another.
inline constexpr int kMaxNesting = 256;
/// The ops that inlining may add to one function.
inline constexpr int64_t kMaxInlinedOps = 2'000'000;
/// The StableHLO ops that one function may be lowered to.
inline constexpr int64_t kMaxLoweredOps = 4'000'000;
/// Brackets within one another in a .mlir file. A region takes two.
inline constexpr int kMaxTextNesting = 4 * kMaxNesting;
/// What a .mlir file's aliases may add to it, if they were written out.
inline constexpr int64_t kMaxAliasedBytes = int64_t{1} << 30;

} // namespace statelift
