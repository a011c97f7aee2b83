// The arguments and results of a saved function are nests of Python's lists,
// dicts and composite tensors. We give each leaf a name of its own, by joining
// the keys that lead to it with dots. Every function throws Error.
#pragma once

#include "IR/Mlir.h"
#include "SavedModel/Graph/saved_model.pb.h"
#include "statelift/Specs.h"
#include "statelift/TensorIO.h"

namespace statelift {

struct Leaves {
  /// Adds the leaves of `nest`, whose own name is `name`.
  void add(const proto::Structure &nest, const std::string &name);

  /// The tensors, in the order in which a function takes or gives them.
  std::vector<TensorSpec> tensors;
  /// The leaves that are Python values, and so constants of the function. None
  /// is a null tensor, and an empty list or dict is an empty vector.
  NamedTensors values;
  /// The shape that each sparse tensor declares, by the name of its
  /// dense_shape.
  std::map<std::string, Shape> denseShapes;
  /// The length of the rows in each ragged dimension that declares one, by the
  /// name of its row splits.
  std::map<std::string, int64_t> rowLengths;
  /// Maps the names that TensorFlow gives to the tensors, in a signature that
  /// it makes of the function, to ours.
  std::map<std::string, std::string, std::less<>> aliases;
};

/// Whether two Python values are equal. As in Python, True equals 1 and 1.0.
bool areEqualValues(const Tensor &a, const Tensor &b);

/// Returns the items of a list or a tuple, and none for any other structure.
const google::protobuf::RepeatedPtrField<proto::Structure> &
itemsOf(const proto::Structure &nest);

/// Replaces each ragged, sparse or other composite input and output of the
/// signatures by its parts. One that cannot be taken apart stays as it is.
void expandComposites(proto::MetaGraph &meta);

} // namespace statelift
