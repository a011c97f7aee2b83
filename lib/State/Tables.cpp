#include "State/Tables.h"

namespace statelift {

void Tables::addSaved(const std::string &name,
                      std::function<TableContents()> fetch) {
  std::scoped_lock lock(mutex);
  byName.try_emplace(name, name).first->second.fetch = std::move(fetch);
}

void Tables::addSpec(const std::string &name, TableSpec spec) {
  std::scoped_lock lock(mutex);
  specByName.try_emplace(name, std::move(spec));
}

const NamedTable &Tables::get(const std::string &name) {
  std::scoped_lock lock(mutex);
  return byName.try_emplace(name, name).first->second;
}

std::vector<const NamedTable *> Tables::list() const {
  std::scoped_lock lock(mutex);
  std::vector<const NamedTable *> tables;
  for (const auto &[name, table] : byName)
    tables.push_back(&table);
  return tables;
}

std::map<std::string, TableSpec> Tables::specs() const {
  std::scoped_lock lock(mutex);
  return specByName;
}

} // namespace statelift
