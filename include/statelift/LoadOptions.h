#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace statelift {

/// What the factors of a float32 model's large products and convolutions may be
/// rounded to. Sums, and all other ops, stay in float32.
enum class Precision : uint8_t { Float32, BFloat16 };

struct LoadOptions {
  /// Picks one of a SavedModel's graphs. If empty, the one that is tagged only
  /// `serve`, or else the first.
  std::vector<std::string> tags;
  /// If there are fetches, they and the feeds make the only signature. Each
  /// maps a name to a tensor of the graph, such as `dense/BiasAdd:0`.
  std::map<std::string, std::string> feeds, fetches;
  /// The most threads that a call may use, to run and to compile. Zero stands
  /// for the cores that the process may use, within its container's quota.
  int threads = 0;
  /// BFloat16 is faster and less exact on a processor with AVX512-BF16, and
  /// changes nothing on others.
  Precision precision = Precision::Float32;
  /// Whether calls record what Model::profile and Model::writeTrace show.
  bool profile = false;
  bool trace = false;
  /// A call that has run or waited for a while asks this, on the thread that
  /// made it, ten times a second. On true it stops and throws Error, as
  /// after a failed check.
  std::function<bool()> shouldStop;
};

} // namespace statelift
