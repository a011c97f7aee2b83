#pragma once

#include "Runtime/Datum.h"

#include <functional>
#include <map>

namespace statelift {

class LookupTable;

/// The value of each key is at the same place along the leading dimensions.
struct TableContents {
  Tensor keys, values;
};

/// A model's lookup tables, by name. Each is made when an op first asks for it.
/// Threads may ask at once.
class Tables {
public:
  using Fetch = std::function<TableContents()>;

  /// Has the table start with what `fetch` gives.
  void addSaved(const std::string &name, Fetch fetch);

  /// Throws Error if the table's saved contents are damaged.
  std::shared_ptr<LookupTable>
  get(const std::string &name,
      function_ref<std::shared_ptr<LookupTable>()> create);

private:
  struct Entry {
    Fetch fetch;
    std::shared_ptr<LookupTable> table;
  };

  std::mutex mutex;
  std::map<std::string, Entry> byName;
};

} // namespace statelift
