#include "SavedModel/Graph/Structures.h"

#include "Base/Limits.h"
#include "SavedModel/Graph/Protos.h"
#include "Text/Llvm.h"
#include "llvm/ADT/StringSet.h"

namespace statelift {
namespace {

using proto::Structure;

/// Each leaf repeats the keys that lead to it, so a long key could take memory
/// out of all proportion to the file.
constexpr size_t kMaxNameBytes = 4096;

std::string joined(const std::string &name, const auto &key) {
  std::string whole = text(name, name.empty() ? "" : ".", key);
  require(whole.size() <= kMaxNameBytes, ErrorKind::Unsupported,
          "the name of an argument or a result is beyond the limit of ",
          kMaxNameBytes, " bytes");
  return whole;
}

Tensor scalarOf(DType dtype, Scalar number) {
  Tensor scalar(dtype, {});
  scalar.set(0, number);
  return scalar;
}

Tensor scalarOf(const std::string &string) {
  return Tensor(DType::String, {}, &string).clone();
}

/// Returns a Python value that is no nest.
Tensor valueOf(const Structure &leaf, const std::string &name) {
  switch (leaf.kind_case()) {
  case Structure::kNoneValue:
    return {};
  case Structure::kFloat64Value:
    return scalarOf(DType::Float64, leaf.float64_value());
  case Structure::kInt64Value:
    return scalarOf(DType::Int64, leaf.int64_value());
  case Structure::kBoolValue:
    return scalarOf(DType::Bool, uint64_t{leaf.bool_value()});
  case Structure::kStringValue:
    return scalarOf(leaf.string_value());
  case Structure::kTensorDtypeValue:
    return scalarOf(nameOfTFDType(leaf.tensor_dtype_value()));
  case Structure::kTensorShapeValue: {
    std::optional<Shape> shape = importShape(leaf.tensor_shape_value());
    return shape ? Tensor::view<int64_t>(*shape, {std::ssize(*shape)}).clone()
                 : Tensor();
  }
  case Structure::kTensorValue:
    return importTensor(leaf.tensor_value());
  case Structure::kNumpyValue:
    return importTensor(leaf.numpy_value());
  default:
    fail(ErrorKind::Unsupported, "'", name,
         "' is a kind of value that statelift does not know; use tensors");
  }
}

/// The arguments from which TensorFlow constructs a composite tensor's spec.
class SpecState {
public:
  explicit SpecState(const Structure::TypeSpec &spec) : spec(spec) {}

  const Structure &operator[](int index) const {
    const auto &items = itemsOf(spec.type_state());
    require(index < items.size(), ErrorKind::DamagedFile, "a ",
            spec.type_spec_class_name(), " is cut short");
    return items[index];
  }
  std::optional<Shape> shape(int index) const {
    return importShape((*this)[index].tensor_shape_value());
  }
  DType dtype(int index) const {
    return importDType((*this)[index].tensor_dtype_value());
  }

private:
  const Structure::TypeSpec &spec;
};

/// Returns `shape` with one open size in place of its first `count`.
std::optional<Shape> withRows(std::optional<Shape> shape, int64_t count) {
  if (!shape || std::ssize(*shape) < count)
    return std::nullopt;
  shape->erase(shape->begin(), shape->begin() + count);
  shape->insert(shape->begin(), kOpenSize);
  return shape;
}

// The parts of a composite tensor are named after its attributes in Python.

void addRagged(Leaves &leaves, SpecState state, const std::string &name) {
  std::optional<Shape> shape = state.shape(0);
  int64_t raggedRank = state[2].int64_value();
  require(0 <= raggedRank && raggedRank < kMaxRank, ErrorKind::DamagedFile, "'",
          name, "' cannot have the ragged rank ", raggedRank);
  if (raggedRank == 0)
    return leaves.tensors.push_back({name, state.dtype(1), shape});
  leaves.tensors.push_back(
      {joined(name, raggedRank == 1 ? "values" : "flat_values"), state.dtype(1),
       withRows(shape, raggedRank + 1)});
  Shape sizes = shape.value_or(Shape());
  sizes.resize(raggedRank + 1, kOpenSize);
  for (int64_t level = 0; level < raggedRank; ++level) {
    std::string splits =
        joined(name, raggedRank == 1 ? "row_splits"
                                     : text("nested_row_splits.", level));
    bool hasRows = level == 0 && sizes[0] != kOpenSize;
    leaves.tensors.push_back(
        {splits, state.dtype(3), Shape{hasRows ? sizes[0] + 1 : kOpenSize}});
    if (sizes[level + 1] != kOpenSize)
      leaves.rowLengths[splits] = sizes[level + 1];
  }
}

std::vector<TensorSpec> sparseParts(const std::optional<Shape> &shape,
                                    DType dtype, const std::string &name) {
  int64_t rank = shape ? std::ssize(*shape) : kOpenSize;
  return {{joined(name, "indices"), DType::Int64, Shape{kOpenSize, rank}},
          {joined(name, "values"), dtype, Shape{kOpenSize}},
          {joined(name, "dense_shape"), DType::Int64, Shape{rank}}};
}

std::vector<TensorSpec> sliceParts(SpecState state, const std::string &name) {
  std::vector<TensorSpec> parts{
      {joined(name, "values"), state.dtype(1), withRows(state.shape(0), 1)},
      {joined(name, "indices"), state.dtype(2), state.shape(4)}};
  if (!state[3].has_none_value())
    parts.push_back(
        {joined(name, "dense_shape"), state.dtype(3), Shape{kOpenSize}});
  return parts;
}

void addComposite(Leaves &leaves, const Structure::TypeSpec &spec,
                  const std::string &name) {
  SpecState state(spec);
  switch (spec.type_spec_class()) {
  case Structure::TypeSpec::RAGGED_TENSOR_SPEC:
    return addRagged(leaves, state, name);
  case Structure::TypeSpec::SPARSE_TENSOR_SPEC:
    llvm::append_range(leaves.tensors,
                       sparseParts(state.shape(0), state.dtype(1), name));
    if (std::optional<Shape> shape = state.shape(0))
      leaves.denseShapes[leaves.tensors.back().name] = *shape;
    return;
  case Structure::TypeSpec::INDEXED_SLICES_SPEC:
    return llvm::append_range(leaves.tensors, sliceParts(state, name));
  case Structure::TypeSpec::EXTENSION_TYPE_SPEC:
    for (const Structure &field : itemsOf(spec.type_state())) {
      const auto &pair = itemsOf(field);
      require(pair.size() == 2, ErrorKind::DamagedFile, "a field of '", name,
              "' is malformed");
      leaves.add(pair[1], joined(name, pair[0].string_value()));
    }
    return;
  default:
    fail(ErrorKind::Unsupported, "'", name, "' is given by a ",
         spec.type_spec_class_name(),
         "; use dense, ragged or sparse tensors in its place");
  }
}

void addTensor(Leaves &leaves, const Structure::TensorSpec &spec,
               const std::string &name) {
  try {
    leaves.tensors.push_back(
        {name, importDType(spec.dtype()), importShape(spec.shape())});
  } catch (const Error &error) {
    failWithin(error, "'", name, "': ");
  }
  if (!spec.name().empty())
    leaves.aliases.try_emplace(spec.name(), name);
}

/// Returns the parts of a signature's composite input or output.
std::vector<proto::Signature::Endpoint>
partsOf(const proto::Signature::Endpoint &whole) {
  const proto::TensorInfo &info = whole.value();
  std::vector<proto::Signature::Endpoint> parts;
  auto add = [&](const TensorSpec &spec) {
    parts.emplace_back().set_key(spec.name);
    return parts.back().mutable_value();
  };
  if (info.has_composite_tensor()) {
    const auto &components = info.composite_tensor().components();
    Leaves leaves;
    addComposite(leaves, info.composite_tensor().type_spec(), whole.key());
    if (std::ssize(leaves.tensors) == components.size())
      for (auto [spec, component] : llvm::zip(leaves.tensors, components))
        *add(spec) = component;
  } else if (info.has_coo_sparse()) {
    const proto::TensorInfo::CooSparse &names = info.coo_sparse();
    std::vector<TensorSpec> specs =
        sparseParts(importShape(info.tensor_shape()), importDType(info.dtype()),
                    whole.key());
    std::array tensors{names.indices_tensor_name(), names.values_tensor_name(),
                       names.dense_shape_tensor_name()};
    for (auto [spec, tensor] : llvm::zip(specs, tensors)) {
      proto::TensorInfo &part = *add(spec);
      part.set_name(tensor);
      part.set_dtype(spec.dtype == DType::Int64 ? proto::DT_INT64
                                                : info.dtype());
      for (int64_t size : spec.shape.value_or(Shape()))
        part.mutable_tensor_shape()->add_dim()->set_size(size);
    }
  }
  return parts;
}

void expand(
    google::protobuf::RepeatedPtrField<proto::Signature::Endpoint> &endpoints) {
  llvm::StringSet<> keys;
  for (const proto::Signature::Endpoint &endpoint : endpoints)
    keys.insert(endpoint.key());
  for (int index = 0, count = endpoints.size(); index < count; ++index) {
    std::vector<proto::Signature::Endpoint> parts;
    try {
      parts = partsOf(endpoints[index]);
    } catch (const Error &) {
      // The signature is refused when it is used, and the others still run.
      continue;
    }
    auto isFree = [&](const proto::Signature::Endpoint &part) {
      return keys.insert(part.key()).second;
    };
    if (parts.empty() || (parts.size() > 1 && !llvm::all_of(parts, isFree)))
      continue;
    endpoints[index] = parts.front();
    endpoints.Add(parts.begin() + 1, parts.end());
  }
}

} // namespace

bool areEqualValues(const Tensor &a, const Tensor &b) {
  if (!a || !b || a.shape() != b.shape())
    return !a && !b;
  if (a.size() == 0)
    return true;
  if (a.dtype() == DType::String || b.dtype() == DType::String)
    return a.dtype() == b.dtype() && llvm::equal(a.strings(), b.strings());
  // A long double holds every 64-bit integer.
  auto widen = [](auto number) { return std::complex<long double>(number); };
  return llvm::all_of(llvm::seq(a.size()), [&](int64_t i) {
    return std::visit(widen, a.get(i)) == std::visit(widen, b.get(i));
  });
}

const google::protobuf::RepeatedPtrField<Structure> &
itemsOf(const Structure &nest) {
  return (nest.has_list_value() ? nest.list_value() : nest.tuple_value())
      .values();
}

void Leaves::add(const Structure &nest, const std::string &name) {
  SmallVector<std::pair<std::string, const Structure *>> items;
  switch (nest.kind_case()) {
  case Structure::kTensorSpecValue:
    return addTensor(*this, nest.tensor_spec_value(), name);
  case Structure::kBoundedTensorSpecValue:
    return addTensor(*this, nest.bounded_tensor_spec_value(), name);
  case Structure::kTypeSpecValue: {
    size_t first = tensors.size();
    addComposite(*this, nest.type_spec_value(), name);
    for (auto [index, part] :
         llvm::enumerate(ArrayRef(tensors).drop_front(first)))
      aliases.try_emplace(index == 0 ? name : text(name, "_", index),
                          part.name);
    return;
  }
  case Structure::kListValue:
  case Structure::kTupleValue:
    for (auto [index, item] : llvm::enumerate(itemsOf(nest)))
      items.emplace_back(text(index), &item);
    break;
  case Structure::kDictValue:
    for (const Structure::Field &field : nest.dict_value().fields())
      items.emplace_back(field.key(), &field.value());
    llvm::sort(items, llvm::less_first());
    break;
  case Structure::kNamedTupleValue:
    for (const Structure::Field &field : nest.named_tuple_value().values())
      items.emplace_back(field.key(), &field.value());
    break;
  default:
    values[name] = valueOf(nest, name);
    return;
  }
  if (items.empty() && !name.empty())
    values[name] = Tensor(DType::Float64, {0});
  for (const auto &[key, item] : items)
    add(*item, joined(name, key));
}

void expandComposites(proto::MetaGraph &meta) {
  for (auto &signature : *meta.mutable_signature_def()) {
    expand(*signature.mutable_value()->mutable_inputs());
    expand(*signature.mutable_value()->mutable_outputs());
  }
}

} // namespace statelift
