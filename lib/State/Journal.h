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
  /// Replaces the variable's value by one whose tensor nothing else refers to.
  /// This needs no memory.
  void assign(const Variable &variable, std::shared_ptr<VariableValue> value);

  /// Notes that the call writes `table`, which keeps its own undo log, and
  /// which the journal will then commit or roll back.
  void enlist(Table &table);

private:
  /// After a failure, a variable goes back to the tensor that it had, with the
  /// log undone. Writes to any later tensor need no undoing.
  struct Entry {
    std::mutex mutex;
    bool isWritable = false;
    /// Whether `log` covers the tensor that the variable had at the start.
    bool isLogging = false;
    /// Whether the variable has had a new value, and `original` has the first.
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
  std::mutex tablesMutex;
  std::vector<Table *> tables;
};

} // namespace statelift
