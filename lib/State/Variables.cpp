#include "State/Variables.h"

#include "Text/Choices.h"

namespace statelift {

Tensor Variable::accept(const Tensor &given) const {
  require(static_cast<bool>(given), "the variable '", key,
          "' is given no value");
  return declared ? declared->fit(given, "the variable '" + key + "'") : given;
}

std::shared_ptr<VariableValue> Variable::startingValue() const {
  auto load = [&] {
    if (!fetch)
      failAsUninitialized();
    return std::make_shared<VariableValue>(fetch());
  };
  return startsAtRandom ? load() : start->share(load);
}

void Variable::failAsUninitialized() const {
  fail(ErrorKind::FailedCheck, "the variable '", key,
       "' is read before it has a value; assign to it first");
}

const Variable &Variables::add(Variable variable) {
  std::scoped_lock lock(mutex);
  std::string key = variable.key;
  variable.slot = byKey.size();
  return byKey.try_emplace(key, std::move(variable)).first->second;
}

void Variables::addAlias(const std::string &alias, const std::string &key) {
  const std::string &ownKey = get(key).key;
  std::scoped_lock lock(mutex);
  Variable &variable = byKey.at(ownKey);
  byAlias[alias] = &variable;
  variable.keys.push_back(alias);
}

const Variable *Variables::findByKey(std::string_view key) const {
  std::scoped_lock lock(mutex);
  auto found = byKey.find(key);
  return found == byKey.end() ? nullptr : &found->second;
}

const Variable *Variables::find(std::string_view keyOrName) const {
  if (const Variable *variable = findByKey(keyOrName))
    return variable;
  std::scoped_lock lock(mutex);
  if (const Variable *variable = byAlias.lookup(keyOrName))
    return variable;
  const Variable *named = nullptr;
  for (const auto &[key, variable] : byKey)
    if (!keyOrName.empty() && variable.spec.name == keyOrName &&
        std::exchange(named, &variable))
      return nullptr;
  return named;
}

const Variable &Variables::get(std::string_view keyOrName) const {
  if (const Variable *variable = find(keyOrName))
    return *variable;
  std::vector<std::string> keys;
  std::vector<std::string> keysWithName;
  for (const Variable *variable : list()) {
    keys.push_back(variable->key);
    if (!keyOrName.empty() && variable->spec.name == keyOrName)
      keysWithName.push_back(variable->key);
  }
  require(keysWithName.empty(), "no one variable has the name '", keyOrName,
          "'; use one of the keys ", quotedList(keysWithName));
  fail("no one variable has the key or name '", keyOrName, "'; ",
       offerChoices(keyOrName, keys, "keys"));
}

std::vector<const Variable *> Variables::list(std::string_view prefix) const {
  std::scoped_lock lock(mutex);
  std::vector<const Variable *> variables;
  for (auto each = byKey.lower_bound(prefix);
       each != byKey.end() && each->first.starts_with(prefix); ++each)
    variables.push_back(&each->second);
  return variables;
}

} // namespace statelift
