#pragma once

#include "State/ByteMap.h"
#include "State/Journal.h"
#include "State/Tables.h"

namespace statelift {

/// A map from tensors of one shape to tensors of another. Every function takes
/// a batch of keys, holds the mutex, and throws Error.
class LookupTable : public Object,
                    public std::enable_shared_from_this<LookupTable> {
public:
  /// The type of each key, or of each value.
  struct Column {
    DType dtype;
    Shape shape;

    bool operator==(const Column &) const = default;
  };
  struct Layout {
    Column key, value;
    /// Whether it is filled once, and then only read.
    bool isStatic;

    bool operator==(const Layout &) const = default;
  };
  /// TensorFlow's dense table imports and exports its whole array of buckets,
  /// in which two special keys mark those that are free.
  struct Buckets {
    Tensor emptyKey, deletedKey;
    int64_t count;
    float maxLoad;
  };

  explicit LookupTable(Layout layout, std::optional<Buckets> buckets = {});

  /// False for a static table that has not been filled.
  bool isUsable() const { return isFilled || !layout.isStatic; }
  /// How many ops have written it.
  int64_t numChanges() const { return changes; }

  int64_t size();
  Tensor find(const Tensor &keys, const Tensor &defaults);
  /// In an order that depends on the keys alone. A dense table's are in the
  /// buckets where TensorFlow looks for them.
  TableContents contents();

  void insert(const TableContents &contents, Journal &journal);
  void remove(const Tensor &keys, Journal &journal);
  /// Replaces all that the table holds, or fills a static one.
  void import(const TableContents &contents, Journal &journal);
  /// The same for good, before anything else can reach the table.
  void restore(const TableContents &contents);

  const Layout layout;

private:
  /// The shape of the values that go with `keys`.
  Shape shapeOfValues(const Tensor &keys) const;
  void requireDenseBatch(const Tensor &keys) const;
  void requireValues(const Tensor &values, const Shape &shape) const;
  void requireFilled() const;
  bool isSpecial(StringRef key) const;
  void requireOrdinary(StringRef key) const;
  /// Gives `keys` the `values`, or removes them if that is null.
  void change(const Tensor &keys, const Tensor *values, Journal &journal);
  ByteMap entriesOf(const TableContents &contents) const;
  /// Each entry in its place in `contents`, and null for a free bucket.
  std::vector<const ByteMap::Entry *> arrange() const;

  /// Keys and values are held as bytes, so that one map serves all dtypes.
  ByteMap entries;
  bool isFilled = false;
  int64_t changes = 0;
  SmallVector<std::string, 2> specialKeys;
  /// Zero unless the table is dense.
  int64_t numBuckets = 0;
  float maxLoad = 1;
};

} // namespace statelift
