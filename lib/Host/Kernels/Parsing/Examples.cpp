// The records are read in place, and only the features asked for are decoded.

#include "Host/Kernels/Parsing/Examples.h"

#include "Host/Kernels/Kernel.h"

#include <protozero/pbf_reader.hpp>

namespace statelift::host {
namespace {

using Reader = protozero::pbf_reader;
using WireType = protozero::pbf_wire_type;

// TensorFlow's field numbers. A SequenceExample calls its features its context.
constexpr uint32_t kFeatures = 1, kFeatureLists = 2;
constexpr uint32_t kKey = 1, kValue = 2;
constexpr uint32_t kStrings = 1, kFloats = 2, kIntegers = 3;
/// The one repeated field of a map, a list of values or a feature list.
constexpr uint32_t kItems = 1;

StringRef bytesOf(Reader &field) {
  protozero::data_view view = field.get_view();
  return {view.data(), view.size()};
}

/// Calls `use` with the number and the bytes of each field that is a message or
/// a string.
void forEachField(StringRef message, auto use) {
  for (Reader field(message.data(), message.size()); field.next();) {
    if (uint32_t number = field.tag();
        field.wire_type() == WireType::length_delimited)
      use(number, bytesOf(field));
    else
      field.skip();
  }
}

void forEachItem(StringRef list, auto use) {
  forEachField(list, [&](uint32_t number, StringRef item) {
    if (number == kItems)
      use(item);
  });
}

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

  /// Starts the next record, and calls `decode` with its entry for the feature,
  /// which is empty if it has none.
  void read(std::optional<StringRef> entry,
            function_ref<void(StringRef)> decode) {
    column.isPresent.push_back(entry.has_value());
    try {
      decode(entry.value_or(""));
    } catch (const protozero::exception &) {
      fail(current(), " is damaged");
    }
  }

  /// Of a feature's lists, the last decides its dtype. It is joined to those of
  /// that dtype which come just before it.
  void addRow(StringRef feature) {
    DType found = dtype;
    forEachField(feature, [&](uint32_t number, StringRef list) {
      if (number > kIntegers)
        return;
      found = number == kStrings  ? DType::String
              : number == kFloats ? DType::Float32
                                  : DType::Int64;
      if (found == dtype)
        addValues(list);
      else
        dropRow();
    });
    if (found != dtype)
      fail(current(), " is ", found, ", but must be ", dtype);
    rows.push_back(strings.size() + floats.size() + integers.size());
  }

  int64_t numRows() const { return std::ssize(rows) - 1; }

  /// `outer` has the levels of splits above the rows.
  Column finish(std::vector<Shape> outer) {
    if (dtype == DType::String)
      column.values = stringVector(strings);
    else if (dtype == DType::Int64)
      column.values = integerVector(integers);
    else
      column.values = Tensor(dtype, {rows.back()}, floats.data()).clone();
    column.splits = std::move(outer);
    column.splits.push_back(std::move(rows));
    return std::move(column);
  }

private:
  std::string current() const {
    return column.describe(column.isPresent.size() - 1);
  }

  /// A writer is free to pack numbers, or to give each a field.
  void addValues(StringRef list) {
    for (Reader field(list.data(), list.size()); field.next(kItems);) {
      WireType type = field.wire_type();
      if (type == WireType::length_delimited)
        addBytes(field);
      else if (type == WireType::fixed32 && dtype == DType::Float32)
        floats.push_back(field.get_float());
      else if (type == WireType::varint && dtype == DType::Int64)
        integers.push_back(field.get_int64());
      else
        field.skip();
    }
  }

  void addBytes(Reader &field) {
    if (dtype == DType::String) {
      strings.push_back(bytesOf(field));
    } else if (dtype == DType::Int64) {
      for (int64_t value : field.get_packed_int64())
        integers.push_back(value);
    } else {
      auto packed = field.get_packed_float();
      floats.insert(floats.end(), packed.begin(), packed.end());
    }
  }

  /// Forgets the values since the last row.
  void dropRow() {
    auto drop = [&](auto &values) {
      values.resize(std::min(std::ssize(values), rows.back()));
    };
    drop(strings);
    drop(floats);
    drop(integers);
  }

  DType dtype;
  Column column;
  Shape rows = {0};
  std::vector<StringRef> strings;
  std::vector<float> floats;
  std::vector<int64_t> integers;
};

} // namespace

std::string Column::describe(size_t record) const {
  return text("the feature '", key, "' of example ", record);
}

Examples::Examples(std::span<const std::string> serialized)
    : size(serialized.size()) {
  size_t record = 0;
  auto addMap = [&](uint32_t map, StringRef entries) {
    if (map != kFeatures && map != kFeatureLists)
      return;
    forEachItem(entries, [&](StringRef entry) {
      StringRef key, value;
      forEachField(entry, [&](uint32_t number, StringRef bytes) {
        if (number == kKey || number == kValue)
          (number == kKey ? key : value) = bytes;
      });
      // A feature that has no list at all counts as missing.
      if (map == kFeatureLists)
        featureLists[key].push_back({record, value});
      else if (!value.empty())
        features[key].push_back({record, value});
    });
  };
  try {
    for (; record < size; ++record)
      forEachField(serialized[record], addMap);
  } catch (const protozero::exception &) {
    fail("example ", record, " is not a serialized tf.train.Example; ",
         "pass what SerializeToString gives");
  }
}

std::vector<std::optional<StringRef>> Examples::find(const Index &index,
                                                     StringRef key) const {
  std::vector<std::optional<StringRef>> found(size);
  if (auto entries = index.find(key); entries != index.end())
    for (const Entry &entry : entries->second)
      found[entry.record] = entry.bytes;
  return found;
}

Column Examples::feature(StringRef key, DType dtype) const {
  ColumnBuilder builder(key, dtype);
  for (std::optional<StringRef> entry : find(features, key))
    builder.read(entry, [&](StringRef feature) { builder.addRow(feature); });
  return builder.finish({});
}

Column Examples::featureList(StringRef key, DType dtype) const {
  ColumnBuilder builder(key, dtype);
  Shape steps = {0};
  for (std::optional<StringRef> entry : find(featureLists, key)) {
    builder.read(entry, [&](StringRef list) {
      forEachItem(list, [&](StringRef step) { builder.addRow(step); });
    });
    steps.push_back(builder.numRows());
  }
  return builder.finish({steps});
}

} // namespace statelift::host
