#pragma once

#include "State/ByteMap.h"
#include "statelift/Tensor.h"

namespace statelift {

/// The value of each key is at the same place along the leading dimensions.
struct TableContents {
  Tensor keys, values;
};

/// A map from tensors of one shape to tensors of another. Its functions take a
/// batch of keys, and throw Error. It has no lock: see Table.
class LookupTable {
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

  int64_t size() const { return entries.size(); }
  Tensor find(const Tensor &keys, const Tensor &defaults) const;
  /// The order depends on the keys alone. A dense table's entries are in the
  /// buckets where TensorFlow looks for them.
  TableContents contents() const;

  /// What one `change` has overwritten.
  struct Changes {
    /// Each key in turn, with the value that it had if it had one.
    std::vector<std::pair<std::string, std::optional<std::string>>> keys;
    std::optional<int64_t> numBuckets;
  };
  /// Gives `keys` the `values`, or removes them if that is null. Even if it
  /// throws, `earlier` has all that `undo` needs.
  void change(const Tensor &keys, const Tensor *values, Changes &earlier);
  /// This needs no memory.
  void undo(Changes &earlier);

  /// Returns a table of this type that holds `contents`, as an op imports them.
  /// Returns null for a static table that is filled already, which stays.
  std::shared_ptr<LookupTable> imported(const TableContents &contents) const;
  /// Fills a new table with contents that were saved.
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
  ByteMap entriesOf(const TableContents &contents) const;
  /// Returns each entry in its place in `contents`, and null for a free bucket.
  std::vector<const ByteMap::Entry *> arrange() const;

  /// Keys and values are held as bytes, so that one map serves all dtypes.
  ByteMap entries;
  bool isFilled = false;
  SmallVector<std::string, 2> specialKeys;
  /// Zero unless the table is dense.
  int64_t numBuckets = 0;
  float maxLoad = 1;
};

} // namespace statelift
