#include "State/Table.h"

#include "State/Call.h"

namespace statelift {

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
  if (!isSoleOwner(entries))
    replace(std::make_shared<LookupTable>(*entries), call);
  // The undo comes first, since a change may fail halfway.
  auto earlier = std::make_shared<LookupTable::Changes>();
  recordUndo(call,
             [changed = entries.get(), earlier] { changed->undo(*earlier); });
  entries->change(keys, values, *earlier);
}

void Table::import(const TableContents &contents, Call &call) {
  std::scoped_lock lock(mutex);
  if (std::shared_ptr<LookupTable> fresh = entries->imported(contents)) {
    beforeWriting(call);
    replace(std::move(fresh), call);
  }
}

void Table::beforeWriting(Call &call) {
  if (!declaration)
    return;
  call.state.schema.releaseUnlessForked(declaration->start);
  isWritten = true;
}

void Table::replace(std::shared_ptr<LookupTable> fresh, Call &call) {
  recordUndo(call, [this, old = entries] { entries = old; });
  entries = std::move(fresh);
}

void Table::recordUndo(Call &call, std::function<void()> undo) const {
  if (declaration)
    call.journal().record(std::move(undo));
}

std::shared_ptr<LookupTable> Table::share() const {
  std::shared_lock lock(mutex);
  return entries;
}

} // namespace statelift
