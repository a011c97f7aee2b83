#include "Host/Kernels/Parsing/Examples.h"

#include "Host/Kernels/Kernel.h"
#include "Host/Kernels/Parsing/example.pb.h"

namespace statelift::host {
namespace {

/// Gathers rows of values into a column.
class ColumnBuilder {
public:
  ColumnBuilder(StringRef key, DType dtype) : dtype(dtype) {
    require(llvm::is_contained({DType::String, DType::Float32, DType::Int64},
                               dtype),
            "the feature '", key, "' is to be ", dtype,
            ", but an Example holds only string, float32 and int64");
    column.key = key;
  }

  /// Starts the next record, and decodes its entry for the feature. `bytes` is
  /// null if it has none.
  void read(const std::string *bytes, google::protobuf::MessageLite &into) {
    column.isPresent.push_back(bytes != nullptr);
    into.Clear();
    if (bytes && !into.ParseFromString(*bytes))
      fail(current(), " is damaged");
  }

  void addRow(const proto::Feature &feature) {
    DType found = feature.has_strings()    ? DType::String
                  : feature.has_floats()   ? DType::Float32
                  : feature.has_integers() ? DType::Int64
                                           : dtype;
    if (found != dtype)
      fail(current(), " is ", found, ", but must be ", dtype);
    llvm::append_range(strings, feature.strings().values());
    llvm::append_range(floats, feature.floats().values());
    llvm::append_range(integers, feature.integers().values());
    rows.push_back(strings.size() + floats.size() + integers.size());
  }

  int64_t numRows() const { return std::ssize(rows) - 1; }

  /// `outer` has the levels of splits above the rows.
  Column finish(std::vector<Shape> outer) {
    Shape shape = {rows.back()};
    if (dtype == DType::String)
      column.values = stringTensor(shape, std::move(strings));
    else if (dtype == DType::Int64)
      column.values = integerTensor(dtype, shape, integers);
    else
      column.values = Tensor(dtype, shape, floats.data()).clone();
    column.splits = std::move(outer);
    column.splits.push_back(std::move(rows));
    return std::move(column);
  }

private:
  std::string current() const {
    return column.describe(column.isPresent.size() - 1);
  }

  DType dtype;
  Column column;
  Shape rows = {0};
  std::vector<std::string> strings;
  std::vector<float> floats;
  std::vector<int64_t> integers;
};

} // namespace

std::string Column::describe(size_t record) const {
  return text("the feature '", key, "' of example ", record);
}

Examples::Examples(std::span<const std::string> serialized)
    : size(serialized.size()) {
  proto::Example example;
  for (auto [record, bytes] : llvm::enumerate(serialized)) {
    require(example.ParseFromString(bytes), "example ", record, " is not a ",
            "serialized tf.train.Example; pass what SerializeToString gives");
    // A feature that has no list at all counts as missing.
    for (const auto &entry : example.features().entries())
      if (!entry.value().empty())
        features[entry.key()].push_back({record, entry.value()});
    for (const auto &entry : example.feature_lists().entries())
      featureLists[entry.key()].push_back({record, entry.value()});
  }
}

std::vector<const std::string *> Examples::find(const Index &index,
                                                StringRef key) const {
  std::vector<const std::string *> found(size);
  if (auto entries = index.find(key); entries != index.end())
    for (const Entry &entry : entries->second)
      found[entry.record] = &entry.bytes;
  return found;
}

Column Examples::feature(StringRef key, DType dtype) const {
  ColumnBuilder builder(key, dtype);
  proto::Feature feature;
  for (const std::string *bytes : find(features, key)) {
    builder.read(bytes, feature);
    builder.addRow(feature);
  }
  return builder.finish({});
}

Column Examples::featureList(StringRef key, DType dtype) const {
  ColumnBuilder builder(key, dtype);
  proto::FeatureList list;
  Shape steps = {0};
  for (const std::string *bytes : find(featureLists, key)) {
    builder.read(bytes, list);
    for (const proto::Feature &step : list.steps())
      builder.addRow(step);
    steps.push_back(builder.numRows());
  }
  return builder.finish({steps});
}

} // namespace statelift::host
