// Tensor lists, as the dense values that Lowered.h describes.

#include "Dialect/TF/ArrayAccess.h"
#include "Dialect/TF/ShapeAttributes.h"
#include "Lowering/Rules/Families.h"
#include "Lowering/Rules/Guesses.h"
#include "Lowering/Rules/ItemShapes.h"
#include "Lowering/Rules/ItemStates.h"
#include "Lowering/Rules/Operands.h"
#include "Lowering/Rules/RepeatedSize.h"

namespace statelift::lowering {
namespace {

using Form = Lowered::Form;

const Lowered &listInput(Node &n, int64_t index = 0) {
  require(n.input(index).form == Form::List, ErrorKind::DamagedFile, "input ",
          index, " is not a list");
  return n.input(index);
}

/// Returns a new list, whose element_shape is input `index`.
Lowered newList(Node &n, Size length, int64_t index) {
  Lowered list = Lowered::ofList(n.emit.number(length), length);
  declareItemShape(n, list, index);
  return list;
}

void admit(Emitter &emit, Lowered &list, const Lowered &item) {
  if (item.form == Form::Tensor)
    admitItems(emit, list, item.shape);
}

void checkLimit(const Lowered &list, const Expr &index) {
  if (list.limit)
    requireAtRunTime(index < *list.limit, "the list is full at ", *list.limit,
                     " items");
}

Lowered withLength(Lowered list, const Expr &length) {
  list.value = length;
  list.known.reset();
  return withConstants(list);
}

/// Returns the layout of `capacity` items like `item`, stacked.
Lowered stacked(Lowered item, Size capacity) {
  forEachLeaf(item, [&](Lowered &leaf) {
    leaf.shape.insert(leaf.shape.begin(), capacity);
    leaf.value = {};
  });
  return item;
}

/// Returns `list` with all its items replaced by the rows of `items`.
Lowered holding(Lowered list, const Expr &items) {
  list.maxLength = items.extent(0);
  list.children = {items};
  list.hasLeftovers = false;
  return withLength(list, items.emitter().number(items.extent(0)));
}

Lowered fromTensor(Node &n) {
  Lowered list = newList(n, 0, 1);
  Sizes shape = rowSizesOf(n[0].sizes());
  admitItems(n.emit, list, shape, n[0].extent(0));
  return holding(list, n[0]);
}

/// Returns `list` in a layout that can hold `item` at any index below
/// `maxLength`.
Lowered makeRoom(Emitter &emit, const Lowered &list, const Lowered &item,
                 Size maxLength) {
  Lowered wanted = list;
  wanted.children.resize(std::max<size_t>(list.children.size(), 1));
  wanted.children[0] = stacked(item, maxLength);
  Lowered layout = cover(list, wanted);
  layout.maxLength = maxSize(list.maxLength, maxLength);
  return conform(emit, list, withCapacity(layout, layout.maxLength));
}

Lowered read(Emitter &emit, const Lowered &list, const Expr &index) {
  Lowered item = list.children[0];
  forEachLeaf(item, [&](Lowered &leaf) {
    bool isEmpty = leaf.shape[0] == 0;
    leaf.shape.erase(leaf.shape.begin());
    if (!leaf.known)
      leaf.value = isEmpty ? emit.zeros(leaf.shape, leaf.dtype)
                           : squeeze(dynamicSlice(leaf.value, {index},
                                                  joinSizes({1, leaf.shape})),
                                     0);
  });
  return item;
}

/// Returns `list` with `item` stored at `index`. The list's layout must already
/// cover the item.
Lowered write(Emitter &emit, Lowered list, const Expr &index,
              const Lowered &item) {
  if (list.maxLength == 0)
    return list;
  Lowered fitted = conform(emit, item, read(emit, list, index));
  forEachLeaf(
      list.children[0], fitted, [&](Lowered &leaf, const Lowered &part) {
        if (!leaf.known)
          leaf.value =
              dynamicUpdate(leaf.value, expandDims(part.value, 0), {index});
      });
  return list;
}

/// Returns the list in input 0, with a layout for its items. If none has been
/// set they become zeros, whose shape must follow from the list's element_shape
/// and input `shapeInput`.
Lowered withItems(Node &n, std::optional<int64_t> shapeInput, DType dtype) {
  Lowered list = listInput(n);
  PartialSizes asked = shapeInput ? partialShape(n, *shapeInput) : std::nullopt;
  if (!list.children.empty()) {
    if (shapeInput && list.children[0].form == Form::Tensor)
      checkAskedShape(n, list, *shapeInput);
    return list;
  }
  PartialSizes shape = merge(list.itemShape, asked);
  if (!isComplete(shape) && shapeInput && n[*shapeInput].rank() == 1)
    shape = merge(shape, n.sizes(*shapeInput));
  if (!isComplete(shape))
    throw NotStatic("the list is read before any write gives its items a shape",
                    "set its element_shape");
  list.children.emplace_back(
      n.emit.zeros(joinSizes({list.maxLength, *shape}), dtype));
  if (shapeInput)
    checkAskedShape(n, list, *shapeInput);
  return list;
}

/// Checks a read of the items at `indices`, whose element_shape is input
/// `shapeInput`.
void checkRead(Node &n, const Lowered &list, const Expr &indices,
               int64_t shapeInput) {
  checkIndices(indices, list.tensor(n.emit));
  PartialSizes asked = partialShape(n, shapeInput);
  checkReadable(n, list, indices, asked);
  if (list.children[0].form == Form::Tensor && n[shapeInput].isKnown())
    checkHasShape(n, list, asked);
}

/// Returns the stacked items of a list of tensors, up to its capacity, which
/// may exceed its length.
Expr itemsOf(Node &n, const Lowered &list) {
  require(list.children[0].form == Form::Tensor, ErrorKind::Unsupported,
          "a list of lists cannot be made a tensor");
  return list.children[0].tensor(n.emit);
}

Size knownLength(Node &n, const Lowered &list) {
  return knownSizes(list.tensor(n.emit), "the length of the list")[0];
}

/// Returns the length in input `index`, which must be known and not negative.
Size lengthInput(Node &n, int64_t index) {
  n.requireRanks({kScalar}, index);
  Size length = n.size(index);
  require(length >= 0, "a list cannot have ", length, " items");
  return length;
}

Lowered emptyList(Node &n) {
  Lowered list = newList(n, 0, 0);
  if (n.tensor(1, kScalar).isKnown() && n.size(1) >= 0)
    list.limit = n.size(1);
  return list;
}

/// Returns `list` with all items beyond its length set to zero.
Lowered withoutLeftovers(Emitter &emit, Lowered list) {
  if (!std::exchange(list.hasLeftovers, false))
    return list;
  for (Lowered &items : list.children)
    forEachLeaf(items, [&](Lowered &leaf) {
      leaf.value = select(emit.iota(leaf.shape, 0) < list.tensor(emit),
                          leaf.tensor(emit), 0);
      leaf.known.reset();
    });
  return list;
}

/// Returns the list in input 0, ready to be read. A list of lists or of
/// optionals is returned as it is, since the op's result then has no numeric
/// dtype.
Lowered listForReading(Node &n, int64_t shapeInput, unsigned result) {
  const Lowered &list = listInput(n);
  bool holdsTensors =
      list.children.empty() || list.children[0].form == Form::Tensor;
  return holdsTensors ? withItems(n, shapeInput, n.resultDType(result)) : list;
}

Lowered getItem(Node &n) {
  Lowered list = listForReading(n, 2, 0);
  checkRead(n, list, n.scalar(1), 2);
  return read(n.emit, list, n.scalar(1));
}

Lowered setItem(Node &n) {
  Lowered list = listInput(n);
  Expr index = n.tensor(1, kScalar);
  admit(n.emit, list, n.input(2));
  Size maxLength = list.maxLength;
  if (n.flag("resize_if_index_out_of_bounds")) {
    n.emit.check(index >= 0, "the index {} is negative", {index});
    checkLimit(list, index);
    bool appends = list.value && list.value.value() == index.value();
    maxLength =
        appends ? maxLength + 1
                : guessCapacity(n, convert(index, DType::Int64) + 1, maxLength);
    list = withLength(withoutLeftovers(n.emit, list),
                      max(list.tensor(n.emit), index + 1));
  } else {
    checkIndices(index, list.tensor(n.emit));
  }
  // Other items may be unset and thus zero, so this item's constants do not
  // hold for the whole list.
  Lowered item = n.input(2);
  forEachLeaf(item, [&](Lowered &leaf) {
    leaf.value = leaf.tensor(n.emit);
    leaf.known.reset();
  });
  return markWritten(
      n, list,
      write(n.emit, makeRoom(n.emit, list, item, maxLength), index, item),
      index);
}

Lowered pushBack(Node &n) {
  Lowered list = listInput(n);
  Expr length = list.tensor(n.emit);
  checkLimit(list, length);
  admit(n.emit, list, n.input(1));
  Lowered item = withConstants(n.input(1));
  Lowered grown = makeRoom(n.emit, list, item, list.maxLength + 1);
  // A `known` constant applies to every position, including those beyond the
  // length.
  forEachLeaf(item, [&](Lowered &leaf) {
    grown.hasLeftovers |= leaf.known.has_value();
  });
  return withLength(write(n.emit, grown, length, item), length + 1);
}

std::vector<Lowered> popBack(Node &n) {
  Lowered list = listForReading(n, 1, 1);
  Expr last = list.tensor(n.emit) - 1;
  n.emit.check(last >= 0, "the list is empty");
  list.hasLeftovers = true;
  return {withLength(list, last), read(n.emit, list, last)};
}

Expr stackList(Node &n) {
  Lowered list = withItems(n, 1, n.resultDType());
  Size length = n.intAttr("num_elements");
  if (length == -1)
    length = knownLength(n, list);
  require(length >= 0, "a list cannot have ", length, " items");
  // Compiled code knows the items' shape even if the loop that writes them
  // never runs. TensorFlow does not, and raises.
  require(
      length.isSurelyAtLeast(1) || !list.isItemShapeFinal || !n[1].isKnown() ||
          isComplete(merge(list.itemShape, partialShape(n, 1))) || length > 0,
      "the list is empty, and nothing gives its items a shape; set its "
      "element_shape");
  requireAtRunTime(list.tensor(n.emit) == length, "the list has ",
                   list.tensor(n.emit), " items, not ", length);
  Expr items = itemsOf(n, list);
  if (n[1].isKnown())
    checkHasShape(n, list, partialShape(n, 1));
  return padAxis(items, 0, 0, 0, length - items.extent(0));
}

Expr elementShape(Node &n) {
  const Lowered &list = listInput(n);
  if (!list.children.empty())
    return n.emit.vector(list.children[0].shape.dropFront(), n.resultDType());
  return list.itemShape ? n.emit.vector(*list.itemShape, n.resultDType())
                        : n.emit.scalar(int64_t{-1}, n.resultDType());
}

/// Returns `list` truncated to `length` items, or extended with zeros.
Lowered resized(Node &n, Lowered list, Size length) {
  if (list.children.empty()) {
    list.maxLength = length;
    return withLength(list, n.emit.number(length));
  }
  Expr items = itemsOf(n, withoutLeftovers(n.emit, list));
  return holding(list, padAxis(items, 0, 0, 0, length - items.extent(0)));
}

/// Returns the largest of the `indices`. That of a range, which Range lowers to
/// `start + iota * step`, is a formula of its length.
Size largestIndex(const Expr &indices) {
  if (auto sum = indices.value().getDefiningOp<hlo::AddOp>())
    if (auto steps = sum->getOperand(1).getDefiningOp<hlo::MultiplyOp>();
        steps && steps->getOperand(0).getDefiningOp<hlo::IotaOp>()) {
      std::optional<Size> start = repeatedSize(sum->getOperand(0));
      if (start && repeatedSize(steps->getOperand(1)) == 1 &&
          indices.count() > 0)
        return *start + indices.count() - 1;
    }
  return knownSizes(reduceMax(indices, 0), "the largest index")[0];
}

/// Writes `rows` at `indices`, in a list of `length` items. If `length` is -1,
/// the list grows to hold them.
Lowered scatterInto(Node &n, Lowered list, const Expr &rows,
                    const Expr &indices, Size length) {
  Sizes shape = rowSizesOf(rows.sizes());
  admitItems(n.emit, list, shape, rows.extent(0));
  require(length >= -1, "a list cannot have ", length, " items");
  if (length == -1)
    length = maxSize(knownLength(n, list), largestIndex(indices) + 1);
  checkIndices(indices, length);
  checkLimit(list, indices);
  list = resized(n, list, length);
  Expr items = list.children.empty()
                   ? n.emit.zeros(joinSizes({length, shape}), rows.dtype())
                   : itemsOf(n, list);
  if (rowSizesOf(items.sizes()) != shape)
    throw NotStatic(text("the list has items of the shapes ",
                         rowSizesOf(items.sizes()).samples(), " and ",
                         shape.samples()),
                    "pad them to one shape");
  return holding(list, scatter(items, expandDims(indices, -1), rows, replace));
}

Lowered scatterList(Node &n) {
  return scatterInto(n, newList(n, 0, 2), n[0], flatten(n[1]),
                     n.numInputs() > 3 ? n.size(3) : -1);
}

/// Clears the items of a TensorFlow 1 array that have just been read into input
/// 1.
Lowered clearItems(Node &n) {
  const Lowered &list = listInput(n);
  if (list.children.empty() && !isComplete(list.itemShape))
    return list;
  return markCleared(withItems(n, std::nullopt, n[1].dtype()),
                     n[2].count().is(1) ? n.scalar(2) : flatten(n[2]));
}

Lowered scatterIntoExisting(Node &n) {
  auto access = tf::ArrayAccess::of(n);
  if (access.clears)
    return clearItems(n);
  require(n[2].rank() == 1, "its indices must be a vector");
  const Lowered &list = listInput(n);
  Size length = access.keepsLength ? knownLength(n, list) : -1;
  return markWritten(n, list, scatterInto(n, list, n[1], n[2], length), n[2]);
}

Expr gatherList(Node &n) {
  Lowered list = withItems(n, 2, n.resultDType());
  checkRead(n, list, flatten(n[1]), 2);
  return take(itemsOf(n, list), flatten(n[1]), 0);
}

Exprs concatList(Node &n) {
  Lowered list =
      withItems(n, n.numInputs() > 1 ? std::optional<int64_t>(1) : std::nullopt,
                n.resultDType());
  Expr items = sliceAxis(itemsOf(n, list), 0, 0, knownLength(n, list));
  require(items.rank() > 1, "a list of scalars cannot be concatenated");
  PartialSizes asked =
      n.numInputs() > 1
          ? partialShape(n, 1)
          : PartialSizes(tf::partialShapeOf(n.attr("element_shape")));
  merge(asked, rowSizesOf(items.sizes()));
  checkReadable(n, list, n.emit.iota(items.extent(0), 0), std::nullopt);
  if (n.numInputs() == 1 || n[1].isKnown()) {
    // An empty list needs no number of rows for its items, and otherwise the
    // input `leading_dims` may supply one.
    Sizes rows = Sizes::filled(items.rank() - 1, -1);
    if (items.extent(0) == 0 || (n.numInputs() > 2 && n[2].count() > 0))
      rows[0] = items.extent(1);
    checkHasShape(n, list, merge(asked, rows));
  }
  // The input `leading_dims` gives the number of rows of each unset item.
  if (n.numInputs() > 2 && llvm::any_of(n.sizes(2), [&](Size rows) {
        return rows != items.extent(1);
      }))
    throw NotStatic(
        text("the lengths ", n.sizes(2).samples(), " of its items differ"),
        "pad them to one shape");
  return {reshape(items, joinSizes({items.extent(0) * items.extent(1),
                                    items.sizes().dropFront(2)})),
          broadcastTo(n.emit.number(items.extent(1), DType::Int64),
                      items.extent(0))};
}

Lowered splitList(Node &n) {
  Lowered list = newList(n, 0, 1);
  Sizes rowShape = rowSizesOf(n[0].sizes());
  require(n[2].rank() == 1, "its lengths must be a vector");
  // The gradient of a concatenation repeats one length an open number of times.
  Size count = n[2].count();
  std::optional<Size> length = repeatedSize(n[2].value());
  if (!length || count == 0) {
    Sizes lengths = n.sizes(2);
    if (lengths.empty() || !llvm::all_equal(lengths))
      throw NotStatic(
          text("the lengths ", lengths.samples(), " of its items differ"),
          "pad them to one shape");
    length = lengths[0];
  }
  if (Sizes{count, *length}.product() != n[0].extent(0))
    fail("the lengths ", n.sizes(2), " do not add up to ", n[0].extent(0));
  // Only a TensorFlow 1 array requires the pieces to have its declared number
  // of rows.
  Size rows = tf::ArrayAccess::of(n).isStrict ? *length : -1;
  admitItems(n.emit, list, joinSizes({rows, rowShape}));
  return markWritten(
      n, list,
      holding(list, reshape(n[0], joinSizes({{count, *length}, rowShape}))),
      n.emit.iota(count, 0));
}

// Gradients apply ZerosLike and AddN to lists and optionals too, so their rules
// are here.

Lowered zerosLike(Node &n) {
  Lowered zeros = n.input(0);
  forEachLeaf(zeros, [&](Lowered &leaf) {
    if (leaf.form == Form::Tensor) {
      leaf.value = n.emit.zeros(leaf.shape, leaf.dtype);
      leaf.known.reset();
    }
  });
  return zeros;
}

Lowered addN(Node &n) {
  Lowered sum = n.input(0);
  for (int64_t i = 1; i < n.numInputs(); ++i) {
    Lowered layout = cover(sum, n.input(i));
    if (sum.form == Form::List) {
      layout.itemShape = merge(sum.itemShape, n.input(i).itemShape);
      Exprs lengths{sum.tensor(n.emit), n.input(i).tensor(n.emit)};
      n.emit.check(lengths[0] == lengths[1],
                   "one list holds {} values and the other {}", lengths);
    }
    sum = conform(n.emit, sum, layout);
    forEachLeaf(sum, conform(n.emit, n.input(i), layout),
                [&](Lowered &leaf, const Lowered &other) {
                  if (leaf.form == Form::List ||
                      (leaf.known && leaf.form != Form::Tensor))
                    return;
                  // Tensors are added. A flag or a fact that holds for either
                  // list holds for the sum.
                  Update combine = leaf.form == Form::Tensor ? add : larger;
                  leaf.value =
                      combine(leaf.tensor(n.emit), other.tensor(n.emit));
                  leaf.known.reset();
                });
  }
  return sum;
}

} // namespace

void addListRules(RuleTable &ops) {
  auto addMoving = [&](StringRef names, Formula formula) {
    ops.add(names, Trait::OnlyMovesElements, std::move(formula));
  };
  addMoving("TensorListReserve",
            [](Node &n) { return newList(n, lengthInput(n, 1), 0); });
  addMoving("EmptyTensorList", emptyList);
  addMoving("TensorListFromTensor", fromTensor);
  addMoving("TensorListGetItem", getItem);
  addMoving("TensorListSetItem", setItem);
  addMoving("TensorListPushBack", pushBack);
  addMoving("TensorListPopBack", popBack);
  addMoving("TensorListStack", stackList);
  addMoving("TensorListLength",
            [](Node &n) { return listInput(n).tensor(n.emit); });
  addMoving("TensorListElementShape", elementShape);
  addMoving("TensorListResize", [](Node &n) {
    return resized(n, listInput(n), lengthInput(n, 1));
  });
  addMoving("TensorListGather", gatherList);
  addMoving("TensorListScatter TensorListScatterV2", scatterList);
  addMoving("TensorListScatterIntoExistingList", scatterIntoExisting);
  addMoving("TensorListConcat TensorListConcatV2", concatList);
  addMoving("TensorListSplit", splitList);

  ops.add("ZerosLike", Trait::OnlyMovesElements | Trait::ReadsOnlyShapes,
          zerosLike);
  ops.add("AddN AccumulateNV2", addN);
}

} // namespace statelift::lowering
