// The streams that random ops draw from: Philox 4x32-10 (Salmon et al.,
// "Parallel random numbers: as easy as 1, 2, 3").
#pragma once

#include "Lowering/Rules/RuleTable.h"

namespace statelift::lowering {

/// The number of Philox blocks by which TensorFlow advances the counter for
/// each number that an op returns.
inline constexpr int64_t kBlocksPerOutput = 256;

inline int64_t numbersPerBlock(DType dtype) {
  return sizeOf(dtype) == 8 ? 2 : 4;
}

Expr fromWords(const Expr &low, const Expr &high);

/// A key, and a counter of 128 bits. Each part is uint64.
struct Stream {
  /// Reads a stateful op's stream from its variable, which holds 32-bit words,
  /// the low one first.
  static Stream fromHeld(const Expr &words);
  /// A seed of two integers is scrambled into a key and the counter's top half.
  static Stream fromSeed(const Expr &seed);
  /// Reads inputs 1 to 3, which are a key, a counter and an algorithm.
  static Stream fromKeyAndCounter(Node &n);

  Stream skipped(const Expr &blocks) const;
  Expr held() const;

  /// Returns the four 32-bit words that Philox generates for the counter.
  Exprs block() const;
  /// Returns the blocks from the counter on that hold `count` numbers of
  /// `dtype`.
  Exprs blocksFor(Size count, DType dtype) const;

  Expr low, high, key;
};

/// A stateful op receives its stream's state as input 0. Returns that stream,
/// and its state after `count` outputs.
std::pair<Stream, Expr> reserve(Node &n, Size count);
/// Does the same for an op whose first inputs are a tf.random.Generator's state
/// and its algorithm. `count` is uint64.
std::pair<Stream, Expr> reserveInGenerator(Node &n, const Expr &count);

/// Returns the numbers in [0, 1) whose mantissas are the low bits of a block's
/// words.
Exprs toUniform(Exprs block, DType dtype);
/// Applies the Box-Muller transform to a block's pairs of uniform numbers.
Exprs toNormal(const Exprs &block, DType dtype);

// Samplers.cpp.

/// Whether some call may set one of the `flags`.
bool mayBeSet(const Expr &flags);
/// Returns how many samples each of the `parameters` gets in `shape`, which
/// must end with their shape.
Size samplesOfEach(const Sizes &shape, const Sizes &parameters);
/// Returns the narrowest dtype that indexes `count` elements with room to
/// spare.
DType indexDTypeFor(Size count);
void addSamplerRules(RuleTable &ops);

// TruncatedNormals.cpp.

void addTruncatedNormalRules(RuleTable &ops);

} // namespace statelift::lowering
