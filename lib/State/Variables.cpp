#include "State/Variables.h"

#include "Base/Fail.h"
#include "Exec/Threads.h"
#include "Text/Choices.h"
#include "llvm/ADT/SetVector.h"

#include <atomic>

namespace statelift {
namespace {

/// Fewer are fetched in less time than it takes to start threads.
constexpr int64_t kMinElementsToShare = 1 << 20;

} // namespace

const Tensor &Variable::load() {
  require(isInitialized(), "the variable '", key,
          "' is read before it has a value; assign to it first");
  value = startingValue();
  isOwned = !start;
  isAsFetched = true;
  return value;
}

const Tensor &Variable::modify() {
  read();
  derived.forget();
  isAsFetched = false;
  if (!isOwned)
    assign(value.clone());
  return value;
}

void Variable::assign(Tensor tensor) {
  value = std::move(tensor);
  isOwned = true;
  isAsFetched = false;
  derived.forget();
}

Tensor Variable::accept(const Tensor &given) const {
  require(static_cast<bool>(given), "the variable '", key,
          "' is given no value");
  return declared ? declared->fit(given, "the variable '" + key + "'") : given;
}

const Tensor &Variable::share() {
  read();
  isOwned = false;
  return value;
}

void Variable::restore(Tensor tensor) {
  assign(std::move(tensor));
  isOwned = false;
}

void Variable::reset() {
  // The file that the value came from may have been overwritten since.
  if (!isAsFetched || startsAtRandom)
    restore({});
}

void Variable::keepAsStart() { start = share(); }

void readAll(ArrayRef<Variable *> variables, int threads) {
  llvm::SetVector<Variable *> unread;
  int64_t elements = 0;
  for (Variable *variable : variables)
    if (!variable->current() && unread.insert(variable) &&
        variable->isInitialized() && variable->spec.shape &&
        !llvm::is_contained(*variable->spec.shape, kOpenSize))
      elements += numElements(*variable->spec.shape);
  if (elements >= kMinElementsToShare)
    exec::parallelFor(std::ssize(unread), threads, [&](int64_t index) {
      try {
        unread[index]->read();
      } catch (const Error &) {
        // It is thrown again below, so that timing does not choose the error.
        return;
      }
    });
  for (Variable *variable : unread)
    variable->read();
}

Variable &Variables::add(const std::string &key, TensorSpec spec,
                         std::function<Tensor()> fetch) {
  return byKey.try_emplace(key, key, std::move(spec), std::move(fetch))
      .first->second;
}

void Variables::keepChangesOf(function_ref<void()> initialize) {
  DenseMap<Variable *, uint64_t> before;
  for (Variable &variable : llvm::make_second_range(byKey))
    before[&variable] = variable.version();
  initialize();
  for (Variable &variable : llvm::make_second_range(byKey))
    if (variable.current() && variable.version() != before.lookup(&variable))
      variable.keepAsStart();
}

void Variables::addAlias(const std::string &alias, Variable &variable) {
  byAlias[alias] = &variable;
  variable.keys.push_back(alias);
}

Variable *Variables::find(std::string_view keyOrName) {
  if (auto found = byKey.find(keyOrName); found != byKey.end())
    return &found->second;
  if (Variable *variable = byAlias.lookup(keyOrName))
    return variable;
  Variable *named = nullptr;
  for (auto &[key, variable] : byKey)
    if (!keyOrName.empty() && variable.spec.name == keyOrName &&
        std::exchange(named, &variable))
      return nullptr;
  return named;
}

Variable &Variables::get(std::string_view keyOrName) {
  if (Variable *variable = find(keyOrName))
    return *variable;
  std::vector<StringRef> named;
  for (const auto &[key, variable] : byKey)
    if (!keyOrName.empty() && variable.spec.name == keyOrName)
      named.push_back(key);
  require(named.empty(), "no one variable has the name '", keyOrName,
          "'; use one of the keys ", quotedList(named));
  auto keys = llvm::make_first_range(byKey);
  fail("no one variable has the key or name '", keyOrName, "'; ",
       offerChoices(keyOrName, {keys.begin(), keys.end()}, "keys"));
}

} // namespace statelift
