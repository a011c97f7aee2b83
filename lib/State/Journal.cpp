#include "State/Journal.h"

namespace statelift {

void Journal::begin(State &target, ArrayRef<const Variable *> variables) {
  // Slots are made now, since the call's threads read the state with no lock.
  for (const Variable *variable : variables) {
    target.reserve(*variable);
    if (variable->slot >= entries.size())
      entries.resize(variable->slot + 1);
    if (!entries[variable->slot])
      entries[variable->slot] = std::make_unique<Entry>();
  }
  state = &target;
  writable = variables;
  for (const Variable *variable : writable)
    entries[variable->slot]->isWritable = true;
}

std::mutex *Journal::mutexOf(const Variable &variable) const {
  Entry *entry =
      variable.slot < entries.size() ? entries[variable.slot].get() : nullptr;
  return entry && entry->isWritable ? &entry->mutex : nullptr;
}

Journal::Entry &Journal::entryOf(const Variable &variable) const {
  require(mutexOf(variable), ErrorKind::DamagedFile, "the variable '",
          variable.key, "' is written by an op that is marked as stateless");
  return *entries[variable.slot];
}

Journal::Overwrite Journal::overwrite(const Variable &variable) {
  Entry &entry = entryOf(variable);
  std::shared_ptr<VariableValue> &value = valueOf(variable);
  if (!value)
    value = variable.startingValue();
  // After an assignment, a rollback may need the starting value again.
  if (!entry.isReplaced)
    state->schema.releaseUnlessForked(*variable.start);
  if (!isSoleOwner(value)) {
    assign(variable, std::make_shared<VariableValue>(value->tensor.clone()));
  } else {
    value->derived.forget();
    if (!entry.isReplaced && !std::exchange(entry.isLogging, true))
      entry.log.begin(value->tensor);
  }
  return {value->tensor, entry.log};
}

void Journal::assign(const Variable &variable,
                     std::shared_ptr<VariableValue> value) {
  Entry &entry = entryOf(variable);
  std::swap(valueOf(variable), value);
  if (!std::exchange(entry.isReplaced, true))
    entry.original = std::move(value);
}

void Journal::enlist(Table &table) {
  std::scoped_lock lock(tablesMutex);
  tables.push_back(&table);
}

void Journal::commit() noexcept {
  for (Table *table : tables)
    table->commit();
  for (const Variable *variable : writable)
    if (entries[variable->slot]->isReplaced)
      state->schema.releaseUnlessForked(*variable->start);
  end();
}

void Journal::rollBack() noexcept {
  for (Table *table : tables)
    table->rollBack();
  for (const Variable *variable : writable) {
    Entry &entry = *entries[variable->slot];
    if (entry.isLogging)
      entry.log.undo();
    if (entry.isReplaced)
      valueOf(*variable) = std::move(entry.original);
  }
  end();
}

void Journal::end() noexcept {
  for (const Variable *variable : writable) {
    Entry &entry = *entries[variable->slot];
    entry.log.end();
    entry.original.reset();
    entry.isWritable = entry.isLogging = entry.isReplaced = false;
  }
  writable = {};
  tables.clear();
}

} // namespace statelift
