#include "Analysis/OpEffects.h"

#include "Analysis/ResourceAliases.h"
#include "Dialect/TF/ArrayAccess.h"
#include "Dialect/TF/OpTable.h"
#include "Dialect/TF/Ops.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace statelift {
namespace {

bool isOneOf(StringRef name, std::initializer_list<StringRef> names) {
  return llvm::is_contained(names, name);
}

/// An access to the state of a `kind` that the op's `keys` attributes select.
OpEffects accessState(Operation *op, StringRef kind,
                      ArrayRef<StringRef> keys = {},
                      Access access = Access::Write) {
  Builder builder(op->getContext());
  SmallVector<Attribute> parts{builder.getStringAttr(kind)};
  for (StringRef key : keys) {
    Attribute value = op->getAttr(key);
    parts.push_back(value ? value : builder.getStringAttr(""));
  }
  return {.handles = Access::Write,
          .state = builder.getArrayAttr(parts),
          .stateAccess = access};
}

/// The ops of devices and datasets, whose state TensorFlow's registry does not
/// describe.
std::optional<OpEffects> runtimeEffects(Operation *op, StringRef name) {
  if (isOneOf(name, {"_XlaRun", "GeneratorDataset",
                     "_InternalTestNonResourceValueSideEffects_"}))
    return accessState(op, name);
  if (name.starts_with("TPUExecute"))
    return accessState(op, "TPUExecute");
  if (isOneOf(name, {"_XlaSendFromHostV2", "_XlaRecvAtHostV2"}))
    return accessState(op, name, {"key"});
  if (isOneOf(name, {"NcclAllReduce", "XlaLaunch"}))
    return accessState(op, name, {"device"});
  if (name.starts_with("EnqueueTPUEmbedding"))
    return accessState(op, "TPUEmbedding", {"device", "device_ordinal"});
  if (name.starts_with("LoadTPUEmbedding"))
    return accessState(op, "TPUEmbedding", {}, Access::Read);
  if (name == "CollectiveReduceV2" && !tf::takesHandles(op))
    return accessState(op, name);
  if (isOneOf(name, {"_TPUCompileMlir", "_InternalTestMustExecuteTrait_"}))
    return OpEffects{.mustRun = true};
  if (isOneOf(name, {"GlobalIterId", "_TPUDeviceOrdinalPlaceholder"}))
    return OpEffects{};
  return std::nullopt;
}

/// Each random op has a counter of its own.
OpEffects randomEffects(Operation *op) {
  auto identity = static_cast<int64_t>(reinterpret_cast<intptr_t>(op));
  return {.state = Builder(op->getContext()).getI64IntegerAttr(identity),
          .stateAccess = Access::Write};
}

OpEffects registeredEffects(Operation *op, StringRef name,
                            const tf::OpSignature &signature) {
  if (!signature.stateful)
    return {};
  if (!op->hasAttr(tf::kTakesValue) &&
      isOneOf(name, {"ReadVariableOp", "VarIsInitializedOp", "VariableShape",
                     "ResourceGather", "ResourceGatherNd", "LookupTableFindV2",
                     "LookupTableSizeV2", "LookupTableExportV2"}))
    return {.handles = Access::Read};
  if (name.starts_with("Random") || name == "TruncatedNormal")
    return randomEffects(op);
  // An op that is defined on resources has no state but theirs.
  bool onResources = llvm::any_of(signature.inputs, [](const tf::Port &port) {
    return port.type == "!tf_type.resource";
  });
  return {.handles = Access::Write,
          .unknown = !onResources ||
                     isOneOf(name, {"DestroyResourceOp", "RngReadAndSkip"})};
}

} // namespace

OpEffects effectsOfLeaf(Operation *op) {
  StringRef name = tf::opName(op);
  auto stateless = op->getAttrOfType<BoolAttr>("is_stateless");
  if (op->hasTrait<OpTrait::IsTerminator>() || name.ends_with(tf::kOnValues) ||
      (stateless && stateless.getValue()) || !allocatedBy(op).empty() ||
      (name.empty() && isMemoryEffectFree(op)))
    return {};
  if (std::optional<OpEffects> effects = runtimeEffects(op, name))
    return *effects;
  if (const tf::OpSignature *signature = tf::lookupOp(name))
    return registeredEffects(op, name, *signature);
  return {.handles = Access::Write, .unknown = true};
}

bool isIsolatedState(Attribute state) {
  auto parts = dyn_cast<ArrayAttr>(state);
  return parts && isOneOf(cast<StringAttr>(parts[0]).getValue(),
                          {"_XlaSendFromHostV2", "_XlaRecvAtHostV2"});
}

bool mayFail(Operation *op) {
  return !op->hasTrait<OpTrait::IsTerminator>() && allocatedBy(op).empty() &&
         !isOneOf(tf::opName(op),
                  {"Abs",          "Add",      "AddV2",      "Cast",
                   "Const",        "Equal",    "Exp",        "Greater",
                   "GreaterEqual", "Identity", "IdentityN",  "Less",
                   "LessEqual",    "Log",      "LogicalAnd", "LogicalNot",
                   "LogicalOr",    "Maximum",  "Minimum",    "Mul",
                   "Neg",          "NoOp",     "NotEqual",   "Relu",
                   "Shape",        "Sigmoid",  "Sqrt",       "Square",
                   "Sub",          "Tanh",     "ToBool"});
}

} // namespace statelift
