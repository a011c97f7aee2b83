// Gathers and scatters of windows. The builder's index only single places along
// an axis, so a longer window gets an index for each of its places. Axes that a
// window spans whole need none.

#include "Lowering/Rules/Xla/Operations.h"

namespace statelift::lowering::xla {
namespace {

using hlo::otherDimensions;

/// The places of all the windows of one op.
struct Windows {
  Windows(const Expr &x, Expr indices, const IndexAxes &axes) {
    require(0 <= axes.vector && axes.vector <= indices.rank(),
            "indices of shape ", indices.sizes(), " have no axis ",
            axes.vector);
    requireAxes(axes.indicesBatch, indices.rank());
    indices = signedIndices(indices);
    if (x.count() > INT32_MAX)
      indices = convert(indices, DType::Int64);
    indices = axes.vector == indices.rank()
                  ? expandDims(indices, -1)
                  : moveAxis(indices, axes.vector, -1);
    dtype = indices.dtype();
    batch = indices.sizes().dropBack();

    Shape dropped = join({axes.collapsed, axes.operandBatch});
    requireAxes(dropped, x.rank());
    requireAxes(join({axes.indexed, axes.operandBatch}), x.rank());
    kept = otherDimensions(x.rank(), dropped);
    rank = std::ssize(batch) + std::ssize(kept);
    requireAxes(axes.window, rank);
    require(axes.window.size() == kept.size() &&
                indices.extent(-1) == std::ssize(axes.indexed) &&
                axes.operandBatch.size() == axes.indicesBatch.size() &&
                !llvm::is_contained(axes.indicesBatch, axes.vector),
            "its dimension numbers do not fit an operand of shape ", x.sizes(),
            " and indices of shape ", indices.sizes());
    batchPlaces = otherDimensions(rank, axes.window);
    placeOf.resize(x.rank());
    for (auto [axis, place] : llvm::zip(kept, axes.window))
      placeOf[axis] = place;

    starts.resize(x.rank());
    for (auto [component, axis] : llvm::enumerate(axes.indexed))
      starts[axis] = at(indices, component, -1);
    for (auto [axis, shared] :
         llvm::zip(axes.operandBatch, axes.indicesBatch)) {
      int64_t along = shared - (shared > axes.vector);
      require(batch[along] == x.extent(axis), "the shapes ", x.sizes(), " and ",
              indices.sizes(), " do not share their batch");
      starts[axis] = x.emitter().iota(batch, along, dtype);
    }
  }

  void setSizes(const Expr &x, const Sizes &given) {
    require(std::ssize(given) == x.rank(), "a window of shape ", given,
            " does not fit in a tensor of shape ", x.sizes());
    sizes = Sizes::filled(x.rank(), 1);
    for (int64_t axis : kept) {
      sizes[axis] = given[axis];
      require(0 <= sizes[axis] && sizes[axis] <= x.extent(axis),
              "a window of shape ", given,
              " does not fit in a tensor of shape ", x.sizes());
    }
  }

  bool isKept(int64_t axis) const { return llvm::is_contained(kept, axis); }
  bool spans(const Expr &x, int64_t axis) const {
    return isKept(axis) && sizes[axis].is(x.extent(axis));
  }
  Shape keptOf(Dims axes) const {
    Shape found;
    llvm::copy_if(axes, std::back_inserter(found),
                  [&](int64_t axis) { return isKept(axis); });
    return found;
  }

  /// Returns an index vector into `axes` for each window, and for each place in
  /// it along those axes.
  Expr indexVectors(Emitter &emit, Dims axes) const {
    Sizes shape = joinSizes({batch, sizes.pick(keptOf(axes))});
    if (axes.empty())
      return emit.zeros(joinSizes({shape, 0}), dtype);
    int64_t along = std::ssize(batch);
    Exprs components;
    for (int64_t axis : axes) {
      Expr index = starts[axis]
                       ? broadcastInDim(starts[axis], shape,
                                        otherDimensions(batch.size(), {}))
                       : emit.zeros(shape, dtype);
      components.push_back(
          isKept(axis) ? index + emit.iota(shape, along++, dtype) : index);
    }
    return stack(components, -1);
  }

  bool isSingle() const { return batch.product().is(1); }
  /// Returns the start of the only window along each axis of `x`.
  Exprs onlyStarts(const Expr &x) const {
    Exprs scalars;
    for (auto [axis, start] : llvm::enumerate(starts))
      scalars.push_back(start && !spans(x, axis)
                            ? reshape(start, {})
                            : x.emitter().scalar(0.0, dtype));
    return scalars;
  }

  /// Returns where the batch and these axes of the operand lie in a gather's
  /// result or a scatter's updates.
  Shape placesOf(Dims axes) const { return hlo::pick(placeOf, axes); }

  DType dtype;
  Sizes batch, sizes;
  /// The axes of the operand that a window has.
  Shape kept;
  /// The rank of the result or the updates, and the places there of the batch.
  int64_t rank;
  Shape batchPlaces, placeOf;
  /// For each axis of the operand, a tensor of the batch's shape, or null for
  /// 0.
  Exprs starts;
};

Expr scatterOnce(const Expr &x, const Windows &windows, const Expr &updates,
                 const Expr &isInside, const Computation &combine) {
  Exprs starts = windows.onlyStarts(x);
  Expr old = dynamicSlice(x, starts, windows.sizes);
  Expr next = combine({old, reshape(updates, windows.sizes)})[0];
  return dynamicUpdate(x, select(reshape(isInside, {}), next, old), starts);
}

} // namespace

Expr signedIndices(const Expr &indices) {
  DType dtype = indices.dtype();
  require(isInteger(dtype), "its indices are ", dtype, ", not integers");
  if (dtype == DType::Int32 || sizeOf(dtype) < 4)
    return convert(indices, DType::Int32);
  return convert(dtype == DType::UInt64 ? min(indices, INT64_MAX) : indices,
                 DType::Int64);
}

Expr gatherWindows(Expr x, const Expr &indices, const IndexAxes &axes,
                   const Sizes &window) {
  Windows windows(x, indices, axes);
  windows.setSizes(x, window);
  auto inOrder = [](const Expr &result, Dims places) {
    return transpose(result, inversePermutation(places));
  };
  if (windows.isSingle() && x.count() != 0)
    return inOrder(
        reshape(dynamicSlice(x, windows.onlyStarts(x), windows.sizes),
                joinSizes({windows.batch, windows.sizes.pick(windows.kept)})),
        join({windows.batchPlaces, windows.placesOf(windows.kept)}));

  Shape indexed;
  for (int64_t axis : allAxes(x)) {
    Expr &start = windows.starts[axis];
    if (!windows.isKept(axis) || (start && !windows.spans(x, axis)))
      indexed.push_back(axis);
    else
      x = sliceAxis(x, axis, 0, windows.sizes[axis]);
    if (start && windows.isKept(axis))
      start = clamp(start, 0, x.extent(axis) - windows.sizes[axis]);
  }
  Shape whole = otherDimensions(x.rank(), indexed);
  size_t before = indexed.empty() ? 0 : indexed.front();
  return inOrder(
      gather(x, windows.indexVectors(x.emitter(), indexed), indexed),
      join({windows.placesOf(Dims(whole).take_front(before)),
            windows.batchPlaces, windows.placesOf(windows.keptOf(indexed)),
            windows.placesOf(Dims(whole).drop_front(before))}));
}

Expr scatterWindows(const Expr &x, const Expr &indices, const Expr &updates,
                    const IndexAxes &axes, const Computation &combine) {
  Emitter &emit = x.emitter();
  Windows windows(x, indices, axes);
  require(updates.dtype() == x.dtype() && updates.rank() == windows.rank &&
              updates.sizes().pick(windows.batchPlaces) == windows.batch,
          "updates of ", updates.dtype(), " and the shape ", updates.sizes(),
          " do not fit its operand and indices");
  combine.requireResults({x});
  Sizes window = Sizes::filled(x.rank(), 1);
  for (int64_t axis : windows.kept)
    window[axis] = updates.extent(windows.placeOf[axis]);
  windows.setSizes(x, window);
  if (x.count() == 0 || updates.count() == 0)
    return x;
  Expr ordered = transpose(
      updates, join({windows.batchPlaces, windows.placesOf(windows.kept)}));

  // The builder's scatter skips a single place that is out of range by itself.
  Expr isInside = emit.full(windows.batch, 1.0, DType::Bool);
  bool needsMask = false;
  int64_t depth = std::min<int64_t>(x.rank(), 1);
  for (int64_t axis : allAxes(x)) {
    if (const Expr &start = windows.starts[axis]) {
      isInside = isInside & (start >= 0) &
                 (start <= x.extent(axis) - windows.sizes[axis]);
      needsMask |= windows.isKept(axis);
    }
    if (!windows.spans(x, axis))
      depth = axis + 1;
  }
  if (windows.isSingle())
    return scatterOnce(x, windows, ordered, isInside, combine);
  require(!isComplex(x.dtype()) || combine.replaces() || combine.operation(),
          ErrorKind::Unsupported,
          "complex numbers can only be set or added by a scatter");
  if (needsMask)
    windows.starts[0] =
        select(isInside, windows.starts[0] ? Term(windows.starts[0]) : Term(0),
               emit.number(-x.extent(0), windows.dtype));
  // All the axes up to the last that needs an index get one, so that `x` keeps
  // its layout and can be updated in place.
  return scatter(x, windows.indexVectors(emit, otherDimensions(depth, {})),
                 ordered, [&](Expr old, Expr update) {
                   if (!isComplex(x.dtype()))
                     return combine({old, update})[0];
                   return combine.replaces() ? update : old + update;
                 });
}

} // namespace statelift::lowering::xla
