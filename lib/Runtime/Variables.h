#pragma once

#include "Support/Specs.h"

#include <functional>
#include <map>

namespace statelift {

/// A model's variable. Its saved value is fetched when first needed, and copied
/// when first written.
class Variable {
public:
  /// `fetch` is empty for a variable that starts uninitialized.
  Variable(std::string key, TensorSpec spec, std::function<Tensor()> fetch)
      : key(std::move(key)), spec(std::move(spec)), fetch(std::move(fetch)) {}

  bool isInitialized() const { return value || fetch; }
  /// Throws Error if it is uninitialized, or its saved value is damaged.
  const Tensor &read() { return value ? value : load(); }
  /// The value, in memory that may be overwritten.
  const Tensor &modify();
  /// Takes over `tensor`, which nothing else may refer to.
  void assign(Tensor tensor);

  /// Changes with the value, and is never zero.
  uint64_t version() const { return changes; }

  const std::string key;
  /// Its name is the variable's own.
  const TensorSpec spec;

private:
  const Tensor &load();

  std::function<Tensor()> fetch;
  Tensor value;
  bool isOwned = false;
  uint64_t changes = 1;
};

class Variables {
public:
  /// Does nothing if there is already a variable with that key.
  Variable &add(const std::string &key, TensorSpec spec,
                std::function<Tensor()> fetch = {});

  /// By its key or, where that is unique, by its own name. Null if none.
  Variable *find(std::string_view keyOrName);
  /// Throws Error where `find` would give null.
  Variable &get(std::string_view keyOrName);

  std::map<std::string, Variable, std::less<>> byKey;
};

} // namespace statelift
