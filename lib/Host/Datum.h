// What flows along an edge of a host graph.
#pragma once

#include "IR/Mlir.h"
#include "statelift/Tensor.h"

#include <mutex>

namespace statelift {

/// What a resource handle refers to: a variable or a table.
struct Object {
  virtual ~Object() = default;

  /// Held during an access. Control edges order accesses, but a graph that was
  /// written by hand may leave some out.
  std::mutex mutex;
};

/// A list or an optional.
struct Variant {
  virtual ~Variant() = default;
};

/// A value that passes along an edge of a host graph. A control edge carries
/// std::monostate. The elements of a tensor are shared, and never changed.
using Datum = std::variant<std::monostate, Tensor, std::shared_ptr<Object>,
                           std::shared_ptr<const Variant>>;
using Data = SmallVector<Datum, 2>;

} // namespace statelift
