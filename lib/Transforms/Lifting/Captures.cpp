#include "Transforms/Lifting/Captures.h"

#include "Dialect/TF/ControlFlow.h"
#include "Transforms/Utils/Rewriting.h"
#include "mlir/IR/IRMapping.h"

namespace statelift {

Captures::Captures(Operation *cluster, const ResourceAliases &aliases) {
  Region &body = cluster->getRegion(0);
  SmallVector<Value> handles = capturesOf(body);
  llvm::erase_if(handles, [](Value value) { return !tf::isHandle(value); });
  DenseMap<Resource, Value> firstOf;
  IRMapping same;
  for (Value handle : handles) {
    // Later steps identify a variable by its handle with all identities
    // stripped.
    Value origin = tf::stripIdentities(handle);
    Resources resources = aliases.resourcesOf(origin);
    Value first = firstOf.try_emplace(resources.front(), origin).first->second;
    if (aliases.mustAlias(first, origin))
      origin = first;
    resourcesOf[origin] = resources;
    if (origin != handle)
      same.map(handle, origin);
  }
  body.walk([&](tf::VarHandleOp inner) {
    Resource name = allocatedBy(inner).front();
    if (Value outer = firstOf.lookup(name);
        outer && resourcesOf[outer].size() == 1)
      same.map(inner.getResource(), outer);
  });
  body.walk([&](Operation *op) {
    OpBuilder builder(op);
    for (OpOperand &use : op->getOpOperands())
      if (Value first = same.lookupOrNull(use.get()))
        use.set(tf::castTo(builder, first, use.get().getType()));
  });
  body.walk([&](tf::VarHandleOp inner) {
    if (same.contains(inner.getResource()))
      inner.erase();
  });
}

void Captures::findConflicts(Operation *cluster, const CallGraph &calls,
                             VariableUses &uses) const {
  DenseMap<Resource, Location> madeInside = handlesMadeIn(cluster, calls);
  struct Sharing {
    SmallVector<Value, 1> handles;
    bool isChanged = false;
  };
  DenseMap<Resource, Sharing> sharing;
  Sharing overall;
  for (const auto &[handle, use] : uses) {
    auto count = [&](Sharing &of) {
      of.handles.push_back(handle);
      of.isChanged |= use.mayWrite || use.obstacle;
    };
    count(overall);
    for (Resource resource : resourcesOf.at(handle))
      count(sharing[resource]);
  }
  bool anyUnknown = sharing.contains(Resource());
  for (auto &[handle, use] : uses) {
    for (Resource resource : resourcesOf.at(handle)) {
      const Sharing &shared = anyUnknown ? overall : sharing[resource];
      if (shared.handles.size() > 1 && shared.isChanged && !use.obstacle) {
        Value other = shared.handles[shared.handles[0] == handle ? 1 : 0];
        use.obstacle = Obstacle{handle.getLoc(), other.getLoc()};
      }
      for (const auto &[made, loc] : madeInside)
        if (!use.obstacle && (!made || !resource || made == resource))
          use.obstacle = Obstacle{loc};
    }
  }
}

DenseMap<Resource, Location>
Captures::handlesMadeIn(Operation *cluster, const CallGraph &calls) const {
  DenseSet<Resource> captured;
  for (const Resources &resources : llvm::make_second_range(resourcesOf))
    captured.insert_range(resources);
  DenseMap<Resource, Location> made;
  SetVector<Operation *> scopes;
  scopes.insert(cluster);
  for (size_t next = 0; next != scopes.size();) {
    scopes[next++]->walk([&](Operation *op) {
      if (tf::isFunctional(op)) {
        scopes.insert_range(calls.calleesOf(op));
      } else if (tf::givesHandles(op) && !tf::isIdentity(op) &&
                 !yieldsThrough(op) && !tf::isLoop(op)) {
        Resources resources = allocatedBy(op);
        if (resources.empty())
          made.try_emplace(Resource(), op->getLoc());
        for (Resource resource : resources)
          if (captured.contains(resource) ||
              (captured.contains(Resource()) && !isFresh(resource)))
            made.try_emplace(resource, op->getLoc());
      }
    });
  }
  return made;
}

} // namespace statelift
