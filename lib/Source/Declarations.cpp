#include "Source/Declarations.h"

#include "Dialect/Statelift/Ops.h"
#include "Dialect/TF/OpTable.h"
#include "Dialect/TF/Ops.h"
#include "IR/Diagnostics.h"
#include "Lowering/Lowering.h"
#include "SavedModel/Graph/Protos.h"
#include "mlir/IR/TypeUtilities.h"

namespace statelift {
namespace {

/// Folds all that tells one variable or table from another into the op's
/// shared_name, and returns that. Devices make no difference here.
std::string makeNameUnique(Operation *op) {
  auto attribute = [&](StringRef key) {
    auto value = op->getAttrOfType<StringAttr>(key);
    return value ? value.getValue() : "";
  };
  StringRef container = attribute("container");
  StringRef name = attribute("shared_name");
  std::string key = name.empty()
                        ? describe(op->getLoc())
                        : text(container, container.empty() ? "" : "/", name);
  op->setAttr("container", StringAttr::get(op->getContext(), ""));
  op->setAttr("shared_name", StringAttr::get(op->getContext(), key));
  op->removeAttr("device");
  return key;
}

bool makesNamedTable(Operation *op) {
  std::optional<tf::TableKind> table = tf::tableMadeBy(tf::opName(op));
  return table && !table->isAnonymous;
}

/// Returns the type that two of the op's attributes give, in which no shape
/// means a scalar. It is null unless that is a tensor of numbers or strings.
TensorType typeInAttributes(Operation *op, StringRef dtype, StringRef shape) {
  auto element = op->getAttrOfType<TypeAttr>(dtype);
  if (!element || (!isa<tf::StringType>(element.getValue()) &&
                   !toDType(element.getValue())))
    return {};
  auto sizes = op->getAttrOfType<tf::ShapeAttr>(shape);
  return sizes ? tf::withShape(element.getValue(), sizes)
               : RankedTensorType::get({}, element.getValue());
}

/// Returns no spec if the op is malformed, which its kernel will report.
std::optional<TensorSpec> columnOf(Operation *table, StringRef column) {
  TensorType type =
      typeInAttributes(table, text(column, "_dtype"), text(column, "_shape"));
  if (!type)
    return std::nullopt;
  TensorSpec spec = specOf("", type);
  // A dense table has a flat row for each bucket.
  if (tf::tableMadeBy(tf::opName(table))->isDense)
    spec.shape = {kOpenSize};
  if (spec.shape)
    spec.shape->insert(spec.shape->begin(), kOpenSize);
  return spec;
}

std::optional<TensorSpec> columnOf(const Checkpoint &checkpoint,
                                   const std::string &key) {
  auto entry = checkpoint.entries().find(key);
  if (entry == checkpoint.entries().end())
    return std::nullopt;
  std::optional<DType> dtype = findTFDType(entry->second.dtype());
  std::optional<Shape> shape = importShape(entry->second.shape());
  if (!dtype || !shape || shape->empty())
    return std::nullopt;
  shape->front() = kOpenSize;
  return TensorSpec{"", *dtype, shape};
}

} // namespace

TensorSpec specOf(std::string name, Type type) {
  auto tensor = dyn_cast<TensorType>(type);
  std::optional<DType> dtype = isa<tf::StringType>(getElementTypeOrSelf(type))
                                   ? DType::String
                                   : toDType(type);
  if (!tensor || !dtype)
    fail(ErrorKind::Unsupported, "'", name, "' has the type ", type,
         ", which is no tensor of numbers or strings");
  TensorSpec spec{std::move(name), *dtype, std::nullopt};
  if (tensor.hasRank())
    llvm::replace(spec.shape.emplace(tensor.getShape()), ShapedType::kDynamic,
                  kOpenSize);
  return spec;
}

void addUnsavedVariables(ModuleOp module, Variables &variables) {
  module.walk([&](tf::VarHandleOp handle) {
    if (handle.isAnonymous() || handle->hasAttr(kInitialized))
      return;
    StringRef name = handle.getSharedName().value_or("");
    std::string key = makeNameUnique(handle);
    Type held = tf::heldType(handle.getType());
    if (!held)
      held = typeInAttributes(handle, "dtype", "shape");
    if (held)
      variables.add({key, specOf(name.str(), held)});
    else
      variables.add({.key = key,
                     .spec = {name.str(), DType::Float32},
                     .declared = std::nullopt});
  });
}

void addSavedTable(const SavedModel &model, const SavedTable &saved,
                   Tables &tables) {
  tables.addSaved(saved.name, [&model, &saved] {
    auto [keys, values] = model.read(saved);
    return TableContents{keys, values};
  });
  auto keys = columnOf(model.checkpoint, saved.keys);
  auto values = columnOf(model.checkpoint, saved.values);
  if (keys && values)
    tables.addSpec(saved.name, {*keys, *values});
}

void nameTables(ModuleOp module) {
  module.walk([](Operation *op) {
    if (makesNamedTable(op))
      makeNameUnique(op);
  });
}

void declareTables(ModuleOp module, Tables &tables) {
  module.walk([&](Operation *op) {
    if (!makesNamedTable(op))
      return;
    auto name = op->getAttrOfType<StringAttr>("shared_name");
    auto keys = columnOf(op, "key");
    auto values = columnOf(op, "value");
    if (name && keys && values)
      tables.addSpec(name.str(), {*keys, *values,
                                  !tf::tableMadeBy(tf::opName(op))->isMutable});
  });
}

} // namespace statelift
