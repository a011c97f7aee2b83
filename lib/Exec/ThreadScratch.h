#pragma once

#include "statelift/Visibility.h"

#include <array>
#include <cstdint>
#include <memory>

namespace statelift::exec {

/// The memory that kernels keep from one task of a thread to its next. No
/// kernel may have a thread_local of its own, since an exported library lends
/// the calling thread its handle's memory, so that a new thread allocates none.
class ThreadScratch {
public:
  enum Use : uint8_t {
    Workspaces,
    FloatProducts,
    DoubleProducts,
    ResidentFilter,
    NumUses
  };

  /// Returns the calling thread's object for `use`, which is always a T. It is
  /// default-initialized when it is first asked for.
  template <typename T>
  static T &get(Use use) {
    std::shared_ptr<void> &object = current().kept[use];
    if (!object)
      object = std::make_unique_for_overwrite<T>();
    return *static_cast<T *>(object.get());
  }

  /// Exchanges this memory with the calling thread's, between calls. The
  /// library exports it for the server.
  STATELIFT_API void swapWithThisThread() noexcept;

private:
  static ThreadScratch &current();

  std::array<std::shared_ptr<void>, NumUses> kept;
};

} // namespace statelift::exec
