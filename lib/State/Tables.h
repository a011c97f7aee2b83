#pragma once

#include "Host/Datum.h"
#include "statelift/Specs.h"

#include <functional>
#include <map>

namespace statelift {

class LookupTable;

/// The value of each key is at the same place along the leading dimensions.
struct TableContents {
  Tensor keys, values;
};

struct TableSpec {
  /// Of its contents. The first size of each is open.
  TensorSpec keys, values;
  bool isStatic = false;
};

/// A model's lookup tables, by name. Each is made when an op first asks for it.
class Tables {
public:
  using Fetch = std::function<TableContents()>;

  /// Has the table start with what `fetch` gives.
  void addSaved(const std::string &name, Fetch fetch);

  /// Threads may ask at once. Throws Error if the table's saved contents are
  /// damaged.
  std::shared_ptr<LookupTable>
  get(const std::string &name,
      function_ref<std::shared_ptr<LookupTable>()> create);

  // These are for between calls.

  /// What each table holds, but for those that nothing has filled, and static
  /// ones that an initializer has. Throws Error.
  std::map<std::string, TableContents> contents();
  void replace(const std::string &name, TableContents contents);
  /// Whether the table was replaced, and no op has asked for it since.
  bool isWaiting(const std::string &name) const;
  /// Has every table go back to how it started.
  void reset();
  /// Has each table that `initialize` writes start with what it is given.
  void keepChangesOf(function_ref<void()> initialize);

  /// Of the tables that the model is known to have.
  std::map<std::string, TableSpec> specs;

private:
  struct Entry {
    /// How it starts: with these contents, or as this static table.
    Fetch fetch;
    std::shared_ptr<LookupTable> constant;

    std::shared_ptr<LookupTable> table;
    /// What `replace` gave, until the table is made.
    std::optional<TableContents> waiting;
  };

  std::mutex mutex;
  std::map<std::string, Entry> byName;
};

} // namespace statelift
