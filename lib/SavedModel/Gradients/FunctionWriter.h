// Adds nodes to a function of a graph's library, with the attributes that
// follow from their inputs.
#pragma once

#include "SavedModel/Graph/FunctionsAsOps.h"
#include "mlir/IR/MLIRContext.h"

namespace statelift::gradients {

class FunctionWriter;

/// An argument of the function, or an output of one of its nodes.
struct Output {
  explicit operator bool() const { return writer != nullptr; }

  FunctionWriter *writer = nullptr;
  std::string edge;
  proto::DataType dtype = proto::DT_INVALID;
};

using Outputs = std::vector<Output>;

proto::Attr flagAttr(StringRef key, bool value);
proto::Attr intAttr(StringRef key, int64_t value);
proto::Attr typeAttr(StringRef key, proto::DataType value);
proto::Attr typesAttr(StringRef key, ArrayRef<proto::DataType> values);
proto::Attr functionAttr(StringRef key, StringRef name);

std::vector<proto::DataType> dtypesOf(const Outputs &values);

/// Every function throws Error.
class FunctionWriter {
public:
  FunctionWriter(proto::Function &function, const FunctionsByName &library,
                 MLIRContext *context);

  Output addArgument(proto::DataType dtype);
  void addResult(const Output &value);
  /// Adds a node of one of TensorFlow's ops. The dtypes and the number of its
  /// inputs need not be among the `attributes`, and those that the op does not
  /// have are dropped.
  Outputs add(StringRef op, const Outputs &inputs,
              ArrayRef<proto::Attr> attributes = {});
  Output number(double value, proto::DataType dtype);
  Outputs outputsOf(const proto::Node &node);

  /// The names of new nodes start with this, so that an error shows the node
  /// that they belong to.
  std::string scope;

private:
  std::string freshName(StringRef base);

  proto::Function &function;
  const FunctionsByName &library;
  MLIRContext *context;
  llvm::StringSet<> names;
};

/// Adds a node to the function of its first input, and returns its one output.
Output emit(StringRef op, const Outputs &inputs,
            ArrayRef<proto::Attr> attributes = {});

} // namespace statelift::gradients
