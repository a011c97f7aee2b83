#include "Host/Kernels/Variants.h"

#include "Base/Limits.h"
#include "Dialect/TF/Types.h"

namespace statelift::host {
namespace {

/// The length is bounded because even an unset item takes memory, and one
/// integer input can ask for any number of them.
constexpr int64_t kMaxListLength = 1 << 26;

bool isUnset(const Datum &datum) {
  return std::holds_alternative<std::monostate>(datum) ||
         (variantAs<Variant>(datum) && !variantAs<Container>(datum));
}

const Optional &optionalInput(KernelCall &call) {
  const auto *optional = variantAs<Optional>(call.input(0));
  require(optional, "its input is not an optional");
  return *optional;
}

Data optionalFromValue(KernelCall &call) {
  auto optional = std::make_shared<Optional>();
  optional->hasValue = true;
  for (int64_t i = 0; i < call.numInputs(); ++i) {
    optional->updateDepthFor(call.input(i));
    optional->items.push_back(std::move(call.input(i)));
  }
  return {optional};
}

HostKernel optionalValues(Setup &op) {
  std::vector<std::optional<DType>> dtypes;
  for (unsigned index = 0; index < op.numResults(); ++index)
    dtypes.push_back(dtypeOfResult(op, index));
  return [dtypes](KernelCall &call) {
    const Optional &optional = optionalInput(call);
    require(optional.hasValue, "the optional has no value; check has_value");
    require(optional.items.size() == dtypes.size(), "the optional holds ",
            optional.items.size(), " values, not ", dtypes.size());
    for (auto [item, dtype] : llvm::zip(optional.items, dtypes))
      requireType(item, dtype);
    return Data(optional.items.begin(), optional.items.end());
  };
}

/// A copy of the list, optional or ragged tensor in `datum`, or else null.
std::shared_ptr<Container> copyOf(const Datum &datum) {
  if (const auto *list = variantAs<List>(datum)) {
    auto copy = std::make_shared<List>(*list);
    // A gradient's list may get more pushes than the forward list did.
    copy->limit = -1;
    return copy;
  }
  if (const auto *ragged = variantAs<Ragged>(datum))
    return std::make_shared<Ragged>(*ragged);
  const auto *optional = variantAs<Optional>(datum);
  return optional ? std::make_shared<Optional>(*optional) : nullptr;
}

Datum zerosLike(const Datum &datum) {
  if (const auto *tensor = std::get_if<Tensor>(&datum))
    return zeros(tensor->dtype(), tensor->shape());
  std::shared_ptr<Container> copy = copyOf(datum);
  if (!copy) {
    require(!variantAs<Container>(datum), ErrorKind::Unsupported,
            "only a scalar variant has zeros");
    return datum;
  }
  for (Datum &item : copy->items)
    item = zerosLike(item);
  return copy;
}

bool areSameKind(const Container &a, const Container &b) {
  return typeid(a) == typeid(b);
}

Datum sum(const Datum &a, const Datum &b,
          function_ref<Tensor(ArrayRef<Tensor>)> add) {
  if (isUnset(a) || isUnset(b))
    return isUnset(a) ? b : a;
  if (auto *x = std::get_if<Tensor>(&a)) {
    requireType(b, x->dtype());
    const auto &y = std::get<Tensor>(b);
    require(x->shape() == y.shape(), "items of the shapes ", x->shape(),
            " and ", y.shape(), " cannot be added");
    require(x->dtype() != DType::String, "strings cannot be added");
    return add({*x, y});
  }
  std::shared_ptr<Container> total = copyOf(a);
  const auto *other = variantAs<Container>(b);
  auto *list = dynamic_cast<List *>(total.get());
  const auto *ragged = variantAs<Ragged>(a);
  require(total && other && areSameKind(*total, *other),
          "a list can be added only to a list, and an optional to an optional");
  require(!ragged || ragged->nestedSplits == variantAs<Ragged>(b)->nestedSplits,
          "ragged tensors whose rows differ cannot be added");
  require(total->items.size() == other->items.size(), "one ",
          list ? "list" : "optional", " holds ", total->items.size(),
          " values and the other ", other->items.size());
  if (list)
    list->itemShape = merge(list->itemShape, variantAs<List>(b)->itemShape);
  total->depth = std::max(total->depth, other->depth);
  for (auto [item, term] : llvm::zip(total->items, other->items))
    item = sum(item, term, add);
  return total;
}

HostKernel addN(Setup &op) {
  return [add = op.compile("AddV2")](KernelCall &call) {
    Datum total = call.input(0);
    for (int64_t i = 1; i < call.numInputs(); ++i)
      total = sum(total, call.input(i),
                  std::bind_front(std::cref(add), std::ref(call.call)));
    return Data{total};
  };
}

} // namespace

void Container::updateDepthFor(const Datum &item) {
  if (const auto *inner = variantAs<Container>(item))
    depth = std::max(depth, inner->depth + 1);
  require(depth < kMaxNesting, ErrorKind::Unsupported,
          "lists and optionals are nested more than ", kMaxNesting, " deep");
}

void List::resize(int64_t length) {
  require(0 <= length && length <= kMaxListLength,
          length < 0 ? ErrorKind::BadInput : ErrorKind::Unsupported,
          "a list cannot have ", length, " items");
  items.resize(length);
}

void requireType(const Datum &item, std::optional<DType> dtype) {
  const auto *tensor = std::get_if<Tensor>(&item);
  if (tensor ? tensor->dtype() != dtype : dtype.has_value())
    fail("it finds ", tensor ? nameOf(tensor->dtype()) : "a variant",
         " where it needs ", dtype ? nameOf(*dtype) : "a variant");
}

std::optional<DType> dtypeOfResult(Setup &op, unsigned index) {
  TypeRange types = op.resultTypes();
  if (index < types.size() &&
      (tf::isVariant(types[index]) || tf::isHandle(types[index])))
    return std::nullopt;
  return op.resultDType(index);
}

Tensor rowsOf(const Tensor &whole, int64_t first,
              std::optional<int64_t> count) {
  Shape shape(whole.shape().begin() + 1, whole.shape().end());
  int64_t rowSize = numElements(shape);
  if (count)
    shape.insert(shape.begin(), *count);
  Tensor part(whole.dtype(), std::move(shape));
  copyElements(whole, first * rowSize, part, 0, part.size());
  return part;
}

void addVariantKernels(KernelTable &ops) {
  ops.addPlain("OptionalNone",
               [](KernelCall &) { return Data{std::make_shared<Optional>()}; });
  ops.add("FakeParam", [](Setup &op) -> HostKernel {
    op.ignore({"shape"});
    // A branch gives this in place of a value that only another branch has.
    Datum unread = llvm::any_of(op.resultTypes(), tf::isString)
                       ? Datum(zeros(DType::String, {}))
                       : Datum(std::make_shared<Optional>());
    return [unread](KernelCall &) { return Data{unread}; };
  });
  ops.addPlain("OptionalFromValue", optionalFromValue);
  ops.addPlain("OptionalHasValue", [](KernelCall &call) {
    return Data{integerTensor(DType::Bool, {}, optionalInput(call).hasValue)};
  });
  ops.add("OptionalGetValue", optionalValues);
  ops.addPlain("ZerosLike",
               [](KernelCall &call) { return Data{zerosLike(call.input(0))}; });
  ops.add("AddN AccumulateNV2", addN);
}

} // namespace statelift::host
