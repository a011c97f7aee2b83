#include "Analysis/ResourceAliases.h"

#include "Analysis/ForeignOps.h"
#include "Dialect/Device/Ops.h"
#include "Dialect/TF/ControlFlow.h"
#include "Dialect/TF/OpTable.h"

namespace statelift {
namespace {

StringRef stringAttribute(Operation *op, StringRef name) {
  auto attribute = op->getAttrOfType<StringAttr>(name);
  return attribute ? attribute.getValue() : "";
}

bool allocatesAfresh(Operation *op) {
  if (auto variable = dyn_cast<tf::VarHandleOp>(op))
    return variable.isAnonymous();
  if (std::optional<tf::TableKind> table = tf::tableMadeBy(tf::opName(op)))
    return table->isAnonymous;
  return foreignOpCreatesResource(tf::opName(op));
}

/// If `handle` differs from replica to replica, returns the handles that it may
/// be. Otherwise the range is empty.
ValueRange replicasOf(Value handle) {
  if (Operation *op = handle.getDefiningOp())
    return tf::opName(op) == "TPUReplicatedInput" ? op->getOperands()
                                                  : ValueRange();
  auto replicate =
      dyn_cast<device::ReplicateOp>(handle.getParentRegion()->getParentOp());
  return replicate ? replicate.valuesOf(cast<BlockArgument>(handle))
                   : ValueRange();
}

} // namespace

Resources allocatedBy(Operation *op) {
  Resources resources;
  if (op->getNumResults() == 0 || !tf::isHandle(op->getResult(0)))
    return resources;
  Builder builder(op->getContext());
  StringRef kind = tf::opName(op);
  Value handle = op->getResult(0);
  if (allocatesAfresh(op)) {
    resources.insert(handle);
  } else if (isa<tf::VarHandleOp>(op) || tf::tableMadeBy(kind)) {
    // A resource with no shared name belongs to its node alone.
    StringRef name = stringAttribute(op, "shared_name");
    if (name.empty())
      resources.insert(handle);
    else
      resources.insert(
          builder.getStrArrayAttr({kind, stringAttribute(op, "container"), name,
                                   stringAttribute(op, "device")}));
  } else if (foreignOpSharesResource(kind)) {
    // The attribute makes this handle alias all others from ops of this name.
    resources.insert(handle);
    resources.insert(builder.getStringAttr(kind));
  }
  return resources;
}

bool isFresh(Resource resource) {
  auto handle = dyn_cast_if_present<Value>(resource);
  return handle && handle.getDefiningOp() &&
         allocatesAfresh(handle.getDefiningOp());
}

BlockArgument argumentOf(Resource resource) {
  return dyn_cast_if_present<BlockArgument>(
      dyn_cast_if_present<Value>(resource));
}

StringRef sharedNameOf(Resource resource) {
  auto parts =
      dyn_cast_if_present<ArrayAttr>(dyn_cast_if_present<Attribute>(resource));
  auto name =
      parts && parts.size() == 4 ? dyn_cast<StringAttr>(parts[2]) : nullptr;
  return name ? name.getValue() : "";
}

ResourceAliases::ResourceAliases(ModuleOp module)
    : calls(module), callees(calls) {
  SmallVector<Operation *> callSites;
  for (func::FuncOp function : llvm::reverse(calls.calleesFirst())) {
    flows.try_emplace(function, function, callees);
    findArgumentResources(function);
    findSharedNames(function);
    function.walk([&](Operation *op) {
      if (tf::isFunctional(op))
        callSites.push_back(op);
    });
  }
  // Callers come first, so only recursion needs more than one round.
  for (bool changed = true; changed;) {
    changed = false;
    for (Operation *op : callSites)
      changed |= bindArguments(op);
  }
}

void ResourceAliases::findArgumentResources(func::FuncOp function) {
  DenseMap<Attribute, Value> firstWithId;
  for (BlockArgument argument : function.getBody().getArguments()) {
    if (!tf::isHandle(argument))
      continue;
    Attribute id = function.getArgAttr(argument.getArgNumber(),
                                       "tf._resource_arg_unique_id");
    arguments[argument].insert(
        id ? firstWithId.try_emplace(id, argument).first->second : argument);
  }
}

void ResourceAliases::findSharedNames(func::FuncOp function) {
  function.walk([&](Operation *op) {
    for (Resource resource : allocatedBy(op)) {
      auto entry = namedIn.try_emplace(resource, function).first;
      if (entry->second != function)
        entry->second = nullptr;
    }
  });
}

/// Records which arguments of its callees `op` may bind to one resource, or to
/// a resource that several functions find by name. Returns whether that added
/// anything.
bool ResourceAliases::bindArguments(Operation *op) {
  SmallVector<func::FuncOp, 2> functions = calls.calleesOf(op);
  bool changed = false;
  auto bind = [&](unsigned index, function_ref<Resource(func::FuncOp)> other) {
    for (func::FuncOp function : functions)
      if (!function.isExternal())
        changed |=
            arguments[function.getArgument(index)].insert(other(function));
  };
  DenseMap<Resource, unsigned> firstBound;
  auto note = [&](unsigned index, const Resources &resources) {
    for (Resource resource : resources) {
      unsigned first = firstBound.try_emplace(resource, index).first->second;
      if (first != index)
        bind(index,
             [&](func::FuncOp f) { return Value(f.getArgument(first)); });
      if (auto named = namedIn.find(resource);
          named != namedIn.end() && !named->second)
        bind(index, [&](func::FuncOp) { return resource; });
    }
  };
  for (auto [index, input] : llvm::enumerate(tf::inputsOf(op)))
    if (tf::isHandle(input))
      note(index, resourcesOf(input));

  // The results of a loop's body are its arguments in the next iteration.
  // Unknown handles are assumed to be distinct, as all arguments are.
  if (tf::isLoop(op) && functions[1].getBody().hasOneBlock()) {
    firstBound.clear();
    for (auto [index, next] :
         llvm::enumerate(tf::yieldedBy(functions[1].getBody()))) {
      if (!tf::isHandle(next))
        continue;
      Resources resources = resourcesOf(next);
      resources.remove(Resource());
      note(index, resources);
    }
  }
  return changed;
}

SmallVector<Value, 1> ResourceAliases::originsOf(Value handle) const {
  auto flow =
      flows.find(handle.getParentRegion()->getParentOfType<func::FuncOp>());
  if (flow == flows.end())
    return {handle};
  return flow->second.originsOf(handle);
}

Resources ResourceAliases::resourcesOf(Value handle) const {
  Resources resources;
  llvm::SmallSetVector<Value, 2> origins(llvm::from_range, originsOf(handle));
  for (size_t next = 0; next != origins.size();) {
    Value origin = origins[next++];
    Operation *op = origin.getDefiningOp();
    if (auto found = arguments.find(origin); found != arguments.end())
      resources.insert_range(found->second);
    else if (ValueRange choices = replicasOf(origin); !choices.empty())
      for (Value choice : choices)
        origins.insert_range(originsOf(choice));
    else if (op && !allocatedBy(op).empty())
      resources.insert_range(allocatedBy(op));
    else
      resources.insert(Resource());
  }
  return resources;
}

bool ResourceAliases::mustAlias(Value a, Value b) const {
  if (a == b)
    return true;
  SmallVector<Value, 1> origins = originsOf(a);
  if (origins.size() == 1 && origins == originsOf(b))
    return true;
  Resources resources = resourcesOf(a);
  return resources.size() == 1 && resources[0] && resources == resourcesOf(b);
}

} // namespace statelift
