#include "Runtime/Variables.h"

#include "Support/Fail.h"

#include <atomic>

namespace statelift {
namespace {

/// A smaller tensor is copied out of the mapped file, which aligns it for
/// vector loads. A larger one stays there, and costs no memory of our own.
constexpr size_t kMinMappedBytes = 2 << 20;

} // namespace

const Tensor &Variable::load() {
  require(fetch != nullptr, "the variable '", key,
          "' is read before it has a value; assign to it first");
  value = fetch();
  if (value.byteSize() < kMinMappedBytes ||
      reinterpret_cast<uintptr_t>(value.data()) %
              sizeOf(partOf(value.dtype())) !=
          0)
    assign(value.clone());
  return value;
}

const Tensor &Variable::modify() {
  read();
  stamp = 0;
  if (!isOwned)
    assign(value.clone());
  return value;
}

void Variable::assign(Tensor tensor) {
  value = std::move(tensor);
  isOwned = true;
  stamp = 0;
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

uint64_t Variable::version() {
  static std::atomic<uint64_t> last = 0;
  if (stamp == 0)
    stamp = ++last;
  return stamp;
}

Variable &Variables::add(const std::string &key, TensorSpec spec,
                         std::function<Tensor()> fetch) {
  return byKey.try_emplace(key, key, std::move(spec), std::move(fetch))
      .first->second;
}

Variable *Variables::find(std::string_view keyOrName) {
  if (auto found = byKey.find(keyOrName); found != byKey.end())
    return &found->second;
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
  fail("no one variable has the key or name '", keyOrName, "'; the keys are ",
       quotedList(llvm::make_first_range(byKey)));
}

} // namespace statelift
