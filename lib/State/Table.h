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

  /// Returns what `use` does, given the entries.
  template <typename Use>
  auto read(const Use &use) const {
    std::shared_lock lock(mutex);
    return use(std::as_const(*entries));
  }

  // A call that fails undoes these. Each throws Error.
  void insert(const TableContents &contents, Call &call);
  void remove(const Tensor &keys, Call &call);
  /// Replaces all that the table holds, or fills a static one.
  void import(const TableContents &contents, Call &call);

  /// A later write leaves the result as it is.
  std::shared_ptr<LookupTable> share() const;
  /// Returns a table for another state, with the same entries.
  std::shared_ptr<Table> fork() const {
    return std::make_shared<Table>(share(), declaration);
  }
  bool wasWritten() const { return isWritten; }

  const LookupTable::Layout layout;

private:
  /// Gives `keys` the `values`, or removes them if that is null.
  void change(const Tensor &keys, const Tensor *values, Call &call);
  void replace(std::shared_ptr<LookupTable> fresh, Call &call);
  void beforeWriting(Call &call);
  void recordUndo(Call &call, std::function<void()> undo) const;

  mutable std::shared_mutex mutex;
  std::shared_ptr<LookupTable> entries;
  const NamedTable *declaration;
  bool isWritten = false;
};

} // namespace statelift
