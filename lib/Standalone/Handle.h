#pragma once

#include "Exec/Arenas.h"
#include "Exec/UndoLog.h"
#include "Standalone/Program.h"

namespace statelift::standalone {

/// A state, with all the memory that its calls need. One thread at a time may
/// use it. Each function returns whether it has succeeded. If it has not, the
/// state is as it was, and `error` says why.
class Handle {
public:
  /// Throws for lack of memory.
  explicit Handle(std::shared_ptr<Program> program);
  ~Handle();

  bool call(size_t signature, void *const *arrays, const int64_t *sizes);
  /// Writes each open size of the signature's outputs to its own place.
  bool outputSizes(size_t signature, void *const *places, const int64_t *sizes);
  bool set(const char *key, const void *data, size_t bytes);
  bool get(const char *key, void *data, size_t bytes);
  bool setThreads(int count);

  const char *error() const { return failure; }

private:
  struct Value;
  struct Entry;

  /// Runs `work`, and turns what it throws into the error.
  bool attempt(FunctionRef<bool()> work) noexcept;
  template <typename... Parts>
  bool refuse(const Parts &...parts);

  bool bindSizes(Entry &entry, const int64_t *sizes);
  bool bindArrays(Entry &entry, void *const *arrays);
  void bindVariables(Entry &entry);
  bool run(Entry &entry, const int64_t *sizes);
  Value *variableFor(const char *key, const void *data, size_t bytes);

  std::shared_ptr<Program> program;
  /// All that follows may have memory in it.
  Heap heap;
  exec::ThreadScratch scratch;
  exec::Arena arena;
  std::vector<Value> values;
  std::vector<std::unique_ptr<Entry>> entries;
  int threads = 1;
  std::string message;
  const char *failure = "";
};

} // namespace statelift::standalone
