#include "Lowering/Rules/ItemShapes.h"

#include "Dialect/TF/ArrayAccess.h"
#include "Lowering/Proofs/KnownFlags.h"
#include "Lowering/Rules/Guesses.h"
#include "Lowering/Rules/Operands.h"

namespace statelift::lowering {
namespace {

enum Fact : uint8_t { HasSetItem, ComputedSizes };

Lowered factOf(const Expr &value) {
  Lowered fact(value);
  fact.form = Lowered::Form::Fact;
  return withConstants(fact);
}

/// Returns the list's element_shape if that is computed at run time, and
/// otherwise null.
Expr computedSizes(Emitter &emit, const Lowered &list) {
  return list.facts.size() > ComputedSizes
             ? list.facts[ComputedSizes].tensor(emit) - 1
             : Expr();
}

/// Returns, for each axis, whether the two sizes are equal or either is
/// unknown.
Expr agree(const Expr &sizes, const Sizes &shape) {
  Expr other = sizes.emitter().vector(shape, DType::Int64);
  return (sizes == -1) | (other == -1) | (sizes == other);
}

} // namespace

PartialSizes partialShape(Node &n, int64_t index) {
  Expr sizes = n[index];
  return toPartialSizes(sizes.isKnown() ? n.sizes(index)
                                        : Sizes::filled(sizes.size(), -1),
                        sizes.rank());
}

void declareItemShape(Node &n, Lowered &list, int64_t index) {
  list.itemShape = partialShape(n, index);
  list.isItemShapeFinal = n[index].isKnown();
  if (list.isItemShapeFinal)
    return;
  Expr sizes = convert(n[index], DType::Int64);
  n.emit.check(list.itemShape ? sizes >= -1 : sizes == -1,
               "its element_shape holds {}; give a vector of sizes, or -1 for "
               "any shape",
               {sizes});
  if (list.itemShape)
    list.facts = {factOf(n.emit.scalar(0.0, DType::Bool)), factOf(sizes + 1)};
}

void admitItems(Emitter &emit, Lowered &list, const Sizes &shape, Size count) {
  merge(list.itemShape, shape);
  if (Expr sizes = computedSizes(emit, list))
    requireAtRunTime(agree(sizes, shape),
                     "the list's items cannot have the shape ", shape,
                     ", since its element_shape has the size ", sizes);
  if ((list.facts.empty() && isComplete(list.itemShape)) || count == 0)
    return;
  list.facts.resize(std::max<size_t>(list.facts.size(), 1));
  list.facts[HasSetItem] = factOf(emit.scalar(1.0, DType::Bool));
}

void checkAskedShape(Node &n, const Lowered &list, int64_t index) {
  // Whether a mismatch is an error depends on the op and on which items are
  // set, so that is left to the host.
  Sizes shape = rowSizesOf(list.children[0].shape);
  PartialSizes asked = partialShape(n, index);
  if (!areCompatible(asked, shape))
    throw NotStatic(text("the list has items of shape ", shape.samples(),
                         ", but is read as if of ", asked->samples()),
                    "give the read their shape");
  if (n[index].isKnown())
    return;
  Expr sizes = convert(n[index], DType::Int64);
  Expr fits = asked ? agree(sizes, shape) : sizes == -1;
  guessShape(n, reduceMin(fits, allAxes(fits)),
             shape.isFixed()
                 ? text("the list has items of shape ", shape,
                        ", but is read as if of another")
                 : "the list is read as if its items had another shape");
}

void checkHasShape(Node &n, const Lowered &list, const PartialSizes &asked) {
  // The pieces of a split need not have the list's number of rows.
  if (!areCompatible(list.itemShape, asked))
    return;
  PartialSizes said = merge(list.itemShape, asked);
  Expr sizes = computedSizes(n.emit, list);
  if (isComplete(said) || tf::ArrayAccess::of(n).isGradient ||
      (!list.isItemShapeFinal && !sizes))
    return;
  Expr hasShape = list.facts.empty() ? n.emit.scalar(0.0, DType::Bool)
                                     : list.facts[HasSetItem].tensor(n.emit);
  if (isKnownTrue(hasShape))
    return;
  if (sizes && said)
    hasShape =
        hasShape |
        reduceMin((sizes >= 0) | (n.emit.vector(*said, DType::Int64) >= 0), 0);
  n.emit.check(hasShape, "the list is read before any write gives its items a "
                         "shape; set its element_shape");
}

} // namespace statelift::lowering
