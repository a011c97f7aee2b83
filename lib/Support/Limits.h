// Bounds on what a model may ask of us. docs/limits.md states them.
#pragma once

#include <cstdint>

namespace statelift {

inline constexpr int64_t kMaxRank = 32;
inline constexpr int64_t kMaxElements = int64_t{1} << 36;
/// For constants in a graph, which are held in the IR.
inline constexpr int64_t kMaxConstantBytes = int64_t{1} << 31;
/// Calls, branches and loops within one another.
inline constexpr int kMaxNesting = 256;
/// The ops that inlining may add to one function.
inline constexpr int64_t kMaxInlinedOps = 2'000'000;

} // namespace statelift
