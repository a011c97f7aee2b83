// Variables on the host: those of strings, those that may have no value yet,
// and the local ones that clusters cannot keep to themselves.

#include "Dialect/TF/ArrayAccess.h"
#include "Dialect/TF/OpTable.h"
#include "Host/Kernels/Families.h"

namespace statelift::host {
namespace {

/// A variable that one call makes for itself. It may hold a list.
struct LocalVariable : Object {
  Datum value;
};

HostKernel handle(Setup &op) {
  op.ignore({"container", "debug_name", "allowed_devices"});
  StringRef key = op.stringAttr("shared_name");
  if (key == tf::kAnonymousName)
    return [](KernelCall &) { return Data{std::make_shared<LocalVariable>()}; };
  // The store owns it.
  std::shared_ptr<Object> variable(std::shared_ptr<void>(),
                                   &op.store.variables.get(key));
  return [variable](KernelCall &) { return Data{variable}; };
}

/// A kernel that does one thing to a variable of the model, and another to a
/// local one.
HostKernel access(Data (*onShared)(KernelCall &, Variable &),
                  Data (*onLocal)(KernelCall &, Datum &)) {
  return [=](KernelCall &call) {
    auto &object = call.object<Object>(0, "a variable");
    std::scoped_lock lock(object.mutex);
    if (auto *local = dynamic_cast<LocalVariable *>(&object))
      return onLocal(call, local->value);
    return onShared(call, call.object<Variable>(0, "a variable"));
  };
}

bool hasValue(const Datum &local) {
  return !std::holds_alternative<std::monostate>(local);
}

Data flag(bool value) { return {integerTensor(DType::Bool, {}, value)}; }

Data takeLocal(KernelCall &, Datum &value) {
  require(hasValue(value),
          "its variable is read before it has a value; assign to it first");
  return {std::exchange(value, {})};
}

Data readLocal(KernelCall &call, Datum &value) {
  Datum copy = value;
  return takeLocal(call, copy);
}

HostKernel read(Setup &op) {
  return access(
      [](KernelCall &, Variable &variable) { return Data{variable.share()}; },
      op.flag(tf::kTakesValue) ? takeLocal : readLocal);
}

HostKernel assign(Setup &op) {
  op.ignore({"validate_shape"});
  return access(
      [](KernelCall &call, Variable &variable) {
        Tensor copy = call[1].clone();
        call.journal.beforeAssigning(variable);
        variable.assign(std::move(copy));
        return Data();
      },
      [](KernelCall &call, Datum &value) {
        value = std::move(call.input(1));
        return Data();
      });
}

HostKernel isInitialized() {
  return access(
      [](KernelCall &, Variable &variable) {
        return flag(variable.isInitialized());
      },
      [](KernelCall &, Datum &value) { return flag(hasValue(value)); });
}

HostKernel destroy(Setup &op) {
  op.ignore({"ignore_lookup_error"});
  return access(
      [](KernelCall &, Variable &variable) -> Data {
        fail("it would destroy the variable '", variable.key,
             "'; assign to it instead");
      },
      [](KernelCall &, Datum &value) {
        value = {};
        return Data();
      });
}

} // namespace

void addVariableKernels(KernelTable &ops) {
  ops.add("VarHandleOp", handle);
  ops.add("ReadVariableOp", read);
  ops.add("AssignVariableOp", assign);
  ops.addPlain("VarIsInitializedOp", isInitialized());
  ops.add("DestroyResourceOp", destroy);
}

} // namespace statelift::host
