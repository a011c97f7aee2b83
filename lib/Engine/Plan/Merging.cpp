// Kernels that run over the same elements become one kernel with several
// results, as the updates of an optimizer do, or the sums for a mean and a
// variance. What they share is then read once, and what only passes between
// them is not stored.

#include "Engine/Plan/Plan.h"

namespace statelift::engine {
namespace {

using Steps = std::vector<Step>;
using NodeKind = KernelNode::Kind;

/// How many steps back a partner is sought.
constexpr size_t kReach = 24;
/// Beyond these, registers run out.
constexpr size_t kMaxNodes = 100;
constexpr size_t kMaxBuffers = 12;
constexpr size_t kMaxSums = 4;
/// A loop is not cut into pieces that are shorter than this.
constexpr int64_t kMinInnerTrips = 16;

/// Returns a nest of loops that both `a` and `b` can be split into, if any.
std::optional<Sizes> commonLoops(const Sizes &a, const Sizes &b) {
  if (a.is(b))
    return a;
  Size whole = a.product();
  if (!whole.is(b.product()))
    return std::nullopt;
  Sizes cuts = joinSizes({a.rowMajorStrides(), b.rowMajorStrides()});
  std::ranges::sort(cuts, std::greater(), typicalSize);
  Sizes sizes;
  for (Size cut : cuts) {
    std::optional<Size> trips = exactQuotient(std::exchange(whole, cut), cut);
    if (!trips)
      return std::nullopt;
    if (!trips->is(1))
      sizes.push_back(*trips);
  }
  return typicalSize(sizes.back()) >= kMinInnerTrips ? std::optional(sizes)
                                                     : std::nullopt;
}

Kernel withLoops(Kernel kernel, const Sizes &sizes) {
  if (kernel.sizes.is(sizes))
    return kernel;
  Sizes coarse = kernel.sizes.rowMajorStrides();
  Sizes fine = sizes.rowMajorStrides();
  for (Offset *offset : kernel.offsets()) {
    Sizes strides;
    size_t loop = 0;
    for (Size span : fine) {
      strides.push_back(offset->perLoop[loop] * floorDiv(span, coarse[loop]));
      loop += span.is(coarse[loop]);
    }
    offset->perLoop = strides;
  }
  kernel.sizes = sizes;
  kernel.findVariation();
  return kernel;
}

/// Joins two kernels with the same loops into one that makes the stores of
/// both.
class Joiner {
public:
  std::optional<Kernel> join(const Kernel &first, const Kernel &second) {
    joined = {first.kind, first.sizes, first.numSummed};
    for (const Kernel *part : {&first, &second})
      llvm::append_range(
          joined.buffers,
          ArrayRef(part->buffers).take_front(part->stores.size()));
    if (!append(first) || !append(second))
      return std::nullopt;
    return std::move(joined);
  }

private:
  template <typename Items>
  static unsigned indexOrAdd(Items &items, const auto &item) {
    unsigned index = llvm::find(items, item) - items.begin();
    if (index == items.size())
      items.push_back(item);
    return index;
  }

  bool append(const Kernel &part) {
    SmallVector<NodeId> ids;
    for (KernelNode node : part.nodes) {
      for (NodeId &operand : node.operands)
        operand = ids[operand];
      for (auto &[term, factor] : node.place.offset.perNode)
        term = ids[term];
      if (node.kind == NodeKind::Load)
        node.place.buffer =
            indexOrAdd(joined.buffers, part.buffers[node.place.buffer]);
      if (node.kind != NodeKind::Load ||
          node.place.buffer >= joined.stores.size())
        ids.push_back(indexOrAdd(joined.nodes, node));
      else if (const KernelStore &store = joined.stores[node.place.buffer];
               joined.kind == Kernel::Kind::Map && store.place == node.place)
        ids.push_back(store.value);
      else
        return false;
    }

    NodeId base = joined.combiner.size();
    for (KernelNode node : part.combiner) {
      for (NodeId &operand : node.operands)
        operand += base;
      if (node.kind == NodeKind::Partial || node.kind == NodeKind::Term)
        node.number += std::ssize(joined.stores);
      joined.combiner.push_back(node);
    }
    for (const KernelStore &store : part.stores)
      joined.stores.push_back(
          {{static_cast<unsigned>(joined.stores.size()), store.place.offset},
           ids[store.value],
           ids[store.initial],
           base + store.combined});
    return true;
  }

  Kernel joined;
};

bool intersect(ArrayRef<Cell> a, ArrayRef<Cell> b) {
  return llvm::any_of(a,
                      [&](Cell cell) { return llvm::is_contained(b, cell); });
}

class Merger {
public:
  explicit Merger(Plan &plan) : plan(plan), numReads(countReads(plan)) {}

  void mergeIn(Steps &block) {
    Steps merged;
    for (Step &step : block) {
      for (Steps &inner : step.blocks)
        mergeIn(inner);
      merged.push_back(std::move(step));
      for (std::optional<size_t> at = merged.size() - 1; at;)
        at = mergeBackwards(merged, *at);
    }
    block = std::move(merged);
  }

private:
  static bool isCandidate(const Step &step) {
    return step.writesAll && step.kernels.size() == 1 &&
           step.kernels[0].kind != Kernel::Kind::Product;
  }

  /// Whether `second` reads much that `first` reads or writes.
  bool areRelated(const Step &first, const Step &second) const {
    int64_t trips = typicalCount(second.kernels[0].sizes);
    return llvm::any_of(second.reads, [&](Cell cell) {
      return plan.typicalBytesOf(cell) >= trips &&
             (intersect(cell, first.reads) || intersect(cell, first.writes));
    });
  }

  /// Returns the cells that the step's results are meant to overwrite.
  SmallVector<Cell> replacedBy(const Step &step) const {
    if (step.kind == Step::Kind::Copy)
      return step.reads;
    SmallVector<Cell> cells;
    for (Cell cell : step.writes)
      if (auto found = plan.replaces.find(cell); found != plan.replaces.end())
        cells.push_back(found->second);
    return cells;
  }

  /// Whether `later` may go before `earlier`, without making a copy necessary.
  bool commute(const Step &earlier, const Step &later) const {
    return !intersect(earlier.writes, later.reads) &&
           !intersect(earlier.reads, replacedBy(later));
  }

  std::optional<Kernel> join(const Step &first, const Step &second) const {
    const Kernel &a = first.kernels[0];
    const Kernel &b = second.kernels[0];
    if (a.kind != b.kind || a.nodes.size() + b.nodes.size() > kMaxNodes ||
        (a.isSum() && (!a.sizes.is(b.sizes) || a.numSummed != b.numSummed ||
                       a.stores.size() + b.stores.size() > kMaxSums)))
      return std::nullopt;
    std::optional<Sizes> sizes = commonLoops(a.sizes, b.sizes);
    if (!sizes)
      return std::nullopt;
    std::optional<Kernel> joined =
        Joiner().join(withLoops(a, *sizes), withLoops(b, *sizes));
    if (!joined || joined->buffers.size() > kMaxBuffers)
      return std::nullopt;
    for (auto [index, cell] : llvm::enumerate(joined->buffers))
      if (intersect(cell, first.reads) && intersect(cell, replacedBy(second)) &&
          !joined->canOverwrite(index))
        return std::nullopt;
    return joined;
  }

  Step stepOf(Kernel kernel, const Step &first, const Step &second) {
    for (Cell cell : llvm::concat<const Cell>(first.reads, second.reads))
      --numReads[cell];
    for (size_t store = first.writes.size(); store-- > 0;)
      if (!kernel.isSum() && numReads[kernel.buffers[store]] == 0)
        kernel.dropStore(store);
    Step step{.kind = Step::Kind::Kernels, .writesAll = true};
    llvm::append_range(
        step.writes, ArrayRef(kernel.buffers).take_front(kernel.stores.size()));
    step.kernels.push_back(std::move(kernel));
    step.addLoadsOfKernels();
    for (Cell cell : step.reads)
      ++numReads[cell];
    return step;
  }

  /// Merges a step with an earlier one if it can, and returns the merged step's
  /// index.
  std::optional<size_t> mergeBackwards(Steps &steps, size_t at) {
    const Step &second = steps[at];
    if (!isCandidate(second))
      return std::nullopt;
    for (size_t partner :
         llvm::reverse(llvm::seq(at - std::min(at, kReach), at))) {
      const Step &first = steps[partner];
      if (first.kind == Step::Kind::Check || !first.blocks.empty())
        break;
      if (!isCandidate(first) || !areRelated(first, second))
        continue;
      ArrayRef<Step> between =
          ArrayRef(steps).slice(partner + 1, at - partner - 1);
      bool rises = llvm::all_of(
          between, [&](const Step &other) { return commute(other, second); });
      if (!rises && !llvm::all_of(between, [&](const Step &other) {
            return commute(first, other);
          }))
        continue;
      if (std::optional<Kernel> kernel = join(first, second)) {
        steps[rises ? partner : at] = stepOf(std::move(*kernel), first, second);
        steps.erase(steps.begin() +
                    static_cast<ptrdiff_t>(rises ? at : partner));
        return rises ? partner : at - 1;
      }
    }
    return std::nullopt;
  }

  Plan &plan;
  std::vector<int> numReads;
};

} // namespace

void mergeKernels(Plan &plan) { Merger(plan).mergeIn(plan.steps); }

} // namespace statelift::engine
