// Finds the work that need not be done in each call, and moves it into
// library.derive ops.
//
// A source is a weight: an unwritten variable, or a constant in memory. A value
// is stable if it depends on nothing but sources. The algorithm has three
// steps:
//
// 1. A forward walk finds the stable values.
// 2. A backward walk starts from the ops that must run in each call. A stable
//    value that one of them reads becomes a root if caching it pays. If not,
//    its op runs in each call too, and the same is asked of that op's operands.
// 3. Roots that share work form a group. Each group is copied, with all that it
//    depends on, into one library.derive, so a write to a variable invalidates
//    only the groups that read it.
//
// No op is changed or reordered within its expression, so each has the result
// that it had.

#include "Dialect/Library/Ops.h"
#include "Dialect/Statelift/Ops.h"
#include "Engine/Rewrite/Fusion.h"
#include "Engine/Rewrite/Prepare.h"
#include "Engine/Rewrite/Rewriting.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/IntEqClasses.h"

namespace statelift::engine {
namespace {

using namespace hlo;

/// A value of up to this size may be larger than what it is derived from.
constexpr int64_t kMaxGrownBytes = 4096;
/// A group whose ops touch fewer elements runs as quickly as it is looked up.
constexpr int64_t kMinGroupElements = 64;

/// Rough costs for each element of a fused expression. Caching the expression
/// leaves one load, and must save at least as much again as another would cost.
/// So `w * mask` and `tanh(w)` are cached, and `w * 2` is not.
constexpr int64_t kLoadCost = 3;
constexpr int64_t kCheapOpCost = 1;
constexpr int64_t kCostlyOpCost = 8;
constexpr int64_t kMinCachedCost = 2 * kLoadCost + kCheapOpCost;
/// A smaller expression is not worth a kernel of its own.
constexpr int64_t kMinUnfusedElements = 1024;

/// A longer chain of views is shared between groups, and not copied into each.
constexpr int kMaxPlainDepth = 8;

struct StableValue {
  /// How many bytes of the sources it is made from. A value that is larger has
  /// grown, as a broadcast or a dequantized matrix has.
  int64_t sourceBytes = 0;
  /// What a kernel spends on an element if the value's op is fused into it.
  int64_t cost = 0;
  /// Whether it is a source, a splat or an iota, or a short chain of views of
  /// one.
  bool isPlain = true;
  /// The length of the longest chain of ops that leads to it.
  int depth = 0;
};

/// Returns the operands of `op`, and the values that its regions capture.
SetVector<Value> inputsOf(Operation *op) {
  SetVector<Value> inputs(llvm::from_range, op->getOperands());
  if (!isa<ShapedOp>(op))
    getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

/// Whether `op` may run ahead of its place, and only once.
bool canRunAhead(Operation *op) {
  // The cache would grow with the number of sizes.
  if (mentionsOpenSize(op))
    return false;
  if (isa<ShapedOp, ConstantOp>(op) || usesLibrary(op))
    return true;
  // A loop in a branch may be endless when the branch is not taken.
  return isa<WhileOp, IfOp, CaseOp>(op) &&
         isa<func::FuncOp>(op->getParentOp()) &&
         !op->walk([](CheckOp) {
              return WalkResult::interrupt();
            }).wasInterrupted();
}

/// Whether the user would first copy a cached operand, to have one of its own.
bool copiesOperand(OpOperand &use) {
  Operation *user = use.getOwner();
  return user->hasTrait<OpTrait::IsTerminator>() || isa<WhileOp>(user) ||
         (isa<DynamicUpdateSliceOp, ScatterOp>(user) &&
          use.getOperandNumber() == 0);
}

int64_t costOfElement(Operation *op) {
  if (!isa<ElementwiseOp>(op))
    return 0;
  bool narrows = isa<ConvertOp>(op) && typicalBytes(op->getResult(0)) <
                                           typicalBytes(op->getOperand(0));
  return isCheap(op) && !narrows ? kCheapOpCost : kCostlyOpCost;
}

class Deriver {
public:
  explicit Deriver(func::FuncOp function)
      : function(function), fusion(function) {}

  void run() {
    for (Value argument : function.getArguments())
      if (isWeight(argument))
        stable[argument] = {typicalBytes(argument), kLoadCost};
    findStableValues(function.front());
    findRoots();
    if (roots.empty())
      return;

    SmallVector<std::pair<Value, Value>> replacements;
    for (const auto &[leader, group] : findGroups())
      if (isWorthLookup(group))
        outline(group, replacements);
    for (auto [root, result] : replacements)
      root.replaceAllUsesWith(result);
    eraseDeadOps(function);
  }

private:
  using Group = SmallVector<Operation *>;

  /// Loops are not entered, since their invariants have been hoisted.
  void findStableValues(Block &block) {
    for (Operation &op : block) {
      ops.push_back(&op);
      SetVector<Value> inputs = inputsOf(&op);
      if (llvm::all_of(inputs,
                       [&](Value input) { return stable.contains(input); }) &&
          canRunAhead(&op)) {
        for (Value result : op.getResults()) {
          StableValue facts = factsOf(result, inputs.getArrayRef());
          stable[result] = facts;
        }
      } else if (isa<IfOp, CaseOp>(op)) {
        // What its branches capture is needed only by the ops that read it.
        entered.insert(&op);
        for (Region &branch : op.getRegions())
          findStableValues(branch.front());
      }
    }
  }

  StableValue factsOf(Value value, ArrayRef<Value> inputs) const {
    if (isWeight(value))
      return {typicalBytes(value), kLoadCost};
    Operation *op = value.getDefiningOp();
    bool isInline = isView(op) || isa<ElementwiseOp, ConstantOp, IotaOp>(op);
    StableValue facts{.cost = isInline ? costOfElement(op) : kMinCachedCost,
                      .isPlain = isInline && !isa<ElementwiseOp>(op)};
    for (Value input : inputs) {
      const StableValue &from = stable.at(input);
      // The operands of an elementwise op are often made from the same bytes.
      facts.sourceBytes = isa<ElementwiseOp>(op)
                              ? std::max(facts.sourceBytes, from.sourceBytes)
                              : facts.sourceBytes + from.sourceBytes;
      facts.depth = std::max(facts.depth, from.depth + 1);
      facts.isPlain &= from.isPlain && facts.depth <= kMaxPlainDepth;
      // What is broadcast is small, and stays in a register or in the cache.
      if (typicalCount(input) >= typicalCount(value))
        facts.cost += fusion.isFused(input) ? from.cost : kLoadCost;
    }
    if (isa<SliceOp, DynamicSliceOp>(op) && typicalCount(value) > 0)
      facts.sourceBytes /=
          typicalCount(op->getOperand(0)) / typicalCount(value);
    facts.sourceBytes = std::min(facts.sourceBytes, typicalBytes(value));
    facts.cost = std::min(facts.cost, kMinCachedCost);
    return facts;
  }

  bool paysToCache(Value value) const {
    const StableValue &facts = stable.at(value);
    Operation *op = value.getDefiningOp();
    if (isa<ConstantOp>(op) ||
        typicalBytes(value) > std::max(facts.sourceBytes, kMaxGrownBytes))
      return false;
    if (fusion.isFused(value))
      return isa<ElementwiseOp>(op) && facts.cost >= kMinCachedCost &&
             typicalCount(value) >= kMinUnfusedElements;
    // It has a kernel of its own, which is saved unless a copy takes its place.
    return facts.cost >= kMinCachedCost ||
           llvm::none_of(value.getUses(), copiesOperand);
  }

  void findRoots() {
    DenseSet<Value> readInEachCall;
    for (Operation *op : llvm::reverse(ops)) {
      if (op->getNumResults() > 0 && stable.contains(op->getResult(0))) {
        auto read = llvm::filter_to_vector(op->getResults(), [&](Value result) {
          return readInEachCall.contains(result);
        });
        if (llvm::all_of(read,
                         [&](Value value) { return paysToCache(value); })) {
          roots.insert_range(read);
          continue;
        }
      }
      if (entered.contains(op))
        readInEachCall.insert_range(op->getOperands());
      else
        readInEachCall.insert_range(inputsOf(op));
    }
  }

  bool hasRoot(Operation *op) const {
    return llvm::any_of(op->getResults(),
                        [&](Value result) { return roots.contains(result); });
  }

  /// Returns the ops of each group, in order. Plain values cost nothing to
  /// repeat, so they join no groups, and each group copies those that it reads.
  MapVector<unsigned, Group> findGroups() const {
    DenseMap<Operation *, unsigned> indexOf;
    for (auto [index, op] : llvm::enumerate(ops))
      indexOf[op] = index;
    llvm::IntEqClasses classes(ops.size());
    DenseSet<Operation *> members;
    for (Operation *op : llvm::reverse(ops)) {
      if (hasRoot(op))
        members.insert(op);
      if (!members.contains(op))
        continue;
      for (Value input : inputsOf(op)) {
        if (stable.at(input).isPlain)
          continue;
        members.insert(input.getDefiningOp());
        classes.join(indexOf.at(op), indexOf.at(input.getDefiningOp()));
      }
    }
    MapVector<unsigned, Group> groups;
    for (auto [index, op] : llvm::enumerate(ops))
      if (members.contains(op))
        groups[classes.findLeader(index)].push_back(op);
    return groups;
  }

  static bool isWorthLookup(const Group &group) {
    int64_t elements = 0;
    for (Operation *op : group) {
      if (isa<WhileOp>(op))
        return true;
      for (Value value :
           llvm::concat<Value>(op->getOperands(), op->getResults()))
        elements += typicalCount(value);
    }
    return elements >= kMinGroupElements;
  }

  /// Copies `op`, after the plain values that it reads.
  void copy(Operation *op, OpBuilder &builder, IRMapping &copies) {
    for (Value input : inputsOf(op)) {
      if (copies.contains(input))
        continue;
      if (!isWeight(input))
        copy(input.getDefiningOp(), builder, copies);
      else if (Operation *constant = input.getDefiningOp();
               constant && constant != &function.front().front())
        constant->moveBefore(&function.front().front());
    }
    builder.clone(*op, copies);
  }

  /// A group that lies in one branch is derived only if that branch is taken.
  void outline(const Group &group,
               SmallVector<std::pair<Value, Value>> &replacements) {
    Block *block = group.front()->getBlock();
    if (llvm::any_of(group,
                     [&](Operation *op) { return op->getBlock() != block; }))
      block = &function.front();
    SmallVector<Value> results;
    for (Operation *op : group)
      for (Value result : op->getResults())
        if (roots.contains(result))
          results.push_back(result);

    // Derivations come first, so that they part no kernels that could merge.
    library::DeriveOp &last = lastDeriveIn[block];
    auto builder = OpBuilder::atBlockBegin(block);
    if (last)
      builder.setInsertionPointAfter(last);
    Location loc = results.back().getLoc();
    last =
        library::DeriveOp::create(builder, loc, ValueRange(results).getTypes());
    builder.createBlock(&last.getBody());
    IRMapping copies;
    for (Operation *op : group)
      copy(op, builder, copies);
    ReturnOp::create(builder, loc,
                     llvm::map_to_vector(results, [&](Value root) {
                       return copies.lookup(root);
                     }));
    for (auto [root, result] : llvm::zip(results, last.getResults()))
      replacements.emplace_back(root, result);
  }

  func::FuncOp function;
  Fusion fusion;
  /// The ops that are in no loop, in order, and the branching ops among them
  /// whose own ops are listed too.
  std::vector<Operation *> ops;
  DenseSet<Operation *> entered;
  DenseMap<Value, StableValue> stable;
  DenseSet<Value> roots;
  DenseMap<Block *, library::DeriveOp> lastDeriveIn;
};

} // namespace

void deriveValues(func::FuncOp function) {
  function.getContext()->loadDialect<library::LibraryDialect>();
  Deriver(function).run();
}

} // namespace statelift::engine
