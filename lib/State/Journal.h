#pragma once

#include "Exec/UndoLog.h"
#include "State/State.h"

namespace statelift {

/// Makes the writes of one call, and keeps what is needed to take them back.
/// The call's threads may use it at once. A journal is reused by later calls,
/// on any fork, so that a steady call allocates nothing for it.
class Journal {
public:
  /// Starts a call that holds the state's lock for writing, and that may write
  /// `variables` and any table.
  void begin(State &target, ArrayRef<const Variable *> variables);
  /// One of these ends the call. Neither needs memory.
  void commit() noexcept;
  void rollBack() noexcept;

  /// Returns the mutex that the call's threads hold to use the variable, or
  /// null if the call never writes it. Control edges order the accesses, but a
  /// graph that was written by hand may leave some out.
  std::mutex *mutexOf(const Variable &variable) const;

  struct Overwrite {
    const Tensor &tensor;
    /// Where the writer must save each part before it overwrites that.
    exec::UndoLog &log;
  };
  /// Returns the variable's value in memory that nothing else refers to.
  Overwrite overwrite(const Variable &variable);
  /// Nothing else may refer to the value's tensor. This needs no memory.
  void assign(const Variable &variable, std::shared_ptr<VariableValue> value);

  /// Notes a change to a table. `undo` takes it back once all later changes
  /// are, and may not allocate.
  void record(std::function<void()> undo);

private:
  /// After a failure, a variable goes back to the tensor that it had, with the
  /// log undone. Writes to any later tensor need no undoing.
  struct Entry {
    std::mutex mutex;
    bool isWritable = false;
    bool isLogging = false;
    bool isReplaced = false;
    exec::UndoLog log;
    std::shared_ptr<VariableValue> original;
  };

  Entry &entryOf(const Variable &variable) const;
  std::shared_ptr<VariableValue> &valueOf(const Variable &variable) const {
    return state->slots[variable.slot].value;
  }
  void end() noexcept;

  State *state = nullptr;
  ArrayRef<const Variable *> writable;
  /// Indexed by slot.
  std::vector<std::unique_ptr<Entry>> entries;
  std::mutex undosMutex;
  std::vector<std::function<void()>> undos;
};

} // namespace statelift
