#include "State/Tables.h"

#include "State/LookupTable.h"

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
    if (entry.waiting || entry.fetch)
      table->restore(entry.waiting ? *entry.waiting : entry.fetch());
    entry.waiting.reset();
    entry.table = table;
  }
  return entry.table;
}

std::map<std::string, TableContents> Tables::contents() {
  std::map<std::string, TableContents> all;
  for (auto &[name, entry] : byName)
    if (entry.waiting)
      all[name] = *entry.waiting;
    else if (!entry.table && entry.fetch)
      all[name] = entry.fetch();
    else if (entry.table != entry.constant && entry.table->isUsable())
      all[name] = entry.table->contents();
  return all;
}

void Tables::replace(const std::string &name, TableContents contents) {
  Entry &entry = byName[name];
  entry.table.reset();
  entry.waiting = std::move(contents);
}

bool Tables::isWaiting(const std::string &name) const {
  auto entry = byName.find(name);
  return entry != byName.end() && entry->second.waiting;
}

void Tables::reset() {
  for (Entry &entry : llvm::make_second_range(byName)) {
    entry.table = entry.constant;
    entry.waiting.reset();
  }
}

void Tables::keepChangesOf(function_ref<void()> initialize) {
  DenseMap<Entry *, int64_t> before;
  for (Entry &entry : llvm::make_second_range(byName))
    before[&entry] = entry.table ? entry.table->numChanges() : 0;
  initialize();
  for (Entry &entry : llvm::make_second_range(byName)) {
    if (!entry.table || entry.table->numChanges() == before.lookup(&entry))
      continue;
    if (entry.table->layout.isStatic)
      entry.constant = entry.table;
    else
      entry.fetch = [start = entry.table->contents()] { return start; };
  }
}

} // namespace statelift
