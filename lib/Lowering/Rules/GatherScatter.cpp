#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Operands.h"
#include "Lowering/Rules/Padding.h"

namespace statelift::lowering {
namespace {

Expr gatherRule(Node &n, int64_t axis, int64_t batchDims) {
  // TensorFlow has deprecated the attribute, and always checks.
  n.ignore({"validate_indices"});
  checkRows(n, n[1], n[0].extent(axis));
  return take(n[0], n[1], axis, batchDims);
}

int64_t batchDimsOf(Node &n) {
  int64_t count = n.intAttr("batch_dims");
  require(-n[1].rank() <= count && count <= n[1].rank(), "indices of shape ",
          n[1].sizes(), " do not have ", count, " batch dimensions");
  return count < 0 ? count + n[1].rank() : count;
}

/// Emits a check of the index vectors, unless the op's policy is to ignore bad
/// ones. Returns whether it ignores them.
bool checkVectors(Node &n, const Expr &indices, const Sizes &shape) {
  require(indices.extent(-1) <= std::ssize(shape), "indices of length ",
          indices.extent(-1), " do not fit a tensor of shape ", shape);
  if (n.attr("bad_indices_policy") &&
      n.choice("bad_indices_policy", {"IGNORE", "", "DEFAULT", "ERROR"}) == 0)
    return true;
  checkIndices(convert(indices, DType::Int64),
               n.emit.vector(shape.takeFront(indices.dim(-1)), DType::Int64));
  return false;
}

Expr gatherNd(Node &n) {
  n.requireRanks({kNoScalar, kNoScalar});
  bool ignoresBad = checkVectors(n, n[1], n[0].sizes());
  require(n[0].count() > 0 || n[1].sizes().dropBack().product() == 0,
          "there is nothing to gather from a tensor of shape ", n[0].sizes());
  Shape axes = hlo::otherDimensions(n[1].dim(-1), {});
  Expr result = gather(n[0], n[1], axes);
  if (!ignoresBad)
    return result;
  Expr limits = n.emit.vector(n[0].sizes().pick(axes), n[1].dtype());
  Expr valid = reduceMin((n[1] >= 0) & (n[1] < limits), -1);
  return select(broadcastInDim(valid, result.sizes(), allAxes(valid)), result,
                0);
}

/// For a minimum or a maximum, replaces each NaN update by one that has no
/// effect. TensorFlow's kernels compare, and so ignore such an update.
Expr comparable(const Expr &updates, Update update) {
  if (update != larger && update != smaller)
    return updates;
  return replaceNan(updates, update == larger ? -kInfinity : kInfinity);
}

Expr scatterNd(Node &n, const Expr &x, Expr indices, const Expr &updates,
               Update update) {
  // The ops that update in place accept a vector as a batch of single indices.
  if (indices.rank() == 1) {
    require(x.count() == 0 || n.name().starts_with("Resource") ||
                n.name() == "ScatterNdNonAliasingAdd",
            "its indices are a vector; give each index a row of its own");
    indices = expandDims(indices, -1);
  }
  require(x.rank() > 0 && updates.rank() > 0,
          "neither its tensor nor its updates may be a scalar");
  require((indices.count() == 0) == (updates.count() == 0), "indices of shape ",
          indices.sizes(), " do not fit updates of shape ", updates.sizes());
  checkVectors(n, indices, x.sizes());
  return scatter(x, indices, comparable(updates, update), update);
}

Expr scatterVariable(Node &n, Update update) {
  checkRows(n, n[1], n[0].extent(0));
  Sizes shape = joinSizes({n[1].sizes(), n[0].sizes().dropFront()});
  Expr updates = comparable(n[2], update);
  return scatterRows(
      n[0], n[1], updates.rank() == 0 ? broadcastTo(updates, shape) : updates,
      update);
}

Expr subtract(Expr old, Expr update) { return old - update; }

/// Despite their names, the Inplace ops give a new tensor. Their indices wrap
/// around.
Expr updateRows(Node &n, Update update) {
  n.requireRanks({kNoScalar, kVector});
  requireShapes(n, 2, joinSizes({n[1].sizes(), n[0].sizes().dropFront()}));
  Expr rows = floorModulo(n[1], like(n[1], maxSize(n[0].extent(0), 1)));
  return scatterRows(n[0], rows, n[2], update);
}

Expr unravelIndex(Node &n) {
  n.requireRanks({kScalarOrVector, kVector});
  Expr sizes = n[1];
  requireAtRunTime(sizes > 0, "the size ", sizes, " is not positive");
  Expr rest = n[0];
  Exprs coordinates(sizes.dim(0));
  for (int64_t axis : llvm::reverse(llvm::seq(sizes.dim(0)))) {
    Expr size = max(at(sizes, axis), 1);
    Expr quotient = rest / size;
    coordinates[axis] = rest - quotient * size;
    rest = quotient;
  }
  requireAtRunTime((n[0] >= 0) & (rest == 0), "the index ", n[0],
                   " is outside the shape");
  return coordinates.empty()
             ? n.emit.zeros(joinSizes({0, rest.sizes()}), rest.dtype())
             : stack(coordinates, 0);
}

/// Adds the three scatter ops whose names end in `suffix`, which combine by
/// `update`.
void addScatters(RuleTable &ops, StringRef suffix, Update update,
                 Trait traits = Trait::None) {
  ops.add(text("ResourceScatter", suffix), traits | Trait::SkipsPadding,
          [=](Node &n) { return scatterVariable(n, update); });
  ops.add(text("ResourceScatterNd", suffix, " TensorScatter", suffix), traits,
          [=](Node &n) { return scatterNd(n, n[0], n[1], n[2], update); });
}

Expr dynamicStitch(Node &n) {
  int64_t count = n.numInputs() / 2;
  Exprs indices;
  Exprs rows;
  for (int64_t i = 0; i < count; ++i) {
    Expr data = n[count + i];
    require(data.sizes().takeFront(n[i].rank()) == n[i].sizes(),
            "indices of shape ", n[i].sizes(), " do not fit data of shape ",
            data.sizes());
    indices.push_back(flatten(n[i]));
    rows.push_back(reshape(
        data, joinSizes({n[i].count(), data.sizes().dropFront(n[i].rank())})));
  }
  Expr all = concat(indices, 0);
  Expr data = concat(rows, 0);
  Size size =
      knownSizes(max(reduceMax(all, 0), -1), "the largest index")[0] + 1;
  checkIndices(all, size);
  return scatter(
      n.emit.zeros(joinSizes({size, data.sizes().dropFront()}), data.dtype()),
      expandDims(all, -1), data, replace);
}

/// Emits a check that `indices`, which lie within `shape`, are strictly
/// increasing in row-major order.
void checkRowMajor(const Expr &indices, const Sizes &shape) {
  Emitter &emit = indices.emitter();
  Expr places =
      reduceSum(convert(indices, DType::Int64) *
                    emit.vector(shape.rowMajorStrides(), DType::Int64),
                1);
  emit.check(places > padAxis(places, -1, 0, 1, -1),
             "the index of entry {} is repeated or out of order; sort the "
             "entries with tf.sparse.reorder, and merge repeats",
             {emit.iota(places.sizes(), 0)});
}

Expr sparseToDense(Node &n) {
  n.requireRanks({{0, 2}, 1, kScalarOrVector, 0});
  Expr dense = broadcastTo(n[3], n.sizes(1));
  Expr indices = n[0].rank() == 2 ? n[0] : reshape(n[0], {n[0].count(), 1});
  require(indices.extent(1) == dense.rank(), "indices of shape ", n[0].sizes(),
          " do not fit the shape ", dense.sizes());
  if (n[2].rank() == 1)
    requireShape("its vector of values", n[2].sizes(), indices.extent(0));
  checkVectors(n, indices, dense.sizes());
  if (n.flag("validate_indices"))
    checkRowMajor(indices, dense.sizes());
  return scatter(dense, indices, broadcastTo(n[2], indices.extent(0)), replace);
}

} // namespace

void addGatherScatterRules(RuleTable &ops) {
  constexpr Trait kTakesRows = Trait::OnlyMovesElements | Trait::SkipsPadding;
  ops.add("Gather", kTakesRows, [](Node &n) { return gatherRule(n, 0, 0); });
  ops.add("GatherV2", kTakesRows, [](Node &n) {
    n.requireRanks({0}, 2);
    return gatherRule(n, n.integer(2), batchDimsOf(n));
  });
  ops.add(
      "ResourceGather", kTakesRows | Trait::OnlyReadsResources,
      [](Node &n) { return gatherRule(n, batchDimsOf(n), batchDimsOf(n)); });
  ops.add("GatherNd", Trait::OnlyMovesElements, gatherNd);
  ops.add("ResourceGatherNd",
          Trait::OnlyMovesElements | Trait::OnlyReadsResources, gatherNd);

  addScatters(ops, "Update", replace, Trait::OnlyMovesElements);
  addScatters(ops, "Add", add);
  addScatters(ops, "Sub", subtract);
  addScatters(ops, "Max", larger);
  addScatters(ops, "Min", smaller);
  ops.add("ResourceScatterMul", Trait::SkipsPadding,
          [](Node &n) { return scatterVariable(n, multiply); });
  ops.add("ResourceScatterDiv", [](Node &n) {
    n.emit.check(n[2] != 0, "division by zero");
    return scatterVariable(n, [](Expr a, Expr b) { return a / b; });
  });
  ops.add("ScatterNd", [](Node &n) {
    n.requireRanks({1}, 2);
    return scatterNd(n, n.emit.zeros(n.sizes(2), n[1].dtype()), n[0], n[1],
                     add);
  });
  ops.add("ScatterNdNonAliasingAdd",
          [](Node &n) { return scatterNd(n, n[0], n[1], n[2], add); });
  ops.add("InplaceUpdate", Trait::OnlyMovesElements,
          [](Node &n) { return updateRows(n, replace); });
  ops.add("InplaceAdd", [](Node &n) { return updateRows(n, add); });
  ops.add("InplaceSub", [](Node &n) { return updateRows(n, subtract); });
  ops.add("UnravelIndex", unravelIndex);
  ops.add("DynamicStitch ParallelDynamicStitch", Trait::OnlyMovesElements,
          dynamicStitch);
  ops.add("SparseToDense", Trait::OnlyMovesElements, sparseToDense);
}

} // namespace statelift::lowering
