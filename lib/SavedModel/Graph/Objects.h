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

  /// Returns the name of the function that the signature was saved from, or "".
  StringRef functionOf(StringRef signature) const;
  /// Returns the name of the function that creates a resource's handle, or ""
  /// if the object is not a resource.
  StringRef creatorOf(int id) const { return methodOf(id, "_create_resource"); }
  /// Returns the name of the function that initializes a resource, or "" if the
  /// object is not a resource.
  StringRef initializerOf(int id) const { return methodOf(id, "_initialize"); }

  /// Returns what the model says of a function of the library, which is empty
  /// if no object has it.
  const proto::ObjectGraph::ConcreteFunction &
  describe(StringRef function) const;
  /// Returns the ids of the objects that a function captures. They are passed
  /// after its own arguments.
  ArrayRef<int> capturesOf(StringRef function) const;

  /// Returns, for each object, the checkpoint's object at the same path of
  /// attribute names, or null. If several paths reach an object, the shortest
  /// one that both graphs have is used.
  std::vector<const proto::CheckpointObjects::Object *>
  matchIn(const proto::CheckpointObjects &saved) const;

private:
  const proto::SavedObject *childOf(const proto::SavedObject &object,
                                    StringRef name) const;
  StringRef methodOf(int id, StringRef name) const;

  const proto::ObjectGraph &graph;
};

} // namespace statelift
