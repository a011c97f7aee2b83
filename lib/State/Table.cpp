#include "State/Table.h"

#include "State/Call.h"

namespace statelift {
namespace {

/// A log of up to this many keys is kept however small the table is.
constexpr int64_t kMinLoggedKeys = 1024;

} // namespace

void Table::insert(const TableContents &contents, Call &call) {
  change(contents.keys, &contents.values, call);
}

void Table::remove(const Tensor &keys, Call &call) {
  change(keys, nullptr, call);
}

void Table::change(const Tensor &keys, const Tensor *values, Call &call) {
  require(!layout.isStatic,
          "a static table cannot be changed; use a MutableHashTable");
  std::scoped_lock lock(mutex);
  beforeWriting(call);
  // A copy takes the log's place once it would be the smaller of the two, so a
  // long loop needs no more memory than a short one.
  bool outgrowsTable =
      isLogging() && undo->log.size() + keys.size() >
                         std::max(entries->capacity(), kMinLoggedKeys);
  if (outgrowsTable || !isSoleOwner(entries))
    replace(std::make_shared<LookupTable>(*entries));
  entries->change(keys, values, isLogging() ? &undo->log : nullptr);
}

void Table::import(const TableContents &contents, Call &call) {
  std::scoped_lock lock(mutex);
  if (std::shared_ptr<LookupTable> fresh = entries->imported(contents)) {
    beforeWriting(call);
    replace(std::move(fresh));
  }
}

void Table::beforeWriting(Call &call) {
  if (!declaration || undo)
    return;
  call.journal().enlist(*this);
  undo = Undo{LookupTable::Changes(layout)};
  call.state.schema.releaseUnlessForked(declaration->start);
  isWritten = true;
}

void Table::replace(std::shared_ptr<LookupTable> fresh) {
  std::swap(entries, fresh);
  if (isLogging())
    undo->original = std::move(fresh);
}

void Table::rollBack() noexcept {
  if (undo->original)
    entries = std::move(undo->original);
  entries->undo(undo->log);
  undo.reset();
}

std::shared_ptr<LookupTable> Table::share() const {
  std::shared_lock lock(mutex);
  return entries;
}

} // namespace statelift
