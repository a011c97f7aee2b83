#pragma once

#include "State/ReadWriteLock.h"
#include "State/Schema.h"
#include "State/Table.h"

namespace statelift {

/// The values of a model's variables and tables, for one fork.
///
/// A state holds only what has been written, and reads the rest from the
/// schema. Values are shared and copied on write, so a fork copies pointers.
///
/// The functions that take a cancellation token lock the state, and any thread
/// may call them at any time. The others are for a state that only one thread
/// can reach, such as a snapshot, or for a Call, which holds the lock.
class State {
public:
  /// Makes a state in which every variable and table has its starting value.
  /// The schema must outlive it.
  explicit State(Schema &schema);
  State(const State &) = delete;
  ~State();

  /// Returns a state with the values that this one has now, except that random
  /// ops with no seed will draw other numbers.
  std::unique_ptr<State> fork(CancellationToken &cancellation);
  /// Returns an exact copy, which can be saved while calls go on.
  std::unique_ptr<State> snapshot(CancellationToken &cancellation);
  /// Replaces all of this state's values by those of `other`, in one step.
  void replaceWith(std::unique_ptr<State> other,
                   CancellationToken &cancellation);

  /// Returns those of `variables` that have a value.
  std::vector<const Variable *>
  initializedAmong(ArrayRef<const Variable *> variables,
                   CancellationToken &cancellation);
  /// Returns a copy of the variable's value.
  Tensor get(const Variable &variable, CancellationToken &cancellation);
  /// Sets the variable to `tensor`, which nothing else may refer to.
  void set(const Variable &variable, Tensor tensor,
           CancellationToken &cancellation);

  bool isInitialized(const Variable &variable) const {
    return ownValueOf(variable) || variable.startsInitialized();
  }
  /// The result is valid until the variable is written. Throws Error if it is
  /// uninitialized, or if its saved value is damaged.
  const VariableValue &read(const Variable &variable) {
    const VariableValue *value = peek(variable);
    return value ? *value : *share(variable);
  }
  /// Like `read`, but while the result lives, a write copies the value first.
  std::shared_ptr<const VariableValue> share(const Variable &variable);
  /// Loads the saved values of those variables that have not been read yet, on
  /// several threads if they are large. Throws the error of the first to fail.
  void load(ArrayRef<const Variable *> variables, int threads);
  /// Like `set`, but takes no lock.
  void assign(const Variable &variable, Tensor tensor);

  /// Makes an empty table of the type that an op asks for.
  using TableMaker = function_ref<std::shared_ptr<LookupTable>()>;
  /// Returns the table as this state has it. Calls that only read may do this
  /// at once. Throws Error if the table's saved contents are damaged.
  std::shared_ptr<Table> open(const NamedTable &table, TableMaker make);
  /// Replaces the table by one that will hold `contents` once it is opened.
  void assign(const NamedTable &table, TableContents contents);
  /// Whether contents have been assigned, and no op has opened the table since.
  bool isPending(const NamedTable &table) const;
  /// Returns what each table holds, by name. That leaves out tables that
  /// nothing has filled, and static ones that an initializer has.
  std::map<std::string, TableContents> contentsOfTables();

  /// Makes all that has been written the starting value for every state. This
  /// is how an initializer, which runs on a state of its own, takes effect.
  void publishAsStart();

  Schema &schema;

private:
  friend class Call;
  friend class Journal;

  struct Slot {
    const Variable *variable = nullptr;
    /// Null while the variable has its starting value.
    std::shared_ptr<VariableValue> value;
  };

  /// Contents from a state file. They become a table only when an op opens it,
  /// since only the op knows its type. Forks share them, and that table too.
  struct PendingTable {
    TableContents contents;
    StartingValue<LookupTable> table;
  };

  /// Exactly one of the two pointers is set.
  struct TableSlot {
    std::shared_ptr<Table> opened;
    std::shared_ptr<PendingTable> pending;
  };

  const VariableValue *ownValueOf(const Variable &variable) const {
    return variable.slot < slots.size() ? slots[variable.slot].value.get()
                                        : nullptr;
  }
  /// Returns null if the value is not in memory.
  const VariableValue *peek(const Variable &variable) const {
    const VariableValue *own = ownValueOf(variable);
    return own ? own : variable.start->peek();
  }
  /// Makes room for a value of the state's own. A stream with no seed gets its
  /// value here, since it has no starting value to share.
  Slot &reserve(const Variable &variable);
  std::unique_ptr<State> copy();
  void releaseStartsOfWritten();

  ReadWriteLock lock;
  std::vector<Slot> slots;
  /// Guards `tables`, since calls that share the lock may each open a table.
  mutable std::mutex tablesMutex;
  std::map<const NamedTable *, TableSlot> tables;
};

} // namespace statelift
