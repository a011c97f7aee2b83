#include "State/State.h"

#include "Exec/Threads.h"

namespace statelift {
namespace {

using Mode = ReadWriteLock::Mode;

/// Fewer elements are loaded in less time than it takes to start threads.
constexpr int64_t kMinElementsToShare = 1 << 20;

int64_t savedElementsOf(const Variable &variable) {
  const std::optional<Shape> &shape = variable.spec.shape;
  return variable.fetch && shape && !llvm::is_contained(*shape, kOpenSize)
             ? numElements(*shape)
             : 0;
}

} // namespace

State::State(Schema &schema) : schema(schema) {
  std::scoped_lock held(schema.statesMutex);
  ++schema.numStates;
}

State::~State() { --schema.numStates; }

std::unique_ptr<State> State::copy() {
  auto other = std::make_unique<State>(schema);
  other->slots = slots;
  std::scoped_lock held(tablesMutex);
  for (const auto &[table, slot] : tables)
    other->tables[table] = {slot.opened ? slot.opened->fork() : nullptr,
                            slot.pending};
  return other;
}

std::unique_ptr<State> State::fork(CancellationToken &cancellation) {
  ReadWriteLock::Guard guard(lock, Mode::Read, cancellation);
  std::unique_ptr<State> other = copy();
  for (Slot &slot : other->slots)
    if (slot.variable && slot.variable->startsAtRandom)
      slot = {};
  return other;
}

std::unique_ptr<State> State::snapshot(CancellationToken &cancellation) {
  // The copy must have the numbers that this state will go on to draw, so
  // streams that have no value yet get one first.
  std::vector<const Variable *> streams = schema.variables.list();
  std::erase_if(streams, [](auto *each) { return !each->startsAtRandom; });
  ReadWriteLock::Guard guard(lock, streams.empty() ? Mode::Read : Mode::Write,
                             cancellation);
  for (const Variable *stream : streams)
    reserve(*stream);
  return copy();
}

void State::replaceWith(std::unique_ptr<State> other,
                        CancellationToken &cancellation) {
  ReadWriteLock::Guard guard(lock, Mode::Write, cancellation);
  slots = std::move(other->slots);
  tables = std::move(other->tables);
  // While `other` lives it counts as a fork, and no starting value is released.
  other.reset();
  releaseStartsOfWritten();
}

void State::releaseStartsOfWritten() {
  for (const Slot &slot : slots)
    if (slot.value)
      schema.releaseUnlessForked(*slot.variable->start);
  for (const auto &[table, slot] : tables)
    schema.releaseUnlessForked(table->start);
}

std::vector<const Variable *>
State::initializedAmong(ArrayRef<const Variable *> variables,
                        CancellationToken &cancellation) {
  std::vector<const Variable *> initialized = variables;
  // No write takes a value away, so most questions need not wait for a call.
  if (llvm::all_of(variables, std::mem_fn(&Variable::startsInitialized)))
    return initialized;
  ReadWriteLock::Guard guard(lock, Mode::Read, cancellation);
  std::erase_if(initialized, [&](auto *each) { return !isInitialized(*each); });
  return initialized;
}

Tensor State::get(const Variable &variable, CancellationToken &cancellation) {
  ReadWriteLock::Guard guard(
      lock, variable.startsAtRandom ? Mode::Write : Mode::Read, cancellation);
  return read(variable).tensor.clone();
}

void State::set(const Variable &variable, Tensor tensor,
                CancellationToken &cancellation) {
  ReadWriteLock::Guard guard(lock, Mode::Write, cancellation);
  assign(variable, std::move(tensor));
  schema.releaseUnlessForked(*variable.start);
}

State::Slot &State::reserve(const Variable &variable) {
  if (variable.slot >= slots.size())
    slots.resize(variable.slot + 1);
  Slot &slot = slots[variable.slot];
  slot.variable = &variable;
  if (!slot.value && variable.startsAtRandom)
    slot.value = variable.startingValue();
  return slot;
}

std::shared_ptr<const VariableValue> State::share(const Variable &variable) {
  if (ownValueOf(variable))
    return slots[variable.slot].value;
  return variable.startsAtRandom ? reserve(variable).value
                                 : variable.startingValue();
}

void State::load(ArrayRef<const Variable *> variables, int threads) {
  llvm::SetVector<const Variable *> unread;
  int64_t elements = 0;
  for (const Variable *variable : variables)
    if (!peek(*variable) && unread.insert(variable))
      elements += savedElementsOf(*variable);
  if (elements >= kMinElementsToShare)
    exec::parallelFor(std::ssize(unread), threads, [&](int64_t index) {
      try {
        unread[index]->startingValue();
      } catch (const Error &) {
        // It is thrown again below, so that timing does not choose the error.
        return;
      }
    });
  for (const Variable *variable : unread)
    read(*variable);
}

void State::assign(const Variable &variable, Tensor tensor) {
  auto value = std::make_shared<VariableValue>(std::move(tensor));
  reserve(variable).value = std::move(value);
}

std::shared_ptr<Table> State::open(const NamedTable &table, TableMaker make) {
  auto filledWith = [&](const TableContents &contents) {
    std::shared_ptr<LookupTable> entries = make();
    entries->restore(contents);
    return entries;
  };
  std::scoped_lock held(tablesMutex);
  auto found = tables.find(&table);
  if (found != tables.end() && found->second.opened)
    return found->second.opened;

  std::shared_ptr<LookupTable> entries;
  if (found != tables.end()) {
    PendingTable &pending = *found->second.pending;
    entries = pending.table.share([&] { return filledWith(pending.contents); });
  } else if (table.fetch || table.start.peek()) {
    entries = table.start.share([&] { return filledWith(table.fetch()); });
  } else {
    entries = make();
  }
  auto opened = std::make_shared<Table>(std::move(entries), &table);
  tables[&table] = {.opened = opened};
  return opened;
}

void State::assign(const NamedTable &table, TableContents contents) {
  auto pending = std::make_shared<PendingTable>(std::move(contents));
  std::scoped_lock held(tablesMutex);
  tables[&table] = {.pending = std::move(pending)};
}

bool State::isPending(const NamedTable &table) const {
  std::scoped_lock held(tablesMutex);
  auto found = tables.find(&table);
  return found != tables.end() && found->second.pending;
}

std::map<std::string, TableContents> State::contentsOfTables() {
  std::map<std::string, TableContents> all;
  auto add = [&](const NamedTable &table, const LookupTable &entries) {
    bool isConstant = entries.layout.isStatic && table.start.isPinned() &&
                      &entries == table.start.peek();
    if (entries.isUsable() && !isConstant)
      all[table.name] = entries.contents();
  };
  std::scoped_lock held(tablesMutex);
  for (const NamedTable *table : schema.tables.list()) {
    auto found = tables.find(table);
    if (found != tables.end() && found->second.pending)
      all[table->name] = found->second.pending->contents;
    else if (found != tables.end())
      add(*table, *found->second.opened->share());
    else if (const LookupTable *start = table->start.peek())
      add(*table, *start);
    else if (table->fetch)
      all[table->name] = table->fetch();
  }
  return all;
}

void State::publishAsStart() {
  for (const Slot &slot : slots)
    if (slot.value && !slot.variable->startsAtRandom)
      slot.variable->start->pin(slot.value);
  std::scoped_lock held(tablesMutex);
  for (const auto &[table, slot] : tables)
    if (slot.opened && slot.opened->wasWritten())
      table->start.pin(slot.opened->share());
}

} // namespace statelift
