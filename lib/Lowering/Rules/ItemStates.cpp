#include "Lowering/Rules/ItemStates.h"

#include "Dialect/TF/ArrayAccess.h"

namespace statelift::lowering {
namespace {

constexpr int64_t kUnwritten = 0;
constexpr int64_t kWritten = 1;
constexpr int64_t kCleared = 2;

Size capacityOf(const Lowered &list) { return list.children[0].shape[0]; }

Expr statesOf(Emitter &emit, const Lowered &list, Size capacity) {
  if (list.children.size() < 2)
    return emit.full(capacity, kUnwritten, DType::Int32);
  Expr states = list.children[1].tensor(emit);
  return padAxis(states, kUnwritten, 0, 0, capacity - states.count());
}

Expr statesAt(const Expr &states, const Expr &indices) {
  if (states.count() == 0)
    return states.emitter().full(indices.sizes(), kUnwritten, DType::Int32);
  return indices.rank() == 0 ? reshape(dynamicSlice(states, {indices}, 1), {})
                             : take(states, indices, 0);
}

Lowered withState(Lowered list, const Expr &states, const Expr &indices,
                  int64_t state) {
  Expr marks = states.emitter().full(indices.count(), state, DType::Int32);
  list.children.resize(1);
  list.children.emplace_back(
      states.count() == 0   ? states
      : indices.rank() == 0 ? dynamicUpdate(states, marks, {indices})
                            : scatterRows(states, indices, marks, replace));
  return list;
}

void checkEach(const Expr &holds, const Expr &indices, StringRef otherwise) {
  holds.emitter().check(holds, text("the item {}", otherwise), {indices});
}

void checkDistinct(const Expr &indices, Size capacity, StringRef otherwise) {
  if (Size(1).isSurelyAtLeast(indices.count()))
    return;
  Emitter &emit = indices.emitter();
  Expr counts = scatterRows(emit.zeros(capacity, DType::Int32), indices,
                            emit.full(indices.sizes(), 1.0, DType::Int32), add);
  checkEach(statesAt(counts, indices) <= 1, indices, otherwise);
}

} // namespace

Lowered markWritten(Node &n, const Lowered &before, Lowered after,
                    const Expr &indices) {
  if (!tf::ArrayAccess::of(n).isStrict)
    return after;
  Expr states = statesOf(n.emit, before, capacityOf(after));
  if (before.children.size() > 1)
    checkEach(statesAt(states, indices) == kUnwritten, indices,
              tf::kWrittenTwice);
  checkDistinct(indices, states.count(), tf::kWrittenTwice);
  return withState(std::move(after), states, indices, kWritten);
}

Lowered markCleared(Lowered list, const Expr &indices) {
  Expr states = statesOf(indices.emitter(), list, capacityOf(list));
  return withState(std::move(list), states, indices, kCleared);
}

void checkReadable(Node &n, const Lowered &list, const Expr &indices,
                   const PartialSizes &asked) {
  auto access = tf::ArrayAccess::of(n);
  if (!access.isStrict)
    return;
  Expr states = statesAt(statesOf(n.emit, list, capacityOf(list)), indices);
  if (access.clears) {
    checkEach(states != kCleared, indices, tf::kReadTwice);
    checkDistinct(indices, capacityOf(list), tf::kReadTwice);
  }
  if (!access.hasOneShape && !isComplete(merge(list.itemShape, asked)))
    checkEach(states != kUnwritten, indices, tf::kReadUnwritten);
}

} // namespace statelift::lowering
