#pragma once

#include "Exec/DerivedValues.h"
#include "Exec/UndoLog.h"
#include "Host/Datum.h"
#include "statelift/Specs.h"

#include <functional>
#include <map>

namespace statelift {

/// A model's variable. Its saved value is fetched when first needed.
class Variable : public Object {
public:
  /// `fetch` gives a tensor that nothing else refers to. It is empty for a
  /// variable that starts uninitialized.
  Variable(std::string key, TensorSpec spec, std::function<Tensor()> fetch)
      : key(std::move(key)), spec(std::move(spec)), declared(this->spec),
        fetch(std::move(fetch)) {}

  bool isInitialized() const { return value || start || fetch; }
  /// Throws Error if it is uninitialized, or its saved value is damaged.
  const Tensor &read() { return value ? value : load(); }
  /// The value, in memory that may be overwritten.
  const Tensor &modify();
  /// The value, which no later write will change.
  const Tensor &share();
  /// Takes over `tensor`, which nothing else may refer to.
  void assign(Tensor tensor);

  /// `given` as it would be held, which may be `given` itself. Throws Error if
  /// it does not fit.
  Tensor accept(const Tensor &given) const;

  /// The value as it is held: null if it has none, or has not been fetched.
  const Tensor &current() const { return value; }
  /// Goes back to what `current` gave.
  void restore(Tensor tensor);
  /// What it starts with, or null if it starts uninitialized.
  Tensor startingValue() const { return start || !fetch ? start : fetch(); }
  /// Goes back to how it started.
  void reset();
  /// Has it start with the value that it now has.
  void keepAsStart();

  uint64_t version() { return derived.version(); }
  exec::DerivedValues derived;

  const std::string key;
  /// That and its aliases, by all of which users and their files know it.
  std::vector<std::string> keys{key};
  /// Its name is the variable's own.
  const TensorSpec spec;
  /// What it may hold, which can be more than the shape that was saved. Absent
  /// if the model does not even give its dtype.
  std::optional<TensorSpec> declared;
  /// Whether each fetch gives another value.
  bool startsAtRandom = false;
  /// What the running call has overwritten of its value.
  exec::UndoLog undoLog;

private:
  const Tensor &load();

  std::function<Tensor()> fetch;
  /// If set, it takes the place of what `fetch` gives.
  Tensor start;
  Tensor value;
  bool isOwned = false;
  bool isAsFetched = false;
};

/// Has each of them read, on several threads if there is much to fetch. Throws
/// what the first to fail does.
void readAll(ArrayRef<Variable *> variables, int threads);

class Variables {
public:
  /// Does nothing if there is already a variable with that key.
  Variable &add(const std::string &key, TensorSpec spec,
                std::function<Tensor()> fetch = {});
  /// Gives a variable that several nodes declare the key of another of them.
  void addAlias(const std::string &alias, Variable &variable);

  /// By a key or, where that is unique, by its own name. Null if none.
  Variable *find(std::string_view keyOrName);
  /// Throws Error where `find` would give null.
  Variable &get(std::string_view keyOrName);

  /// Has each variable that `initialize` writes start with what it is given.
  void keepChangesOf(function_ref<void()> initialize);

  std::map<std::string, Variable, std::less<>> byKey;

private:
  StringMap<Variable *> byAlias;
};

} // namespace statelift
