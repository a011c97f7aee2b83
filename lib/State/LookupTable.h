#pragma once

#include "State/KeyIndex.h"

namespace statelift {

/// A batch of keys and their values, which are in the same order along the
/// leading dimensions.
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

    int64_t width() const { return numElements(shape); }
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

  int64_t size() const { return entries.keys.size(); }
  int64_t capacity() const { return entries.keys.capacity(); }
  Tensor find(const Tensor &keys, const Tensor &defaults) const;
  /// Returns all entries, in an order that depends only on their keys. A dense
  /// table's entries are in the buckets where TensorFlow looks for them.
  TableContents contents() const;

  /// What a series of calls of `change` has overwritten.
  struct Changes {
    explicit Changes(const Layout &layout);
    int64_t size() const { return std::ssize(hadValue); }

    /// Each key in turn, with the value that it had if it had one.
    ByteRows keys, values;
    std::vector<bool> hadValue;
    std::optional<int64_t> numBuckets;
  };
  /// Gives `keys` the `values`, or removes them if that is null. It appends to
  /// `log`, unless that is null, all that `undo` needs, even if it throws.
  void change(const Tensor &keys, const Tensor *values, Changes *log);
  /// Takes back the logged changes. This needs no memory.
  void undo(Changes &log);

  /// Returns a table of this type that holds `contents`, as an op imports them.
  /// Returns null for a static table that is already filled, since it keeps its
  /// entries.
  std::shared_ptr<LookupTable> imported(const TableContents &contents) const;
  /// Fills a new table with contents that were saved.
  void restore(const TableContents &contents);

  const Layout layout;

private:
  /// Keys and values are held as bytes, so that one map serves all dtypes. A
  /// key's number is the row of its value.
  struct Entries {
    explicit Entries(const Layout &layout);
    void erase(int64_t id);

    KeyIndex keys;
    ByteRows values;
  };

  /// Returns the shape of the values that go with `keys`.
  Shape shapeOfValues(const Tensor &keys) const;
  void requireDenseBatch(const Tensor &keys) const;
  void requireValues(const Tensor &values, const Shape &shape) const;
  void requireFilled() const;
  void requireOrdinary(TensorRows &keys) const;
  Entries entriesOf(const TableContents &contents) const;
  /// Returns each key's number in its place in `contents`, and `kMissing` for a
  /// free bucket.
  Shape arrange() const;

  Entries entries;
  bool isFilled = false;
  SmallVector<std::string, 2> specialKeys;
  /// Zero unless the table is dense.
  int64_t numBuckets = 0;
  float maxLoad = 1;
};

} // namespace statelift
