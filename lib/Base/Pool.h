#pragma once

#include <atomic>
#include <memory>
#include <mutex>

namespace statelift {

/// Objects that calls borrow for the memory that they hold. There are only as
/// many as have been in use at once. Threads may use the pool at once, and one
/// that has it to itself takes no lock.
template <typename T>
class Pool {
  struct Item {
    T object;
    std::unique_ptr<Item> next;
  };

public:
  /// Gives its object back when it ends, which needs no memory.
  class Lease {
  public:
    /// Makes a new object from `arguments` if none is idle.
    template <typename... Arguments>
    explicit Lease(Pool &pool, Arguments &&...arguments)
        : pool(pool), item(pool.take()) {
      if (!item)
        item.reset(new Item{T(std::forward<Arguments>(arguments)...)});
    }
    Lease(const Lease &) = delete;
    ~Lease() { pool.giveBack(std::move(item)); }

    T &operator*() const { return item->object; }
    T *operator->() const { return &item->object; }

  private:
    Pool &pool;
    std::unique_ptr<Item> item;
  };

  Pool() = default;
  Pool(const Pool &) = delete;
  ~Pool() { delete latest.load(); }

private:
  std::unique_ptr<Item> take() {
    if (Item *item = latest.exchange(nullptr))
      return std::unique_ptr<Item>(item);
    std::scoped_lock lock(mutex);
    std::unique_ptr<Item> item = std::move(others);
    if (item)
      others = std::move(item->next);
    return item;
  }

  void giveBack(std::unique_ptr<Item> item) noexcept {
    item.reset(latest.exchange(item.release()));
    if (!item)
      return;
    std::scoped_lock lock(mutex);
    item->next = std::move(others);
    others = std::move(item);
  }

  std::atomic<Item *> latest = nullptr;
  std::mutex mutex;
  std::unique_ptr<Item> others;
};

} // namespace statelift
