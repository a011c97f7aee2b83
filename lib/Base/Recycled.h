#pragma once

#include <utility>

namespace statelift {

/// A T that reuses the allocations of the last one on this thread, so that a
/// steady call allocates nothing. Only one function should use a given T. A
/// nested use starts from an empty T.
template <typename T>
class Recycled : public T {
public:
  Recycled() : T(std::exchange(spare(), {})) {}
  Recycled(const Recycled &) = delete;
  ~Recycled() {
    T::clear();
    spare() = std::move(static_cast<T &>(*this));
  }

private:
  static T &spare() {
    thread_local T kept;
    return kept;
  }
};

} // namespace statelift
