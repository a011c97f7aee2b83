// The ops that make or move elements. Each `dynamic_` form takes as operands
// the sizes that its twin has as attributes.

#include "Lowering/Rules/StableHLO/Interpreter.h"
#include "Lowering/Rules/Xla/Operations.h"

namespace statelift::lowering::stablehlo {
namespace {

Expr constant(Instruction &n) {
  const vhlo::Elements &value = n.attributes.elements("value");
  return broadcastTo(n.interpreter.constant(value), value.type->fixedShape());
}

Expr iota(Instruction &n, const Sizes &shape) {
  int64_t axis = n.attributes.integer("iota_dimension");
  DType dtype = n.dtype();
  DType counted =
      isComplex(dtype) || dtype == DType::Bool ? DType::Int64 : dtype;
  return convert(n.emit.iota(shape, axis, counted), dtype);
}

/// The engine's patterns expect a reshape where a broadcast only adds axes of
/// size one, and ascending axes elsewhere.
Expr broadcast(Instruction &n, const Sizes &shape) {
  Shape places = n.attributes.integers("broadcast_dimensions");
  xla::requireAxes(places, std::ssize(shape));
  require(std::ssize(places) == n[0].rank(), places,
          " does not place the shape ", n[0].sizes());
  Shape order = allAxes(n[0]);
  llvm::sort(order,
             [&](int64_t a, int64_t b) { return places[a] < places[b]; });
  Expr x = transpose(n[0], order);
  llvm::sort(places);
  if (shape.pick(places).is(x.sizes()) && shape.product().is(x.count()))
    return reshape(x, shape);
  return broadcastInDim(x, shape, places);
}

Exprs startsOf(Instruction &n, size_t first) {
  require(n.operands.size() == first + n[0].rank(),
          "there is not one start for each axis of ", n[0].sizes());
  Exprs starts;
  for (const Expr &start : llvm::drop_begin(n.operands, first)) {
    require(start.rank() == 0, "a start is not a scalar");
    starts.push_back(xla::signedIndices(start));
  }
  return starts;
}

/// Returns `starts` without a clamp to [0, `highest`], which a slice does
/// anyway. Its elements can then be told apart, and a loop's counter among
/// them.
Expr unclamped(const Expr &starts, const Sizes &highest) {
  auto holds = [&](Value bound, const Sizes &expected) {
    std::optional<Sizes> elements = Expr(starts.emitter(), bound).knownSizes();
    return elements && elements->is(expected);
  };
  auto below = starts.value().getDefiningOp<hlo::MinimumOp>();
  auto above = below ? below.getLhs().getDefiningOp<hlo::MaximumOp>() : nullptr;
  return above && holds(below.getRhs(), highest) &&
                 holds(above.getRhs(), Sizes::filled(highest.size()))
             ? Expr(starts.emitter(), above.getLhs())
             : starts;
}

/// JAX writes a window of open size at a place that depends on data as a slice
/// whose limits are its starts plus that size.
Expr realDynamicSlice(Instruction &n) {
  Expr x = n[0];
  Shape strides = n.sizes(3).pin();
  auto sum = n[2].value().getDefiningOp<hlo::AddOp>();
  if (n[1].isKnown() || !sum || sum.getLhs() != n[1].value())
    return slice(x, n.sizes(1), n.sizes(2), strides);
  require(n[1].sizes() == Sizes{x.rank()},
          "there is not one start for each axis of ", x.sizes());
  Sizes window = knownSizes({n.emit, sum.getRhs()}, "the size of its slice");
  Sizes room = x.sizes();
  for (auto [left, size] : llvm::zip(room, window))
    left -= size;
  Expr places = xla::signedIndices(unclamped(n[1], room));
  Exprs starts;
  for (auto [axis, left] : llvm::enumerate(room))
    starts.push_back(left.is(0) ? n.emit.scalar(0.0, places.dtype())
                                : at(places, axis));
  return slice(dynamicSlice(x, starts, window), Sizes::filled(x.rank()), window,
               strides);
}

Expr gatherOf(Instruction &n, const Sizes &window) {
  const vhlo::Dictionary &numbers = n.attributes;
  xla::IndexAxes axes{
      numbers.integers("offset_dims"), numbers.integers("collapsed_slice_dims"),
      numbers.integers("start_index_map"), numbers.integer("index_vector_dim")};
  if (numbers.find("operand_batching_dims")) {
    axes.operandBatch = numbers.integers("operand_batching_dims");
    axes.indicesBatch = numbers.integers("start_indices_batching_dims");
  }
  return xla::gatherWindows(n[0], n[1], axes, window);
}

} // namespace

void addShapeOps(Formulas &ops) {
  ops.add("constant", constant);
  ops.add("get_dimension_size", [](Instruction &n) {
    return n.emit.number(n[0].extent(n.attributes.integer("dimension")));
  });
  ops.add("iota",
          [](Instruction &n) { return iota(n, n.resultType().fixedShape()); });
  ops.add("dynamic_iota", [](Instruction &n) { return iota(n, n.sizes(0)); });

  ops.add("broadcast", [](Instruction &n) {
    return broadcastTo(
        n[0],
        joinSizes({n.attributes.integers("broadcast_sizes"), n[0].sizes()}));
  });
  ops.add("broadcast_in_dim", [](Instruction &n) {
    return broadcast(n, n.resultType().fixedShape());
  });
  ops.add("dynamic_broadcast_in_dim",
          [](Instruction &n) { return broadcast(n, n.sizes(1)); });
  ops.add("reshape", [](Instruction &n) {
    return reshape(n[0], n.resultType().fixedShape());
  });
  ops.add("dynamic_reshape",
          [](Instruction &n) { return reshape(n[0], n.sizes(1)); });
  ops.add("transpose", [](Instruction &n) {
    return transpose(n[0], n.attributes.integers("permutation"));
  });
  ops.add("reverse", [](Instruction &n) {
    return reverse(n[0], n.attributes.integers("dimensions"));
  });
  ops.add("concatenate", [](Instruction &n) {
    for (const Expr &part : n.operands)
      require(part.dtype() == n.dtype(), "its operands differ in dtype");
    return concat(n.operands, n.attributes.integer("dimension"));
  });

  ops.add("pad", [](Instruction &n) {
    return xla::padEachAxis(n[0], n[1],
                            n.attributes.integers("edge_padding_low"),
                            n.attributes.integers("edge_padding_high"),
                            n.attributes.integers("interior_padding"));
  });
  ops.add("dynamic_pad", [](Instruction &n) {
    return xla::padEachAxis(n[0], n[1], n.sizes(2), n.sizes(3),
                            n.sizes(4).pin());
  });
  ops.add("slice", [](Instruction &n) {
    return slice(n[0], n.attributes.integers("start_indices"),
                 n.attributes.integers("limit_indices"),
                 n.attributes.integers("strides"));
  });
  ops.add("real_dynamic_slice", realDynamicSlice);
  ops.add("dynamic_slice", [](Instruction &n) {
    return dynamicSlice(n[0], startsOf(n, 1),
                        n.attributes.integers("slice_sizes"));
  });
  ops.add("dynamic_update_slice", [](Instruction &n) {
    return dynamicUpdate(n[0], n[1], startsOf(n, 2));
  });
  ops.add("gather", [](Instruction &n) {
    return gatherOf(n, n.attributes.integers("slice_sizes"));
  });
  ops.add("dynamic_gather",
          [](Instruction &n) { return gatherOf(n, n.sizes(2)); });
}

} // namespace statelift::lowering::stablehlo
