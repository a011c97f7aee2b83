// Moving elements by indices that are known only at run time.

#include "Evaluator/SizeFolding.h"
#include "Lowering/Builder/Builder.h"

namespace statelift::lowering {
namespace {

using namespace hlo;

/// Converts indices to a dtype that can hold the size of any axis that they
/// index.
Expr asIndices(const Expr &indices) {
  require(isInteger(indices.dtype()), ErrorKind::Unsupported,
          "the indices are ", indices.dtype(), ", not integers");
  return indices.dtype() == DType::Int32 ? indices
                                         : convert(indices, DType::Int64);
}

SmallVector<Value> startValues(const Expr &x, Exprs starts) {
  bool narrow = llvm::all_of(
      starts, [](const Expr &e) { return e.dtype() == DType::Int32; });
  DType dtype = narrow ? DType::Int32 : DType::Int64;
  starts.resize(x.rank(), x.emitter().scalar(0.0, dtype));
  return llvm::map_to_vector(starts, [&](const Expr &start) {
    return convert(asIndices(start), dtype).value();
  });
}

/// Applies the updates one at a time, in a loop. A scatter treats the real and
/// the imaginary part separately, which is wrong for a complex product.
Expr scatterOneByOne(const Expr &x, const Expr &rows, const Expr &updates,
                     Update update) {
  Sizes row = x.sizes().dropFront();
  Expr flat = reshape(broadcastTo(updates, joinSizes({rows.sizes(), row})),
                      joinSizes({rows.count(), row}));
  if (flat.count() == 0 || x.count() == 0)
    return x;
  return x.emitter().repeat(rows.count(), {x}, [&](Expr i, const Exprs &state) {
    Expr index = take(flatten(rows), i, 0);
    Expr next = update(take(state[0], index, 0), take(flat, i, 0));
    return Exprs{scatter(state[0], expandDims(index, 0), next, replace)};
  })[0];
}

} // namespace

void checkIndices(const Expr &indices, Term limit, StringRef what) {
  Expr wide = asIndices(indices);
  if (!limit.expr && std::get<Size>(limit.literal) > INT32_MAX)
    wide = convert(wide, DType::Int64);
  Expr bound = like(wide, limit);
  indices.emitter().check((wide >= 0) & (wide < bound),
                          text("the ", what, " {} is not in [0, {})"),
                          {wide, bound});
}

Expr dynamicSlice(Expr x, Exprs starts, const Sizes &sizes) {
  SmallVector<Value> values = startValues(x, std::move(starts));
  if (llvm::all_of(values,
                   [&](Value start) { return sizesIn(start).has_value(); }) &&
      std::ssize(sizes) == x.rank()) {
    Sizes lows;
    Sizes highs;
    for (auto [value, size, limit] : llvm::zip(values, sizes, x.sizes())) {
      Size start = knownSizes(Expr(x.emitter(), value), "a start")[0];
      lows.push_back(maxSize(minSize(start, limit - size), 0));
      highs.push_back(lows.back() + size);
    }
    return slice(x, lows, highs);
  }
  return mapParts(x, [&](Expr part) {
    return x.emitter().make<DynamicSliceOp>(part.dtype(), {}, part.value(),
                                            values, sizes);
  });
}

Expr dynamicUpdate(Expr x, Expr update, Exprs starts) {
  if (update.sizes().is(x.sizes()) && update.dtype() == x.dtype())
    return update;
  SmallVector<Value> values = startValues(x, std::move(starts));
  return mapParts(x, update, [&](Expr part, Expr with) {
    return x.emitter().make<DynamicUpdateSliceOp>(
        part.dtype(), {}, part.value(), with.value(), values);
  });
}

Expr gather(Expr x, Expr indices, Dims axes) {
  Emitter &emit = x.emitter();
  require(indices.dim(-1) == std::ssize(axes),
          "the indices do not fit the axes");
  Sizes batch = indices.sizes().dropBack();
  Sizes window = x.sizes();
  for (int64_t axis : axes)
    window[x.axis(axis)] = 1;
  Sizes kept = window.pick(otherDimensions(x.rank(), axes));
  int64_t before = axes.empty() ? 0 : axes.front();
  Sizes shape =
      joinSizes({kept.takeFront(before), batch, kept.dropFront(before)});
  // An index into an empty tensor has already failed its check, so any result
  // will do.
  if (x.count() == 0 || shape.product() == 0)
    return emit.zeros(shape, x.dtype());
  if (axes.empty())
    return broadcastTo(x, shape);

  Shape all = otherDimensions(shape.size(), {});
  auto dims = GatherDimensionsAttr::get(
      emit.builder.getContext(),
      otherDimensions(shape.size(), Dims(all).slice(before, batch.size())),
      axes, axes, std::ssize(batch));
  Value starts = asIndices(indices).value();
  return mapParts(x, [&](Expr part) {
    return emit.make<GatherOp>(part.dtype(), {}, part.value(), starts, dims,
                               window);
  });
}

Expr take(Expr x, Expr indices, int64_t axis, int64_t batchDims) {
  axis = x.axis(axis);
  indices = asIndices(indices);
  if (batchDims == 0)
    return gather(x, expandDims(indices, -1), axis);
  Sizes batch = x.sizes().takeFront(batchDims);
  require(batchDims <= axis && indices.sizes().takeFront(batchDims) == batch,
          "the shapes ", x.sizes(), " and ", indices.sizes(), " do not share ",
          batchDims, " batch dimensions before axis ", axis);
  Exprs components;
  for (int64_t d = 0; d < batchDims; ++d)
    components.push_back(x.emitter().iota(indices.sizes(), d, indices.dtype()));
  components.push_back(indices);
  Expr result = gather(x, stack(components, -1),
                       join({otherDimensions(batchDims, {}), axis}));
  // The axes between the batch and `axis` belong before those of the indices.
  for (int64_t d = 0; d < axis - batchDims; ++d)
    result = moveAxis(result, indices.rank() + d, batchDims + d);
  return result;
}

Expr scatter(Expr x, Expr indices, Expr updates, Combiner combine) {
  Emitter &emit = x.emitter();
  int64_t depth = indices.dim(-1);
  require(depth <= x.rank(), "indices of length ", depth,
          " do not fit a tensor of shape ", x.sizes());
  Sizes shape =
      joinSizes({indices.sizes().dropBack(), x.sizes().dropFront(depth)});
  require(updates.sizes() == shape, "the updates have shape ", updates.sizes(),
          ", not ", shape);
  if (x.count() == 0 || updates.count() == 0)
    return x;
  if (depth == 0) {
    Expr first = emit.zeros(indices.sizes().dropBack(), DType::Int32);
    return at(
        scatter(expandDims(x, 0), expandDims(first, -1), updates, combine), 0);
  }

  Shape axes = otherDimensions(depth, {});
  auto dims = ScatterDimensionsAttr::get(
      emit.builder.getContext(),
      Dims(allAxes(updates)).take_back(x.rank() - depth), axes, axes,
      indices.rank() - 1);
  Value starts = asIndices(indices).value();
  return mapParts(x, updates, [&](Expr part, Expr with) {
    Expr element = emit.scalar(0.0, part.dtype());
    auto op = ScatterOp::create(emit.builder, emit.loc, part.value().getType(),
                                part.value(), starts, with.value(), dims);
    emit.fill(op.getBody(), {element, element}, [&](const Exprs &pair) {
      return Exprs{combine(pair[0], pair[1])};
    });
    return emit.finish(op)[0];
  });
}

Expr replace(Expr, Expr update) { return update; }
Expr add(Expr old, Expr update) {
  return old.dtype() == DType::Bool ? old | update : old + update;
}
Expr multiply(Expr old, Expr update) { return old * update; }
Expr larger(Expr old, Expr update) { return max(old, update); }
Expr smaller(Expr old, Expr update) { return min(old, update); }

Expr scatterRows(const Expr &x, const Expr &rows, const Expr &updates,
                 Update update) {
  if (isComplex(x.dtype()) && update != replace && update != add)
    return scatterOneByOne(x, rows, updates, update);
  return scatter(x, expandDims(rows, -1), updates, update);
}

} // namespace statelift::lowering
