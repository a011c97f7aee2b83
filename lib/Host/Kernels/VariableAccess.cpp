// Variables on the host: those of strings, those that may have no value yet,
// and the local ones that clusters cannot keep to themselves.

#include "Dialect/TF/ArrayAccess.h"
#include "Dialect/TF/OpTable.h"
#include "Host/Kernels/Families.h"

namespace statelift {

/// A variable that one call makes for itself. It may hold a list.
struct LocalVariable {
  std::mutex mutex;
  Datum value;
};

} // namespace statelift

namespace statelift::host {
namespace {

HostKernel handle(Setup &op) {
  op.ignore({"container", "debug_name", "allowed_devices"});
  StringRef key = op.stringAttr("shared_name");
  if (key == tf::kAnonymousName)
    return [](KernelCall &) { return Data{std::make_shared<LocalVariable>()}; };
  return [variable = &op.schema.variables.get(key)](KernelCall &) {
    return Data{variable};
  };
}

/// Returns a kernel that does one thing to a variable of the model, and another
/// to a local one.
HostKernel access(Data (*onShared)(KernelCall &, const Variable &),
                  Data (*onLocal)(KernelCall &, Datum &)) {
  return [=](KernelCall &c) {
    if (auto *local =
            std::get_if<std::shared_ptr<LocalVariable>>(&c.input(0))) {
      std::scoped_lock lock((*local)->mutex);
      return onLocal(c, (*local)->value);
    }
    const Variable &variable = *c.handle<const Variable *>(0, "a variable");
    std::unique_lock lock = c.call.lock(variable);
    return onShared(c, variable);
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

Data readLocal(KernelCall &c, Datum &value) {
  Datum copy = value;
  return takeLocal(c, copy);
}

/// The tensor owns the value, so a write copies that only while the tensor is
/// still in use.
Data readShared(KernelCall &c, const Variable &variable) {
  std::shared_ptr<const VariableValue> value = c.call.state.share(variable);
  const Tensor &tensor = value->tensor;
  return {Tensor(tensor.dtype(), tensor.shape(), tensor.data(), value)};
}

HostKernel read(Setup &op) {
  return access(readShared, op.flag(tf::kTakesValue) ? takeLocal : readLocal);
}

HostKernel assign(Setup &op) {
  op.ignore({"validate_shape"});
  return access(
      [](KernelCall &c, const Variable &variable) {
        c.call.journal().assign(variable,
                                std::make_shared<VariableValue>(c[1].clone()));
        return Data();
      },
      [](KernelCall &c, Datum &value) {
        value = std::move(c.input(1));
        return Data();
      });
}

HostKernel isInitialized() {
  return access(
      [](KernelCall &c, const Variable &variable) {
        return flag(c.call.state.isInitialized(variable));
      },
      [](KernelCall &, Datum &value) { return flag(hasValue(value)); });
}

HostKernel destroy(Setup &op) {
  op.ignore({"ignore_lookup_error"});
  return access(
      [](KernelCall &, const Variable &variable) -> Data {
        fail(ErrorKind::Unsupported, "it would destroy the variable '",
             variable.key, "'; assign to it instead");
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
