#pragma once

#include "State/Tables.h"

#include <shared_mutex>

namespace statelift {

class Call;

/// What a table's handle refers to: one state's entries, which it shares with
/// other states until it writes them. The threads of a call may use it at once,
/// and so may calls that only read.
class Table {
public:
  /// `declaration` is null for an anonymous table, which ends with its call.
  Table(std::shared_ptr<LookupTable> entries, const NamedTable *declaration)
      : layout(entries->layout), entries(std::move(entries)),
        declaration(declaration) {}

  /// Calls `use` with the entries locked for reading, and returns its result.
  template <typename Use>
  auto read(const Use &use) const {
    std::shared_lock lock(mutex);
    return use(std::as_const(*entries));
  }

  // These three enlist the table in the call's journal. Each throws Error.
  void insert(const TableContents &contents, Call &call);
  void remove(const Tensor &keys, Call &call);
  /// Replaces all that the table holds, or fills a static one.
  void import(const TableContents &contents, Call &call);

  /// The journal calls one of these when the call ends. Neither needs memory.
  void commit() noexcept { undo.reset(); }
  void rollBack() noexcept;

  /// Returns the entries. While the result lives, a write copies them first.
  std::shared_ptr<LookupTable> share() const;
  /// Returns a table for another state, with the same entries.
  std::shared_ptr<Table> fork() const {
    return std::make_shared<Table>(share(), declaration);
  }
  bool wasWritten() const { return isWritten; }

  const LookupTable::Layout layout;

private:
  /// What takes back the writes of the running call.
  struct Undo {
    /// The changes to the entries that the table had when the call began.
    LookupTable::Changes log;
    /// Those entries, once others have replaced them. Later changes are then
    /// not logged.
    std::shared_ptr<LookupTable> original;
  };

  /// Gives `keys` the `values`, or removes them if that is null.
  void change(const Tensor &keys, const Tensor *values, Call &call);
  void replace(std::shared_ptr<LookupTable> fresh);
  void beforeWriting(Call &call);
  bool isLogging() const { return undo && !undo->original; }

  mutable std::shared_mutex mutex;
  std::shared_ptr<LookupTable> entries;
  const NamedTable *declaration;
  bool isWritten = false;
  /// Empty unless the table is named, and the running call has written it.
  std::optional<Undo> undo;
};

} // namespace statelift
