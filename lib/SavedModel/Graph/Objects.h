#pragma once

#include "IR/Mlir.h"
#include "SavedModel/Graph/saved_model.pb.h"

namespace statelift {

/// The objects of a TensorFlow 2 model, by id. A TensorFlow 1 model has none.
class Objects {
public:
  explicit Objects(const proto::ObjectGraph &graph) : graph(graph) {}

  int size() const { return graph.nodes_size(); }
  bool empty() const { return size() == 0; }
  /// Throws Error if there is no such object.
  const proto::SavedObject &operator[](int id) const;

  /// The function that the signature was saved from, or "".
  StringRef functionOf(StringRef signature) const;
  /// The function that makes a resource's handle. "" for any other object.
  StringRef creatorOf(int id) const { return methodOf(id, "_create_resource"); }
  /// The function that fills a resource. "" for any other object.
  StringRef initializerOf(int id) const { return methodOf(id, "_initialize"); }

  /// The objects that a function takes after its own arguments.
  ArrayRef<int> capturesOf(StringRef function) const;

  /// For each object, the one that the same names lead to in a checkpoint, or
  /// null. Where several paths reach it, the shortest that both have counts.
  std::vector<const proto::CheckpointObjects::Object *>
  matchIn(const proto::CheckpointObjects &saved) const;

private:
  const proto::SavedObject *childOf(const proto::SavedObject &object,
                                    StringRef name) const;
  StringRef methodOf(int id, StringRef name) const;

  const proto::ObjectGraph &graph;
};

} // namespace statelift
