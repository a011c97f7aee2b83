// Sparse tensors: a matrix of indices, a vector of values and a dense shape.
// The shape stays a run-time value unless a result's shape depends on it.

#include "Lowering/Rules/Operands.h"
#include "Lowering/Rules/Segments.h"

namespace statelift::lowering {
namespace {

void checkSizes(const Expr &shape) {
  shape.emitter().check(shape >= 0, "the size {} is negative", {shape});
}

/// Emits a check that a sparse tensor with entries has no size of zero.
void checkHasRoom(const Expr &indices, const Expr &shape) {
  if (indices.extent(0) > 0)
    shape.emitter().check(shape != 0,
                          "a sparse tensor with a size of 0 has entries");
}

struct Sparse {
  Sparse(const Expr &indices, const Expr &values, const Expr &shape)
      : indices(convert(indices, DType::Int64)), values(values),
        shape(convert(shape, DType::Int64)) {
    requireSparse(indices, values, shape);
  }
  /// Takes the parts from the op's first three inputs.
  explicit Sparse(Node &n) : Sparse(n[0], n[1], n[2]) {}

  int64_t rank() const { return shape.size(); }

  Sparse reordered() const {
    Exprs sorted = sortByRows(indices, {values});
    return {sorted[0], sorted[1], shape};
  }

  Expr indices, values, shape;
};

Expr stridesOf(const Expr &shape) {
  Expr sizes = reverse(shape, 0);
  return reverse(scan(padAxis(sizes, 1, 0, 1, -1), 0, multiply), 0);
}

Exprs sparseReshape(Node &n) {
  Expr indices = n[0];
  Expr from = n[1];
  Expr asked = n[2];
  require(from.rank() == 1 && asked.rank() == 1 && indices.rank() == 2 &&
              indices.extent(1) == from.count(),
          "indices of shape ", indices.sizes(),
          " do not fit a sparse tensor of rank ", from.count());
  Expr isMissing = asked == -1;
  Expr given = select(isMissing, 1, asked);
  for (const Expr &sizes : {from, given}) {
    checkSizes(sizes);
    n.emit.check(reduceProduct(convert(sizes, DType::Float64), 0) < 0x1p63,
                 "a sparse tensor's size is beyond the range of int64");
  }
  checkHasRoom(indices, from);
  Expr size = reduceProduct(from, 0);
  Expr known = reduceProduct(given, 0);
  n.emit.check(reduceSum(convert(isMissing, DType::Int64), 0) <= min(known, 1),
               "a size of -1 cannot be inferred beside another, or beside a 0");
  Expr to = select(isMissing, size / max(known, 1), asked);
  n.emit.check(reduceProduct(to, 0) == size,
               "a sparse tensor of {} elements cannot take a shape of {}",
               {size, reduceProduct(to, 0)});

  Expr places = reduceSum(indices * stridesOf(from), 1, Keep);
  Expr moved = places / max(stridesOf(to), 1);
  // As in TensorFlow, out-of-range indices are unchanged if the shape is
  // unchanged. Otherwise their excess ends up in the first axis.
  moved = select(n.emit.iota(to.sizes(), 0) == 0, moved, moved % max(to, 1));
  if (to.count() == from.count())
    moved = select(reduceMin(to == from, 0), indices, moved);
  return {moved, to};
}

Exprs sparseConcat(Node &n) {
  int64_t count = n.numInputs() / 3;
  Expr first = n[2 * count];
  int64_t axis = n.intAttr("concat_dim");
  require(-first.size() <= axis && axis < first.size(),
          "a sparse tensor of rank ", first.size(), " has no axis ", axis);
  Expr isAxis =
      n.emit.iota(first.sizes(), 0) == (axis + first.size()) % first.size();
  Expr offset = like(first, 0);
  Exprs indices;
  Exprs values;
  for (int64_t i = 0; i < count; ++i) {
    Sparse part(n[i], n[count + i], n[2 * count + i]);
    require(part.rank() == first.size(), "its inputs differ in rank");
    checkSizes(part.shape);
    checkHasRoom(part.indices, part.shape);
    n.emit.check(isAxis | (part.shape == first),
                 "its inputs have sizes {} and {} along another axis",
                 {first, part.shape});
    indices.push_back(part.indices + offset);
    values.push_back(part.values);
    offset = offset + select(isAxis, part.shape, 0);
  }
  Sparse all = Sparse(concat(indices, 0), concat(values, 0),
                      select(isAxis, offset, first))
                   .reordered();
  return {all.indices, all.values, all.shape};
}

Expr denseMatMul(Node &n) {
  Sparse a(n);
  require(a.rank() == 2 && n[3].rank() == 2, "its operands must be matrices");
  Expr b = n.flag("adjoint_b") ? conj(transpose(n[3], {1, 0})) : n[3];
  bool isAdjoint = n.flag("adjoint_a");
  int64_t outer = isAdjoint ? 1 : 0;
  int64_t inner = 1 - outer;
  Expr given = at(a.shape, inner);
  requireAtRunTime(given == b.extent(0), "the inner sizes ", given, " and ",
                   b.extent(0), " differ");
  checkIndices(a.indices, a.shape);
  Expr terms = expandDims(isAdjoint ? conj(a.values) : a.values, 1) *
               take(b, at(a.indices, inner, 1), 0);
  return bySegment(terms, at(a.indices, outer, 1),
                   knownSizes(at(a.shape, outer), "the number of rows")[0], 0,
                   add);
}

Expr denseAdd(Node &n) {
  Sparse a(n);
  require(a.rank() == n[3].rank(), "its operands differ in rank");
  Expr sizes = n.emit.vector(n[3].sizes(), DType::Int64);
  n.emit.check(a.shape == sizes, "its operands have sizes {} and {}",
               {a.shape, sizes});
  checkIndices(a.indices, a.shape);
  return scatter(n[3], a.indices, a.values, add);
}

/// Applies the elementwise op `name` to each entry and the element of the
/// broadcast dense operand at the same index.
Results withDense(Node &n, StringRef name) {
  Sparse x(n);
  int64_t added = x.rank() - n[3].rank();
  require(added >= 0, "a tensor of shape ", n[3].sizes(),
          " does not broadcast to a sparse one of rank ", x.rank());
  Expr dense =
      reshape(n[3], joinSizes({Sizes::filled(added, 1), n[3].sizes()}));
  Expr sizes = n.emit.vector(dense.sizes(), DType::Int64);
  n.emit.check((sizes == 1) | (sizes == x.shape),
               "the size {} does not broadcast to {}", {sizes, x.shape});
  checkIndices(x.indices, x.shape);
  if (name == "Div")
    n.emit.check(dense != 0, "division by zero");
  Expr picked = gather(dense, select(sizes == 1, 0, x.indices), allAxes(dense));
  Node elementwise = n.with({x.values, picked});
  return RuleTable::get().find(name)->lower(elementwise);
}

/// Returns a dense tensor in which values with the same index are combined, and
/// all other elements are zero.
Expr collect(const Expr &indices, const Expr &values, const Sizes &shape,
             Update update) {
  Expr start = values.emitter().zeros(shape, values.dtype());
  if (update == larger)
    start = scatter(start, indices, values, replace);
  return scatter(start, indices, values, update);
}

/// Returns the entries with the reduced axes removed from their indices or,
/// under keep_dims, set to zero.
Sparse projected(Node &n) {
  Sparse x(n);
  checkSizes(x.shape);
  Shape reduced = n.integers(3, kScalarOrVector);
  for (int64_t &axis : reduced) {
    require(-x.rank() <= axis && axis < x.rank(), "a sparse tensor of rank ",
            x.rank(), " has no axis ", axis);
    axis += axis < 0 ? x.rank() : 0;
  }
  Expr kept = n.emit.vector(hlo::otherDimensions(x.rank(), reduced));
  if (!n.flag("keep_dims"))
    return {take(x.indices, kept, 1), x.values, take(x.shape, kept, 0)};
  Expr isKept =
      scatterRows(like(x.shape, 0), kept,
                  n.emit.full(kept.sizes(), 1.0, DType::Int64), replace) == 1;
  return {select(isKept, x.indices, 0), x.values, select(isKept, x.shape, 1)};
}

void addReduction(RuleTable &ops, StringRef name, Update update) {
  ops.addWidened(name, [=](Node &n) {
    Sparse x = projected(n);
    checkIndices(x.indices, x.shape);
    return collect(x.indices, x.values, knownSizes(x.shape, "its dense shape"),
                   update);
  });
  ops.addWidened(text(name, "Sparse"), [=](Node &n) {
    Sparse x = projected(n);
    Expr ids = rankRows(x.indices);
    int64_t count = countDistinctRows(x.indices);
    return Exprs{bySegment(x.indices, ids, count, 0, replace),
                 collect(expandDims(ids, 1), x.values, count, update), x.shape};
  });
}

Expr sparseSoftmax(Node &n) {
  Sparse x = Sparse(n).reordered();
  require(x.rank() >= 2, "it needs a sparse tensor of at least rank 2");
  checkSizes(x.shape);
  Expr ids = rankSortedRows(sliceAxis(x.indices, 1, 0, x.rank() - 1));
  auto overRow = [&](const Expr &values, Update update) {
    return take(collect(expandDims(ids, 1), values, ids.sizes(), update), ids,
                0);
  };
  // Shifting by the row maximum keeps exp finite.
  Expr weights = exp(x.values - overRow(x.values, larger));
  return weights / overRow(weights, add);
}

/// Returns, for each row of `wanted`, the last row of `sorted` that does not
/// sort after it, or else the first.
Expr searchRows(const Expr &sorted, const Expr &wanted) {
  Emitter &emit = sorted.emitter();
  // Each search has a first row, and all have one number of rows left.
  auto halve = [&](const Exprs &state) {
    Expr half = state[1] / 2;
    Expr middle = state[0] + half;
    return Exprs{
        select(precedes(wanted, take(sorted, middle, 0)), state[0], middle),
        state[1] - half};
  };
  return emit.iterate(
      {emit.zeros({wanted.extent(0)}, DType::Int32),
       emit.number(sorted.extent(0))},
      [](const Exprs &state) { return state[1] > 1; }, halve)[0];
}

/// The entries of a sparse tensor, in order, to be looked up by their indices.
class Entries {
public:
  Entries(const Expr &givenIndices, const Expr &givenValues) {
    requireShape("its gradient", givenValues.sizes(), givenIndices.extent(0));
    Exprs sorted = sortByRows(givenIndices, {givenValues});
    indices = sorted[0], values = sorted[1];
    if (Size count = values.count(); count > 0)
      values.emitter().check(precedes(sliceAxis(indices, 0, 0, count - 1),
                                      sliceAxis(indices, 0, 1, count)),
                             "a sparse tensor has two entries at one index");
  }

  struct Found {
    /// The tensor's element at each index, which is zero where it has no entry.
    Expr elements;
    /// For each entry, whether it was asked for.
    Expr isUsed;
  };
  Found find(const Expr &wanted) const {
    require(wanted.extent(1) == indices.extent(1), "indices of shapes ",
            wanted.sizes(), " and ", indices.sizes(), " differ in rank");
    Emitter &emit = wanted.emitter();
    Expr unused = emit.zeros(values.sizes(), DType::Bool);
    if (values.count() == 0)
      return {emit.zeros({wanted.extent(0)}, values.dtype()), unused};
    Expr rows = searchRows(indices, wanted);
    Expr isHeld = reduceMin(take(indices, rows, 0) == wanted, 1);
    return {select(isHeld, take(values, rows, 0), 0),
            scatterRows(unused, rows, isHeld, larger)};
  }

private:
  Expr indices, values;
};

Exprs addGrad(Node &n) {
  n.requireRanks({1, 2, 2, 2});
  Entries sum(n[3], n[0]);
  return {sum.find(n[1]).elements, sum.find(n[2]).elements};
}

Expr sliceGrad(Node &n) {
  n.requireRanks({1, 2, 1, 2});
  requireShape("its start", n[2].sizes(), n[1].extent(1));
  Entries::Found found = Entries(n[3], n[0]).find(n[1] - n[2]);
  n.emit.check(found.isUsed, "an entry of the slice is not one of the input's");
  return found.elements;
}

Exprs fillEmptyRowsGrad(Node &n) {
  n.requireRanks({1, 1});
  checkIndices(n[0], n[1].extent(0));
  Expr passed = take(n[1], n[0], 0);
  return {passed,
          reduceSum(scatterRows(n[1], n[0], like(passed, 0), replace), 0)};
}

Exprs raggedToSparse(Node &n) {
  Expr values = n[-1];
  require(n.numInputs() > 1 && values.rank() > 0, "it has no ragged dimension");
  // The coordinates and the sizes are found from the last axis to the first.
  Exprs coordinates;
  Exprs sizes;
  auto addAxis = [&](const Expr &coordinate, const Expr &size) {
    coordinates.push_back(flatten(convert(coordinate, DType::Int64)));
    sizes.push_back(convert(size, DType::Int64));
  };
  for (int64_t axis = values.rank() - 1; axis > 0; --axis)
    addAxis(n.emit.iota(values.sizes(), axis),
            n.emit.number(values.extent(axis), DType::Int64));
  Expr places = n.emit.iota(values.sizes(), 0, n[0].dtype());
  Size count = values.extent(0);
  for (int64_t input = n.numInputs() - 2; input >= 0; --input) {
    Expr splits = n[input];
    Expr rows = take(rowsOfValues(splits, count), places, 0);
    Expr lengths = splits - padAxis(splits, 0, 0, 1, -1);
    addAxis(places - take(splits, rows, 0), reduceMax(lengths, 0));
    places = rows;
    count = splits.count() - 1;
  }
  addAxis(places, n.emit.number(count, DType::Int64));
  return {reverse(stack(coordinates, 1), 1), flatten(values),
          reverse(stack(sizes, 0), 0)};
}

} // namespace

void addSparseRules(RuleTable &ops) {
  ops.add("SparseReshape", sparseReshape);
  ops.add("SparseReorder", Trait::OnlyMovesElements, [](Node &n) {
    Sparse x = Sparse(n).reordered();
    return Exprs{x.indices, x.values};
  });
  ops.add("SparseConcat", Trait::OnlyMovesElements, sparseConcat);
  ops.add("RaggedTensorToSparse", Trait::OnlyMovesElements, raggedToSparse);

  ops.addWidened("SparseTensorDenseMatMul", denseMatMul);
  ops.add("SparseTensorDenseAdd", denseAdd);
  for (const char *name : {"Add", "Mul", "Div"})
    ops.add(text("SparseDenseCwise", name),
            [=](Node &n) { return withDense(n, name); });
  addReduction(ops, "SparseReduceSum", add);
  addReduction(ops, "SparseReduceMax", larger);
  ops.addWidened("SparseSoftmax", sparseSoftmax);

  ops.add("SparseAddGrad", addGrad);
  ops.add("SparseSliceGrad", sliceGrad);
  ops.addWidened("SparseFillEmptyRowsGrad RaggedFillEmptyRowsGrad",
                 fillEmptyRowsGrad);
}

} // namespace statelift::lowering
