#include "SavedModel/Objects.h"

#include "SavedModel/Protos.h"
#include "Support/Fail.h"

namespace statelift {

const proto::SavedObject &Objects::operator[](int id) const {
  require(0 <= id && id < size(), "the model refers to an object ", id,
          " that it does not have");
  return graph.nodes(id);
}

const proto::SavedObject *Objects::childOf(const proto::SavedObject &object,
                                           StringRef name) const {
  for (const proto::ObjectReference &child : object.children())
    if (child.local_name() == name)
      return &(*this)[child.node_id()];
  return nullptr;
}

const proto::SavedObject::BareFunction &
Objects::signature(StringRef name) const {
  const proto::SavedObject *all = childOf((*this)[0], "signatures");
  const proto::SavedObject *function = all ? childOf(*all, name) : nullptr;
  if (!function || !function->has_bare_concrete_function())
    fail("the model's objects lack the signature '", name, "'");
  return function->bare_concrete_function();
}

StringRef Objects::methodOf(int id, StringRef name) const {
  const proto::SavedObject &object = (*this)[id];
  const proto::SavedObject *method =
      object.has_resource() ? childOf(object, name) : nullptr;
  if (!method)
    return "";
  const auto &traces = method->function().concrete_functions();
  return traces.empty()
             ? method->bare_concrete_function().concrete_function_name()
             : traces[0];
}

ArrayRef<int> Objects::capturesOf(StringRef function) const {
  const auto *concrete = findEntry(graph.concrete_functions(), function);
  if (!concrete)
    return {};
  return {concrete->bound_inputs().data(),
          static_cast<size_t>(concrete->bound_inputs_size())};
}

} // namespace statelift
