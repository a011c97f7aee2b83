// The slots of the cache that SharedResults.h describes.

#include "Standalone/SharedResults.h"

#include <algorithm>

namespace statelift::exec {
namespace {

using standalone::Loan;
using standalone::SharedResults;

/// A slot's recipe is its own here, so it can carry the slot's own results.
struct OwnRecipe : Constant {
  std::string text;
  DerivedResults results;
};

} // namespace

void DerivedValues::dropEntries() noexcept {
  stamp.store(0, std::memory_order_relaxed);
}

DerivedSlot::DerivedSlot(std::string_view recipe,
                         std::vector<int64_t> resultBytes, DeriveOn when)
    : recipe(std::make_shared<OwnRecipe>()),
      resultBytes(std::move(resultBytes)), when(when) {
  static_cast<OwnRecipe &>(*this->recipe).text = recipe;
}

DerivedResults *DerivedSlot::get(std::span<const DerivedSource> sources,
                                 FunctionRef<void(DerivedResults &)> compute,
                                 uint64_t) {
  if (isCurrent(sources))
    return results;
  if (!std::ranges::all_of(sources, &DerivedSource::derived))
    return nullptr;

  results = nullptr;
  versions.resize(sources.size());
  bool isReused = true;
  for (size_t index = 0; index < sources.size(); ++index) {
    uint64_t version = sources[index].derived->version();
    isReused &= std::exchange(versions[index], version) == version;
  }
  bool isDue = isReused || when == DeriveOn::FirstUse;

  auto &own = static_cast<OwnRecipe &>(*recipe);
  if (Loan *loan = Loan::current();
      loan && std::ranges::all_of(versions, SharedResults::isUnchanging)) {
    SharedResults::Key key{own.text, versions};
    return results = isDue ? loan->shared.get(key, resultBytes, compute, *loan)
                           : loan->shared.find(key);
  }
  if (!isDue)
    return nullptr;
  if (own.results.empty())
    own.results = allocateResults(resultBytes);
  for (Constant &result : own.results)
    result.derived.forget();
  compute(own.results);
  return results = &own.results;
}

} // namespace statelift::exec
