// Tensor lists, whose items may differ in shape.

#include "Dialect/TF/ArrayAccess.h"
#include "Dialect/TF/ShapeAttributes.h"
#include "Host/Kernels/Families.h"
#include "Host/Kernels/VariantArrays.h"

namespace statelift::host {
namespace {

using tf::ArrayAccess;

const List &listInput(KernelCall &call, int64_t index = 0) {
  const auto *list = variantAs<List>(call.input(index));
  require(list, "input ", index, " is not a list");
  return *list;
}

/// Returns the first input as a list that may be modified. It is copied only if
/// something else refers to it.
std::shared_ptr<List> takeList(KernelCall &call) {
  const List &list = listInput(call);
  auto owner = std::get<std::shared_ptr<const Variant>>(
      std::exchange(call.input(0), {}));
  if (owner.use_count() > 1)
    return std::make_shared<List>(list);
  // Taking a share of the reference count synchronizes with the list's earlier
  // readers, which `use_count` alone does not.
  return {owner, const_cast<List *>(&list)};
}

PartialShape shapeInput(KernelCall &call, int64_t index) {
  return toPartialShape(call.integers(index), call[index].shape().size());
}

/// Unlike KernelCall::integer, this refuses a vector of one element.
int64_t scalarInput(KernelCall &call, int64_t index) {
  call.requireRanks({0}, index);
  return call.integer(index);
}

Shape vectorInput(KernelCall &call, int64_t index) {
  call.requireRanks({1}, index);
  return call.integers(index);
}

std::shared_ptr<List> newList(KernelCall &call, int64_t shapeIndex,
                              int64_t length) {
  auto list = std::make_shared<List>();
  list->itemShape = shapeInput(call, shapeIndex);
  list->resize(length);
  return list;
}

void requireIndex(const List &list, int64_t index) {
  require(0 <= index && index < list.length(), "the index ", index,
          " is out of range for a list of ", list.length(), " items");
}

bool isSet(const List &list, int64_t index) {
  return !std::holds_alternative<std::monostate>(list.items[index]);
}

bool isCleared(const List &list, int64_t index) {
  return index < std::ssize(list.cleared) && list.cleared[index];
}

void set(List &list, int64_t index, Datum item, ArrayAccess access = {}) {
  requireIndex(list, index);
  require(!access.isStrict || !(isSet(list, index) || isCleared(list, index)),
          "the item ", index, tf::kWrittenTwice);
  if (const auto *tensor = std::get_if<Tensor>(&item)) {
    PartialShape shape = merge(list.itemShape, tensor->shape());
    if (access.hasOneShape)
      list.itemShape = std::move(shape);
  }
  list.updateDepthFor(item);
  list.items[index] = std::move(item);
}

/// Throws Error unless a TensorFlow 1 array allows one op to read the items at
/// `indices`. `asked` is the shape that the op gives to an unwritten item.
void requireReadable(const List &list, const Shape &indices,
                     const PartialShape &asked, ArrayAccess access) {
  if (!access.isStrict)
    return;
  bool hasShape = isComplete(merge(list.itemShape, asked));
  DenseSet<int64_t> seen;
  for (int64_t index : indices) {
    requireIndex(list, index);
    require(!isCleared(list, index) &&
                (!access.clears || seen.insert(index).second),
            "the item ", index, tf::kReadTwice);
    require(hasShape || isSet(list, index), "the item ", index,
            tf::kReadUnwritten);
  }
}

Data clear(KernelCall &call) {
  std::shared_ptr<List> list = takeList(call);
  list->cleared.resize(list->length());
  for (int64_t index : call.integers(2)) {
    requireIndex(*list, index);
    list->items[index] = {};
    list->cleared[index] = true;
  }
  return {list};
}

void growTo(List &list, int64_t length) {
  require(list.limit < 0 || length <= list.limit, "the list is full at ",
          list.limit, " items");
  list.resize(length);
}

Shape requireComplete(const PartialShape &shape) {
  if (!shape || !isComplete(shape))
    fail("the list is read before any write gives its items a shape; "
         "set its element_shape");
  return *shape;
}

/// Merges `shape` with the shape of each item that is set. Throws Error if they
/// conflict.
PartialShape commonShape(PartialShape shape, ArrayRef<Datum> items) {
  for (const Datum &item : items)
    if (const auto *tensor = std::get_if<Tensor>(&item))
      shape = merge(shape, tensor->shape());
  return shape;
}

/// Returns an item of the list. An unset item reads as zeros, whose shape may
/// come from the list, from input `shapeIndex`, or else from the `others`.
Datum read(KernelCall &call, const List &list, int64_t index,
           int64_t shapeIndex, std::optional<DType> dtype,
           ArrayRef<Datum> others = {}) {
  requireIndex(list, index);
  if (const Datum &item = list.items[index];
      !std::holds_alternative<std::monostate>(item)) {
    requireType(item, dtype);
    return item;
  }
  if (!dtype)
    return std::make_shared<Variant>();
  PartialShape shape = merge(list.itemShape, shapeInput(call, shapeIndex));
  return zeros(
      *dtype,
      requireComplete(isComplete(shape) ? shape : commonShape(shape, others)));
}

HostKernel getItem(Setup &op) {
  return [dtype = dtypeOfResult(op, 0),
          access = ArrayAccess::of(op)](KernelCall &call) {
    const List &list = listInput(call);
    if (access.isStrict)
      requireReadable(list, {call.integer(1)}, shapeInput(call, 2), access);
    return Data{read(call, list, call.integer(1), 2, dtype, list.items)};
  };
}

HostKernel popBack(Setup &op) {
  return [dtype = dtypeOfResult(op, 1)](KernelCall &call) {
    std::shared_ptr<List> list = takeList(call);
    require(list->length() > 0, "the list is empty");
    Datum item = read(call, *list, list->length() - 1, 1, dtype);
    list->items.pop_back();
    return Data{list, item};
  };
}

HostKernel setItem(Setup &op) {
  return [grows = op.flag("resize_if_index_out_of_bounds"),
          access = ArrayAccess::of(op)](KernelCall &call) {
    std::shared_ptr<List> list = takeList(call);
    int64_t index = scalarInput(call, 1);
    if (grows && index >= list->length() && index < INT64_MAX)
      growTo(*list, index + 1);
    set(*list, index, std::move(call.input(2)), access);
    return Data{list};
  };
}

Data pushBack(KernelCall &call) {
  std::shared_ptr<List> list = takeList(call);
  growTo(*list, list->length() + 1);
  set(*list, list->length() - 1, std::move(call.input(1)));
  return {list};
}

Data joinLists(KernelCall &call) {
  const List &tail = listInput(call, 1);
  std::shared_ptr<List> list = takeList(call);
  list->itemShape = merge(list->itemShape, tail.itemShape);
  list->depth = std::max(list->depth, tail.depth);
  list->resize(list->length() + tail.length());
  std::ranges::copy_backward(tail.items, list->items.end());
  return {list};
}

// From lists to tensors.

/// Returns `shape` with a leading dimension of size `rows`.
Shape withRows(int64_t rows, Shape shape) {
  shape.insert(shape.begin(), rows);
  return shape;
}

/// Copies an item to `offset` in `whole`, unless it is unset.
void place(const Datum &item, const Tensor &whole, int64_t offset) {
  if (std::holds_alternative<std::monostate>(item))
    return;
  requireType(item, whole.dtype());
  const auto &tensor = std::get<Tensor>(item);
  copyElements(tensor, 0, whole, offset, tensor.size());
}

Datum stack(ArrayRef<Datum> items, const PartialShape &known,
            std::optional<DType> dtype) {
  if (!dtype)
    return stackVariants(items, known);
  Shape shape = requireComplete(commonShape(known, items));
  Tensor whole = zeros(*dtype, withRows(std::ssize(items), shape));
  int64_t size = numElements(shape);
  for (auto [index, item] : llvm::enumerate(items))
    place(item, whole, static_cast<int64_t>(index) * size);
  return whole;
}

HostKernel stackList(Setup &op) {
  return [dtype = dtypeOfResult(op, 0),
          length = op.intAttr("num_elements")](KernelCall &call) {
    const List &list = listInput(call);
    require(length == -1 || length == list.length(), "the list has ",
            list.length(), " items, not ", length);
    return Data{
        stack(list.items, merge(list.itemShape, shapeInput(call, 1)), dtype)};
  };
}

HostKernel gather(Setup &op) {
  return [dtype = dtypeOfResult(op, 0),
          access = ArrayAccess::of(op)](KernelCall &call) {
    const List &list = listInput(call);
    Shape indices = call.integers(1);
    requireReadable(list, indices, shapeInput(call, 2), access);
    std::vector<Datum> items;
    for (int64_t index : indices) {
      requireIndex(list, index);
      items.push_back(list.items[index]);
    }
    return Data{
        stack(items, merge(list.itemShape, shapeInput(call, 2)), dtype)};
  };
}

/// Concatenates the items. An unset item's number of rows comes from `known`,
/// or else from `leading`, or else from the other items if they all agree.
Data concat(const List &list, PartialShape known, const Shape &leading,
            DType dtype) {
  // Items are checked against `known` alone. The list's own item shape does not
  // constrain their number of rows, since a split ignores it.
  for (const Datum &item : list.items)
    commonShape(known, item);
  known = merge(known, list.itemShape);
  PartialShape rowShape = rowShapeOf(known);
  Shape lengths;
  std::set<int64_t> seen;
  for (const Datum &item : list.items) {
    const auto *tensor = std::get_if<Tensor>(&item);
    if (tensor) {
      rowShape = merge(rowShape, rowShapeOf(tensor->shape()));
      seen.insert(tensor->shape()[0]);
    }
    lengths.push_back(tensor  ? tensor->shape()[0]
                      : known ? known->front()
                              : -1);
  }
  int64_t rows = 0;
  for (auto [index, length] : llvm::enumerate(lengths)) {
    if (length < 0 && index < leading.size())
      length = leading[index];
    else if (length < 0 && seen.size() == 1)
      length = *seen.begin();
    require(length >= 0, "item ", index, " of the list is unset, and nothing ",
            "says how many rows it has; set the list's element_shape");
    rows += numElements(Shape{length});
  }

  Shape shape = requireComplete(rowShape);
  Tensor whole = zeros(dtype, withRows(rows, shape));
  int64_t offset = 0;
  for (auto [item, length] : llvm::zip(list.items, lengths)) {
    place(item, whole, offset);
    offset += length * numElements(shape);
  }
  return {whole, integerVector(lengths)};
}

HostKernel concatWithAttribute(Setup &op) {
  return [known = tf::partialShapeOf(op.attr("element_shape")),
          dtype = op.resultDType(),
          access = ArrayAccess::of(op)](KernelCall &call) {
    const List &list = listInput(call);
    auto all = llvm::seq(list.length());
    requireReadable(list, Shape(all.begin(), all.end()), std::nullopt, access);
    return concat(list, known, {}, dtype);
  };
}

HostKernel concatWithInputs(Setup &op) {
  return [dtype = op.resultDType()](KernelCall &call) {
    return concat(listInput(call), shapeInput(call, 1), call.integers(2),
                  dtype);
  };
}

// From tensors to lists.

int64_t numRows(const Datum &tensor) {
  Shape shape = shapeOf(tensor);
  require(!shape.empty(), "a scalar has no rows to put in a list");
  return shape[0];
}

Datum rowOf(const Datum &tensor, int64_t row) {
  const auto *plain = std::get_if<Tensor>(&tensor);
  return plain ? rowsOf(*plain, row) : takeVariants(tensor, row, {});
}

Data fromTensor(KernelCall &call) {
  std::shared_ptr<List> list = newList(call, 1, numRows(call.input(0)));
  merge(list->itemShape, rowShapeOf(shapeOf(call.input(0))));
  for (int64_t row = 0; row < list->length(); ++row)
    set(*list, row, rowOf(call.input(0), row));
  return {list};
}

Data scatter(const std::shared_ptr<List> &list, const Datum &rows,
             const Shape &indices, bool grows, ArrayAccess access = {}) {
  require(numRows(rows) == std::ssize(indices), "it has ", numRows(rows),
          " rows for ", indices.size(), " indices");
  merge(list->itemShape, rowShapeOf(shapeOf(rows)));
  for (auto [row, index] : llvm::enumerate(indices)) {
    if (grows && index >= list->length() && index < INT64_MAX)
      growTo(*list, index + 1);
    set(*list, index, rowOf(rows, static_cast<int64_t>(row)), access);
  }
  return {list};
}

Data scatterIntoNew(KernelCall &call) {
  int64_t length = call.numInputs() > 3 ? call.integer(3) : -1;
  return scatter(newList(call, 2, length == -1 ? 0 : length), call.input(0),
                 call.integers(1), /*grows=*/length == -1);
}

HostKernel scatterIntoExisting(Setup &op) {
  auto access = ArrayAccess::of(op);
  if (access.clears)
    return clear;
  return [access](KernelCall &call) {
    return scatter(takeList(call), call.input(1), vectorInput(call, 2),
                   /*grows=*/!access.keepsLength, access);
  };
}

Data split(KernelCall &call, ArrayAccess access) {
  Shape lengths = vectorInput(call, 2);
  std::shared_ptr<List> list = newList(call, 1, std::ssize(lengths));
  int64_t rows = numRows(call[0]);
  // Only a TensorFlow 1 array requires each piece to have the number of rows of
  // its item shape.
  merge(rowShapeOf(list->itemShape), rowShapeOf(call[0].shape()));
  int64_t first = 0;
  for (auto [index, length] : llvm::enumerate(lengths)) {
    require(0 <= length && length <= rows - first, "the lengths ", lengths,
            " do not add up to ", rows);
    if (access.isStrict)
      set(*list, static_cast<int64_t>(index), rowsOf(call[0], first, length),
          access);
    else
      list->items[index] = rowsOf(call[0], first, length);
    first += length;
  }
  require(first == rows, "the lengths ", lengths, " do not add up to ", rows);
  return {list};
}

HostKernel elementShape(Setup &op) {
  return [dtype = op.resultDType()](KernelCall &call) {
    const PartialShape &shape = listInput(call).itemShape;
    return Data{shape ? integerVector(*shape, dtype)
                      : integerTensor(dtype, {}, -1)};
  };
}

} // namespace

void addListKernels(KernelTable &ops) {
  ops.addPlain("TensorListReserve", [](KernelCall &call) {
    return Data{newList(call, 0, scalarInput(call, 1))};
  });
  ops.addPlain("EmptyTensorList", [](KernelCall &call) {
    std::shared_ptr<List> list = newList(call, 0, 0);
    list->limit = scalarInput(call, 1);
    return Data{list};
  });
  ops.addPlain("TensorListResize", [](KernelCall &call) {
    std::shared_ptr<List> list = takeList(call);
    list->resize(scalarInput(call, 1));
    return Data{list};
  });
  ops.addPlain("TensorListLength", [](KernelCall &call) {
    return Data{integerTensor(DType::Int32, {}, listInput(call).length())};
  });
  ops.add("TensorListElementShape", elementShape);
  ops.add("TensorListGetItem", getItem);
  ops.add("TensorListSetItem", setItem);
  ops.addPlain("TensorListPushBack", pushBack);
  ops.add("TensorListPopBack", popBack);
  ops.addPlain("TensorListConcatLists", joinLists);

  ops.add("TensorListStack", stackList);
  ops.add("TensorListGather", gather);
  ops.add("TensorListConcat", concatWithAttribute);
  ops.add("TensorListConcatV2", concatWithInputs);

  ops.addPlain("TensorListFromTensor", fromTensor);
  ops.addPlain("TensorListScatter TensorListScatterV2", scatterIntoNew);
  ops.add("TensorListScatterIntoExistingList", scatterIntoExisting);
  ops.add("TensorListSplit", [](Setup &op) -> HostKernel {
    return [access = ArrayAccess::of(op)](KernelCall &call) {
      return split(call, access);
    };
  });

  addVariantKernels(ops);
}

} // namespace statelift::host
