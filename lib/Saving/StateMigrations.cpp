#include "Saving/StateMigrations.h"

#include "SavedModel/VariableNodes.h"
#include "Source/RandomStreams.h"

namespace statelift {
namespace {

void splitStreamsIntoWords(NamedTensors &tensors) {
  for (auto &[key, tensor] : tensors)
    if (isStreamOfThreeNumbers(key, tensor.shape())) {
      Tensor wide = convertFaithfully(tensor, DType::UInt64);
      std::span<const uint64_t> parts = wide.as<uint64_t>();
      tensor = streamOf({parts[0], parts[1], parts[2]});
    }
}

/// Version 0.1 had one stream for all the call sites of a seeded op, under the
/// op's name alone. The stream of each call site continues from that counter.
void spreadStreams(NamedTensors &tensors, const Variables &variables) {
  for (const auto &[key, counter] : NamedTensors(tensors)) {
    std::vector<std::string> streams = streamsOfCallSites(variables, key);
    for (const std::string &stream : streams)
      tensors.try_emplace(stream, counter.clone());
    if (!streams.empty() && !variables.find(key))
      tensors.erase(key);
  }
}

/// In version 0.1, each node with a shared name had a variable of its own. One
/// that still has its starting value missed the writes to the others.
void dropStaleAliases(NamedTensors &tensors, const Variables &variables) {
  for (const Variable *variable : variables.list()) {
    auto stored =
        llvm::filter_to_vector(variable->keys, [&](const std::string &key) {
          return tensors.contains(key);
        });
    if (llvm::all_of(stored, [&](const std::string &key) {
          return areSame(tensors[key], tensors[stored.front()]);
        }))
      continue;
    // To hold the value keeps a running call from overwriting it in place.
    std::shared_ptr<VariableValue> start =
        variable->startsInitialized() ? variable->startingValue() : nullptr;
    for (const std::string &key : stored)
      if (start && areSame(tensors[key], start->tensor))
        tensors.erase(key);
  }
}

/// A variable that the saver does not restore now has the key of an unsaved
/// one, if a signature uses it.
void rekeyUnrestoredNodes(NamedTensors &tensors, const Variables &variables,
                          const SavedModel *model) {
  for (const auto &[key, value] : NamedTensors(tensors))
    if (isUnrestoredNode(key, model) && !variables.find(key)) {
      tensors.erase(key);
      if (const Variable *variable =
              variables.find(unsavedKeyOf(*model->graph.find(key), "")))
        tensors.try_emplace(variable->key, value);
    }
}

} // namespace

bool isStreamOfThreeNumbers(StringRef key, const Shape &shape) {
  return isKeyOfStream(key) && shape == Shape{3};
}

bool isUnrestoredNode(StringRef key, const SavedModel *model) {
  const proto::Node *node =
      model && model->objects.empty() ? model->graph.find(key) : nullptr;
  return node && declaresVariable(*node) &&
         !model->state.keyOfNode.contains(key);
}

void migrateState(NamedTensors &tensors, const Variables &variables,
                  const SavedModel *model) {
  rekeyUnrestoredNodes(tensors, variables, model);
  splitStreamsIntoWords(tensors);
  spreadStreams(tensors, variables);
  dropStaleAliases(tensors, variables);
}

} // namespace statelift
