// Reads features out of serialized tf.train.Examples and SequenceExamples.
#pragma once

#include "IR/Mlir.h"
#include "statelift/Tensor.h"

namespace statelift::host {

/// The values of one feature in all the records of a batch.
struct Column {
  /// Names the feature in one record, for a message.
  std::string describe(size_t record) const;

  std::string key;
  Tensor values;
  /// Row splits, outermost first. A feature has one level, from records to
  /// values. A feature list has two: from records to steps, and on to values.
  std::vector<Shape> splits;
  /// Which records have the feature.
  std::vector<bool> isPresent;
};

/// A batch of records, which must outlive it. Everything throws Error if they
/// are not as expected.
class Examples {
public:
  explicit Examples(std::span<const std::string> serialized);

  Column feature(StringRef key, DType dtype) const;
  Column featureList(StringRef key, DType dtype) const;

private:
  struct Entry {
    size_t record;
    StringRef bytes;
  };
  using Index = StringMap<std::vector<Entry>>;

  /// Returns each record's last entry for the key, if it has one.
  std::vector<std::optional<StringRef>> find(const Index &index,
                                             StringRef key) const;

  size_t size;
  Index features, featureLists;
};

} // namespace statelift::host
