#pragma once

#include "Exec/Kernels/NestProduct.h"

namespace statelift::exec {

/// Runs a product with a weight by the method of FastProductTiles.h. It reads
/// the same packed weight as the plain product does, and facts about that.
class FastProduct {
public:
  using Plain = NestProduct<float>;

  /// The cached forms of the weight. The result is the same to the bit if
  /// either is null.
  struct Cached {
    const std::byte *packed, *facts;
  };

  /// Whether the method is faster for a product in float32.
  static bool suits(const Matrices &matrices);
  /// Whether it may be on some processor, for a nest of at most these sizes.
  static bool maySuit(const Nest &nest);

  explicit FastProduct(const Plain &plain) : plain(plain) {}

  /// These are as the plain product's. `magnitude` is what the function of that
  /// name returns.
  void run(const Plain::Arrays &arrays, Cached cached, float magnitude,
           int threads) const;
  void runPart(const Plain::Arrays &arrays, Cached cached, float magnitude,
               Range rows, Range columns) const;

  /// Returns the usual magnitude of the weights.
  float magnitude(const void *rhs, Cached cached) const;
  int64_t factsBytes() const;
  void examineAll(const void *rhs, const std::byte *packed, std::byte *facts,
                  int threads) const;

private:
  class Task;

  int64_t factsIndex(Range terms, int64_t column) const;

  const Plain &plain;
};

} // namespace statelift::exec
