#pragma once

#include <utility>

namespace statelift {

/// The T that this thread last had, with whatever it had allocated, so that a
/// steady call needs no more. T should be a type that one function alone uses.
/// A nested use gets a new one.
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
