// Sorting by a comparator. The engine sorts only by keys, so the keys are
// recovered from the usual comparators. Any other gets a sorting network.

#include "Lowering/Rules/Delegation.h"
#include "Lowering/Rules/Xla/Operations.h"

namespace statelift::lowering::xla {
namespace {

using hlo::CompareOp;
using hlo::Direction;

/// Tells which values of a comparator are one formula, of either element.
class Formulas {
public:
  enum Side : uint8_t { Neither = 0, Left = 1, Right = 2 };

  explicit Formulas(const Computation &precedes) {
    for (auto [index, argument] : llvm::enumerate(precedes.arguments))
      for (auto [part, value] : llvm::enumerate(argument.parts()))
        all[value] = {numberOf({0, index / 2, part}), index % 2 ? Right : Left};
    for (Operation *step : precedes.steps) {
      Key key{address(step->getName()), address(step->getAttrDictionary()),
              address(step->getResult(0).getType())};
      unsigned sides = Neither;
      for (Value operand : step->getOperands()) {
        key.push_back(all[operand].number);
        sides |= all[operand].sides;
      }
      all[step->getResult(0)] = {numberOf(key), sides};
    }
  }

  /// Whether `op` compares a formula of one element with that of the other.
  bool isSymmetric(CompareOp op) const {
    Entry a = all.at(op.getLhs());
    Entry b = all.at(op.getRhs());
    return a.number == b.number && std::min(a.sides, b.sides) == Left &&
           std::max(a.sides, b.sides) == Right;
  }
  bool isOfLeft(Value value) const { return all.at(value).sides == Left; }
  bool areAlike(Value a, Value b) const {
    return all.at(a).number == all.at(b).number;
  }

private:
  using Key = std::vector<uintptr_t>;
  struct Entry {
    size_t number;
    unsigned sides;
  };

  static uintptr_t address(auto handle) {
    return reinterpret_cast<uintptr_t>(handle.getAsOpaquePointer());
  }
  size_t numberOf(const Key &key) {
    return numbers.try_emplace(key, numbers.size()).first->second;
  }

  std::map<Key, size_t> numbers;
  DenseMap<Value, Entry> all;
};

struct Keys {
  /// Values of the comparator, the most significant first.
  SmallVector<Value> values;
  SmallVector<bool> descends;
};

/// Matches `a0 < b0 || (a0 == b0 && (a1 < b1 || ...))`.
std::optional<Keys> keysOf(const Computation &precedes) {
  Formulas formulas(precedes);
  Keys keys;
  auto comparison = [&](Value value) {
    auto op = value.getDefiningOp<CompareOp>();
    return op && formulas.isSymmetric(op) ? op : nullptr;
  };
  auto addKey = [&](Value value) {
    CompareOp op = comparison(value);
    if (!op || !llvm::is_contained({Direction::LT, Direction::GT},
                                   op.getComparisonDirection()))
      return false;
    keys.values.push_back(op.getLhs());
    keys.descends.push_back((op.getComparisonDirection() == Direction::GT) ==
                            formulas.isOfLeft(op.getLhs()));
    return true;
  };
  for (Value rest = precedes.results[0].value(); !addKey(rest);) {
    auto either = rest.getDefiningOp<hlo::OrOp>();
    auto both = either ? either.getRhs().getDefiningOp<hlo::AndOp>() : nullptr;
    CompareOp tie = both ? comparison(both.getLhs()) : nullptr;
    if (!tie || tie.getComparisonDirection() != Direction::EQ ||
        !addKey(either.getLhs()) ||
        !formulas.areAlike(tie.getLhs(), keys.values.back()))
      return std::nullopt;
    rest = both.getRhs();
  }
  return keys;
}

Expr inOrder(const Expr &x, const Expr &order) {
  return take(x, order, -1, x.rank() - 1);
}

Exprs allInOrder(Exprs rows, const Expr &order) {
  for (Expr &x : rows)
    x = inOrder(x, order);
  return rows;
}

/// Stable sorts from the least significant key on add up to one by all keys.
Expr orderByKeys(const Exprs &keys, ArrayRef<bool> descends) {
  Expr order = argSort(keys.back(), descends.back());
  for (size_t i = keys.size() - 1; i-- > 0;)
    order = inOrder(order, argSort(inOrder(keys[i], order), descends[i]));
  return order;
}

/// A bitonic network in the form whose every exchange ascends, so that places
/// beyond the row can be left out.
Expr orderByNetwork(const Exprs &rows, const Computation &precedes) {
  Emitter &emit = rows[0].emitter();
  Size length = rows[0].extent(-1);
  Expr one = emit.scalar(1.0, DType::Int64);
  auto exchange = [&](const Exprs &state) {
    auto [order, run, distance] = std::tie(state[0], state[1], state[2]);
    Expr place = emit.iota(length, 0, DType::Int64);
    Expr partner = place ^ select(distance == run, 2 * run - 1, distance);
    partner = select(partner < length, partner, place);
    Expr other = take(order, partner, -1);
    Expr first = select(place < partner, order, other);
    Expr second = select(place < partner, other, order);
    Exprs forward;
    Exprs backward;
    for (const Expr &x : rows) {
      Exprs pair{inOrder(x, first), inOrder(x, second)};
      llvm::append_range(forward, pair);
      llvm::append_range(backward, llvm::reverse(pair));
    }
    Expr isAfter = precedes(backward)[0];
    Expr swaps =
        select(isAfter == precedes(forward)[0], second < first, isAfter);
    return Exprs{select(swaps, other, order),
                 select(distance == 1, 2 * run, run),
                 select(distance == 1, 2 * run, distance / 2)};
  };
  return emit.iterate(
      {emit.iota(rows[0].sizes(), rows[0].axis(-1)), one, one},
      [&](const Exprs &state) { return state[1] < length; }, exchange)[0];
}

Exprs sortAlong(Exprs inputs, int64_t axis,
                function_ref<Expr(const Exprs &)> orderOfRows) {
  Sizes shape = inputs[0].sizes();
  for (Expr &x : inputs) {
    require(x.sizes() == shape, "the shapes ", shape, " and ", x.sizes(),
            " differ");
    x = moveAxis(x, axis, -1);
  }
  if (shape.product() != 0)
    inputs = allInOrder(inputs, orderOfRows(inputs));
  for (Expr &x : inputs)
    x = moveAxis(x, -1, axis);
  return inputs;
}

} // namespace

Expr totalOrder(const Expr &x) {
  if (!isFloat(x.dtype()))
    return x;
  Expr bits = bitcast(x, *findDType(Kind::Signed, sizeOf(x.dtype())));
  return select(bits < 0, bits ^ like(bits, kInfinity), bits);
}

Exprs sortBy(const Exprs &inputs, int64_t axis, const Computation &precedes) {
  precedes.requirePredicate();
  return sortAlong(inputs, axis, [&](const Exprs &rows) {
    std::optional<Keys> keys = keysOf(precedes);
    return keys ? orderByKeys(precedes.evaluate(keys->values, paired(rows)),
                              keys->descends)
                : orderByNetwork(rows, precedes);
  });
}

Exprs sortByFirst(const Exprs &inputs, int64_t axis) {
  require(!isComplex(inputs[0].dtype()), ErrorKind::Unsupported,
          "complex numbers have no order");
  return sortAlong(inputs, axis, [](const Exprs &rows) {
    return argSort(totalOrder(rows[0]));
  });
}

Exprs topK(const Expr &x, Size count) {
  require(!isComplex(x.dtype()), ErrorKind::Unsupported,
          "complex numbers have no order");
  Expr keys = totalOrder(x);
  Expr order = lowerAs("TopKV2", {keys, x.emitter().number(count)},
                       {keys.dtype(), DType::Int32})[1];
  return {inOrder(x, order), order};
}

} // namespace statelift::lowering::xla
