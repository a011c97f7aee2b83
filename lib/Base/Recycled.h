#pragma once

#include <memory>

namespace statelift {

/// A T that reuses the allocations of the last one on this thread, so that a
/// steady call allocates nothing. Only one function should use a given T. A
/// nested use starts from an empty T.
template <typename T>
class Recycled {
public:
  Recycled() : object(spare ? std::move(spare) : std::make_unique<T>()) {}
  Recycled(const Recycled &) = delete;
  ~Recycled() {
    object->clear();
    spare = std::move(object);
  }

  T &operator*() const { return *object; }
  T *operator->() const { return object.get(); }

private:
  static std::unique_ptr<T> &spareOfThisThread() {
    thread_local std::unique_ptr<T> kept;
    return kept;
  }

  std::unique_ptr<T> &spare = spareOfThisThread();
  std::unique_ptr<T> object;
};

} // namespace statelift
