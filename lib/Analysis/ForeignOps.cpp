#include "Analysis/ForeignOps.h"

#include "Dialect/TF/Ops.h"

namespace statelift {
namespace {

bool isOneOf(StringRef name, std::initializer_list<StringRef> names) {
  return llvm::is_contained(names, name);
}

/// Returns an access to state that is identified by `kind` and by the values of
/// the op's attributes named in `keys`.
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

} // namespace

std::optional<OpEffects> effectsOfForeignOp(Operation *op) {
  StringRef name = tf::opName(op);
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

bool isIsolatedState(Attribute state) {
  auto parts = dyn_cast<ArrayAttr>(state);
  return parts && isOneOf(cast<StringAttr>(parts[0]).getValue(),
                          {"_XlaSendFromHostV2", "_XlaRecvAtHostV2"});
}

bool foreignOpCreatesResource(StringRef name) {
  return name.starts_with("Anonymous") ||
         isOneOf(name, {"StackV2", "TensorArrayV3", "MlirLocalVarOp"});
}

bool foreignOpSharesResource(StringRef name) {
  return isOneOf(name, {"IteratorV2", "DummySeedGenerator"});
}

} // namespace statelift
