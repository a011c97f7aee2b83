#include "SavedModel/Graph/Objects.h"

#include "SavedModel/Graph/Protos.h"
#include "Text/Llvm.h"

namespace statelift {

const proto::SavedObject &Objects::operator[](int id) const {
  require(0 <= id && id < size(), ErrorKind::DamagedFile,
          "the model refers to an object ", id, " that it does not have");
  return graph.nodes(id);
}

const proto::SavedObject *Objects::childOf(const proto::SavedObject &object,
                                           StringRef name) const {
  for (const proto::ObjectReference &child : object.children())
    if (child.local_name() == name)
      return &(*this)[child.node_id()];
  return nullptr;
}

StringRef Objects::functionOf(StringRef signature) const {
  const proto::SavedObject *all = childOf((*this)[0], "signatures");
  const proto::SavedObject *function = all ? childOf(*all, signature) : nullptr;
  return function
             ? StringRef(
                   function->bare_concrete_function().concrete_function_name())
             : "";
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

const proto::ObjectGraph::ConcreteFunction &
Objects::describe(StringRef function) const {
  const auto *concrete = findEntry(graph.concrete_functions(), function);
  return concrete ? *concrete
                  : proto::ObjectGraph::ConcreteFunction::default_instance();
}

ArrayRef<int> Objects::capturesOf(StringRef function) const {
  const auto &captures = describe(function).bound_inputs();
  return {captures.data(), static_cast<size_t>(captures.size())};
}

std::vector<const proto::CheckpointObjects::Object *>
Objects::matchIn(const proto::CheckpointObjects &saved) const {
  std::vector<const proto::CheckpointObjects::Object *> matches(size());
  // This maps the checkpoint's ids to the model's, and is also the queue of the
  // breadth-first search.
  MapVector<int64_t, int> ownIds;
  auto match = [&](int id, int savedId) {
    if (0 <= id && id < size() && !matches[id] && 0 <= savedId &&
        savedId < saved.nodes_size() && ownIds.insert({savedId, id}).second)
      matches[id] = &saved.nodes(savedId);
  };
  match(0, 0);
  for (size_t next = 0; next != ownIds.size(); ++next) {
    int id = ownIds.begin()[static_cast<ptrdiff_t>(next)].second;
    StringMap<int> children;
    for (const proto::ObjectReference &child : (*this)[id].children())
      children[child.local_name()] = child.node_id();
    for (const proto::ObjectReference &child : matches[id]->children())
      if (auto own = children.find(child.local_name()); own != children.end())
        match(own->second, child.node_id());
  }

  // An optimizer's slot is identified by its optimizer, its variable and its
  // name.
  for (auto [savedId, id] : llvm::to_vector(ownIds)) {
    std::map<std::pair<int, StringRef>, int> slots;
    for (const proto::SlotReference &slot : (*this)[id].slot_variables())
      slots[{slot.original_variable_node_id(), slot.slot_name()}] =
          slot.slot_variable_node_id();
    for (const proto::SlotReference &slot : matches[id]->slot_variables())
      if (auto *variable = ownIds.find(slot.original_variable_node_id());
          variable != ownIds.end())
        if (auto own = slots.find({variable->second, slot.slot_name()});
            own != slots.end())
          match(own->second, slot.slot_variable_node_id());
  }
  return matches;
}

} // namespace statelift
