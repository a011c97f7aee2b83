// The named lookup tables that a model has. Their entries are in a State.
#pragma once

#include "State/LookupTable.h"
#include "State/StartingValue.h"
#include "statelift/Specs.h"

#include <map>

namespace statelift {

struct TableSpec {
  /// The types of its contents. The first size of each is open.
  TensorSpec keys, values;
  bool isStatic = false;
};

/// The declaration of a table, which all forks share. Only an op knows enough
/// to make a table, so even the starting one is made when an op first asks.
struct NamedTable {
  std::string name;
  /// Reads the saved contents. It is empty for a table that is not saved.
  std::function<TableContents()> fetch;
  mutable StartingValue<LookupTable> start;
};

/// The declarations by name. Threads may use it at once.
class Tables {
public:
  /// This is for loading, before any other thread can see the table.
  void addSaved(const std::string &name, std::function<TableContents()> fetch);
  /// Notes what a table may hold, unless that is known already.
  void addSpec(const std::string &name, TableSpec spec);

  /// Declares the table if it is new.
  const NamedTable &get(const std::string &name);
  std::vector<const NamedTable *> list() const;
  std::map<std::string, TableSpec> specs() const;

private:
  mutable std::mutex mutex;
  std::map<std::string, NamedTable> byName;
  std::map<std::string, TableSpec> specByName;
};

} // namespace statelift
