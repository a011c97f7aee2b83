#include "Runtime/Tables.h"

#include "Runtime/LookupTable.h"

namespace statelift {

void Tables::addSaved(const std::string &name, Fetch fetch) {
  std::scoped_lock lock(mutex);
  byName[name].fetch = std::move(fetch);
}

std::shared_ptr<LookupTable>
Tables::get(const std::string &name,
            function_ref<std::shared_ptr<LookupTable>()> create) {
  std::scoped_lock lock(mutex);
  Entry &entry = byName[name];
  if (!entry.table) {
    std::shared_ptr<LookupTable> table = create();
    if (entry.fetch)
      table->restore(entry.fetch());
    entry.table = table;
  }
  return entry.table;
}

} // namespace statelift
