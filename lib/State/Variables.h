// The variables that a model has. Their values are in a State.
#pragma once

#include "Exec/DerivedValues.h"
#include "State/StartingValue.h"
#include "statelift/Specs.h"

#include <functional>
#include <map>

namespace statelift {

/// One value of a variable. States share it until one of them writes.
struct VariableValue {
  explicit VariableValue(Tensor tensor) : tensor(std::move(tensor)) {}

  Tensor tensor;
  mutable exec::DerivedValues derived;
};

/// The declaration of a variable, which all forks share.
struct Variable {
  /// Returns `given` as the variable would hold it, which may be `given`
  /// itself. Throws Error if it does not fit.
  Tensor accept(const Tensor &given) const;

  /// Whether the variable has a value in a state that has not written it.
  bool startsInitialized() const { return fetch || start->peek(); }
  /// Returns that value. Throws Error if there is none, or if the saved one is
  /// damaged.
  std::shared_ptr<VariableValue> startingValue() const;
  [[noreturn]] void failAsUninitialized() const;

  std::string key;
  /// The saved dtype and shape, and the name that TensorFlow gave the variable.
  TensorSpec spec;
  /// Returns a new tensor with the saved value. It is empty for a variable that
  /// starts uninitialized.
  std::function<Tensor()> fetch;
  /// What it may hold, which can be more than the shape that was saved. Absent
  /// if the model does not even give its dtype.
  std::optional<TensorSpec> declared = spec;
  /// Whether it is the stream of a random op with no seed. Each fetch then
  /// gives another value, so each state fetches its own.
  bool startsAtRandom = false;

  /// The key, and then its aliases. The API and state files list all of them.
  std::vector<std::string> keys{key};
  /// Where each state keeps the variable's value.
  size_t slot = 0;
  std::unique_ptr<StartingValue<VariableValue>> start =
      std::make_unique<StartingValue<VariableValue>>();
};

/// The declarations by key. Importing a signature may add some, and none is
/// ever removed. Threads may use it at once.
class Variables {
public:
  /// Assigns the slot. If the key is taken, this returns the earlier variable.
  const Variable &add(Variable variable);
  /// Makes `alias` another key of a variable that several graph nodes declare.
  /// This is for loading, before any other thread can see the variable.
  void addAlias(const std::string &alias, const std::string &key);

  /// Returns null unless `key` is a variable's own key.
  const Variable *findByKey(std::string_view key) const;
  /// Looks for a key, an alias or, where that is unique, a variable's own name.
  /// Returns null if there is none.
  const Variable *find(std::string_view keyOrName) const;
  /// Throws Error where `find` would return null.
  const Variable &get(std::string_view keyOrName) const;
  /// Returns those whose keys start with `prefix`, sorted by key.
  std::vector<const Variable *> list(std::string_view prefix = "") const;

private:
  mutable std::mutex mutex;
  std::map<std::string, Variable, std::less<>> byKey;
  StringMap<const Variable *> byAlias;
};

} // namespace statelift
