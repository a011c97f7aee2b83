#include "State/LookupTable.h"

#include "Base/Fail.h"
#include "Base/Limits.h"
#include "Base/MurmurHash.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"

namespace statelift {
namespace {

/// Views a tensor as a sequence of keys or of values, each of which is read and
/// written as bytes.
class Rows {
public:
  Rows(const Tensor &tensor, const LookupTable::Column &column)
      : tensor(tensor), width(numElements(column.shape)),
        numBytes(width * sizeOf(tensor.dtype())) {}

  /// This divides by the width, so it is only for keys, which are never empty.
  int64_t count() const { return tensor.size() / width; }

  /// The result is valid until the next `get`.
  StringRef get(int64_t row) {
    if (tensor.dtype() != DType::String)
      return {tensor.bytes().data() + row * numBytes, numBytes};
    if (width == 1)
      return tensor.strings()[row];
    joined.clear();
    for (const std::string &part : stringsOf(row)) {
      size_t length = part.size();
      joined.append(reinterpret_cast<const char *>(&length), sizeof length);
      joined += part;
    }
    return joined;
  }

  void set(int64_t row, StringRef bytes) const {
    if (tensor.dtype() != DType::String) {
      llvm::copy(bytes,
                 reinterpret_cast<char *>(tensor.data()) + row * numBytes);
      return;
    }
    for (std::string &part : stringsOf(row)) {
      size_t length = bytes.size();
      if (width != 1) {
        std::memcpy(&length, bytes.data(), sizeof length);
        bytes = bytes.drop_front(sizeof length);
      }
      part = bytes.take_front(length);
      bytes = bytes.drop_front(length);
    }
  }

private:
  std::span<std::string> stringsOf(int64_t row) const {
    return tensor.strings().subspan(row * width, width);
  }

  const Tensor &tensor;
  int64_t width;
  size_t numBytes;
  std::string joined;
};

/// Calls `visit` with each row and its key. If `map` is too large for the
/// cache, this prefetches the slots and entries of the coming keys.
template <typename Visit>
void forEachKey(Rows &keys, const ByteMap &map, const Visit &visit) {
  constexpr int64_t kRowsAhead = 8;
  constexpr int64_t kMaxCachedEntries = 1 << 14;
  int64_t count = keys.count();
  for (int64_t row = 0; row < count; ++row) {
    if (map.size() > kMaxCachedEntries && row + 2 * kRowsAhead < count) {
      map.prefetchSlot(keys.get(row + 2 * kRowsAhead));
      map.prefetchEntry(keys.get(row + kRowsAhead));
    }
    visit(row, keys.get(row));
  }
}

/// Returns the hash at which TensorFlow's dense table starts to search for a
/// key.
uint64_t hashForBuckets(const Tensor &key) {
  auto hashOf = [&](int64_t index) -> uint64_t {
    if (key.dtype() == DType::String)
      return murmurHash(key.strings()[index]);
    Scalar number = key.get(index);
    return isSigned(key.dtype()) ? std::get<int64_t>(number)
                                 : std::get<uint64_t>(number);
  };
  if (key.size() == 1)
    return hashOf(0);
  uint64_t hash = 0;
  for (int64_t index : llvm::seq(key.size()))
    hash ^= hashOf(index) + 0x9E3779B97F4A7800 + (hash << 10) + (hash >> 4);
  return hash;
}

std::string describeKey(const Tensor &keys, int64_t index) {
  if (keys.dtype() != DType::String)
    return toString(keys.get(index), keys.dtype());
  std::string escaped;
  llvm::raw_string_ostream os(escaped);
  llvm::printEscapedString(keys.strings()[index], os);
  return text("'", escaped, "'");
}

} // namespace

LookupTable::LookupTable(Layout types, std::optional<Buckets> buckets)
    : layout(std::move(types)) {
  require(layout.key.dtype == DType::String || isInteger(layout.key.dtype),
          "a table's keys must be integers or strings, not ", layout.key.dtype);
  require(numElements(layout.key.shape) > 0, "a table's keys cannot be empty");
  if (!buckets)
    return;
  for (const Tensor &key : {buckets->emptyKey, buckets->deletedKey}) {
    require(Column{key.dtype(), key.shape()} == layout.key,
            "its empty_key and deleted_key must have the type of its keys");
    specialKeys.emplace_back(Rows(key, layout.key).get(0));
  }
  require(specialKeys[0] != specialKeys[1],
          "its empty_key and deleted_key must differ");
  require(layout.key.shape.size() <= 1 && layout.value.shape.size() <= 1,
          "its keys and its values must be scalars or vectors");
  numBuckets = buckets->count;
  maxLoad = buckets->maxLoad;
  require(numBuckets >= 4 && llvm::isPowerOf2_64(numBuckets),
          "its initial_num_buckets is ", numBuckets,
          ", but must be a power of two, and at least 4");
  require(0 < maxLoad && maxLoad < 1,
          "its max_load_factor must be between 0 and 1");
}

Shape LookupTable::shapeOfValues(const Tensor &keys) const {
  require(keys.dtype() == layout.key.dtype, "the table's keys are ",
          layout.key.dtype, ", not ", keys.dtype());
  size_t rank = layout.key.shape.size();
  ArrayRef<int64_t> given = keys.shape();
  require(given.take_back(rank).equals(layout.key.shape), "keys of shape ",
          given, " are no batch of keys of shape ", layout.key.shape);
  Shape shape = given.drop_back(rank);
  llvm::append_range(shape, layout.value.shape);
  return shape;
}

void LookupTable::requireDenseBatch(const Tensor &keys) const {
  size_t rank = keys.shape().size();
  require(!numBuckets || rank == 0 || rank == layout.key.shape.size() + 1,
          "a dense table takes keys along one axis, but these have the shape ",
          keys.shape(), "; reshape them");
}

void LookupTable::requireValues(const Tensor &values,
                                const Shape &shape) const {
  require(values.dtype() == layout.value.dtype, "the table's values are ",
          layout.value.dtype, ", not ", values.dtype());
  require(values.shape() == shape, "the values have the shape ", values.shape(),
          ", but must have ", shape);
}

void LookupTable::requireFilled() const {
  require(isUsable(),
          "the table is used before it is initialized; save the model with the "
          "table's initializer, as in main_op=tables_initializer()");
}

bool LookupTable::isSpecial(StringRef key) const {
  return llvm::is_contained(specialKeys, key);
}

void LookupTable::requireOrdinary(StringRef key) const {
  require(!isSpecial(key), "the table's empty_key or deleted_key is used as a "
                           "key; choose two that never occur in the data");
}

Tensor LookupTable::find(const Tensor &keys, const Tensor &defaults) const {
  requireFilled();
  Tensor values(layout.value.dtype, shapeOfValues(keys));
  requireDenseBatch(keys);
  bool isOnePerKey = defaults.shape() == values.shape();
  requireValues(defaults, isOnePerKey ? values.shape() : layout.value.shape);
  // TensorFlow's static and dense tables use the first default for all keys.
  isOnePerKey &= !layout.isStatic && numBuckets == 0;

  Rows keyRows(keys, layout.key);
  Rows defaultRows(defaults, layout.value);
  Rows valueRows(values, layout.value);
  forEachKey(keyRows, entries, [&](int64_t row, StringRef key) {
    const std::string *value = entries.find(key);
    if (!value)
      requireOrdinary(key);
    valueRows.set(row, value ? StringRef(*value)
                             : defaultRows.get(isOnePerKey ? row : 0));
  });
  return values;
}

std::vector<const ByteMap::Entry *> LookupTable::arrange() const {
  std::vector<const ByteMap::Entry *> sorted;
  llvm::append_range(sorted, llvm::make_pointer_range(entries.entries()));
  std::ranges::sort(sorted, {}, &ByteMap::Entry::key);
  if (!numBuckets)
    return sorted;

  // A search for a missing key ends only at a free bucket.
  std::vector<const ByteMap::Entry *> buckets(
      llvm::PowerOf2Ceil(std::max(numBuckets, entries.size() + 1)));
  Tensor key(layout.key.dtype, layout.key.shape);
  for (const ByteMap::Entry *entry : sorted) {
    Rows(key, layout.key).set(0, entry->key);
    uint64_t place = hashForBuckets(key);
    for (uint64_t step = 1; buckets[place % buckets.size()]; ++step)
      place += step;
    buckets[place % buckets.size()] = entry;
  }
  return buckets;
}

TableContents LookupTable::contents() const {
  requireFilled();
  std::vector<const ByteMap::Entry *> arranged = arrange();
  int64_t count = std::ssize(arranged);
  auto allocate = [&](const Column &column) {
    Shape shape = numBuckets ? Shape{numElements(column.shape)} : column.shape;
    shape.insert(shape.begin(), count);
    return Tensor(column.dtype, shape);
  };
  TableContents all{allocate(layout.key), allocate(layout.value)};
  if (layout.value.dtype != DType::String)
    std::fill_n(all.values.data(), all.values.byteSize(), std::byte{0});

  Rows keyRows(all.keys, layout.key);
  Rows valueRows(all.values, layout.value);
  for (auto [row, entry] : llvm::zip(llvm::seq(count), arranged)) {
    keyRows.set(row, entry ? entry->key : specialKeys.front());
    if (entry)
      valueRows.set(row, entry->value);
  }
  return all;
}

void LookupTable::change(const Tensor &keys, const Tensor *values,
                         Changes *log) {
  Shape shape = shapeOfValues(keys);
  requireDenseBatch(keys);
  if (values)
    requireValues(*values, shape);

  Rows keyRows(keys, layout.key);
  if (log) {
    log->keys.reserve(llvm::PowerOf2Ceil(log->keys.size() + keyRows.count()));
    log->numBuckets = log->numBuckets.value_or(numBuckets);
  }
  if (values && numBuckets)
    while (static_cast<float>(entries.size() + keyRows.count()) >
               maxLoad * static_cast<float>(numBuckets) &&
           numBuckets < kMaxElements)
      numBuckets *= 2;
  Rows valueRows(values ? *values : keys, layout.value);
  forEachKey(keyRows, entries, [&](int64_t row, StringRef key) {
    requireOrdinary(key);
    // The key is copied first, so that nothing can fail between a change and
    // its entry in the log.
    std::string copy = log ? key.str() : std::string();
    std::optional<std::string> old =
        values ? entries.set(key, valueRows.get(row)) : entries.erase(key);
    if (log)
      log->keys.emplace_back(std::move(copy), std::move(old));
  });
}

void LookupTable::undo(Changes &log) {
  // With an empty log nothing may be written, since forks may share the table.
  if (log.numBuckets)
    numBuckets = *log.numBuckets;
  for (auto &[key, value] : llvm::reverse(log.keys))
    if (value)
      entries.putBack({std::move(key), std::move(*value)});
    else
      entries.erase(key);
}

ByteMap LookupTable::entriesOf(const TableContents &contents) const {
  const auto &[keys, values] = contents;
  Rows keyRows(keys, layout.key);
  Shape shape = shapeOfValues(keys);
  // In an array of buckets, a scalar may be a vector of one.
  bool fitsBuckets =
      numBuckets && values.size() == numElements(shape) && values.size() > 0;
  requireValues(values, fitsBuckets ? values.shape() : shape);

  Rows valueRows(values, layout.value);
  ByteMap fresh;
  fresh.reserve(numBuckets ? 0 : keyRows.count());
  forEachKey(keyRows, fresh, [&](int64_t row, StringRef key) {
    if (isSpecial(key))
      return;
    StringRef value = valueRows.get(row);
    std::optional<std::string> earlier = fresh.set(key, value);
    if (layout.isStatic && earlier && *earlier != value)
      fail("the table is given two values for the key ", describeKey(keys, row),
           "; list each key once");
  });
  return fresh;
}

void LookupTable::restore(const TableContents &contents) {
  entries = entriesOf(contents);
  isFilled = true;
  if (numBuckets)
    numBuckets = std::max<int64_t>(Rows(contents.keys, layout.key).count(), 1);
}

std::shared_ptr<LookupTable>
LookupTable::imported(const TableContents &contents) const {
  const auto &[keys, values] = contents;
  require(!layout.isStatic || keys.size() > 0,
          "a static table cannot be filled with no keys");
  if (numBuckets) {
    int64_t count = Rows(keys, layout.key).count();
    Shape ofKeys{count, numElements(layout.key.shape)};
    Shape ofValues{count, numElements(layout.value.shape)};
    require(
        keys.shape() == ofKeys && values.shape() == ofValues,
        "a dense table imports a row for each bucket, as it exports, so its "
        "keys must have the shape ",
        ofKeys, " and its values ", ofValues);
  }
  if (layout.isStatic && isFilled) {
    // Tables that share a name each bring an initializer. The first one counts.
    require(entriesOf(contents).size() == entries.size(),
            "the table is already initialized, with other data");
    return nullptr;
  }
  auto fresh = std::make_shared<LookupTable>(layout);
  fresh->specialKeys = specialKeys;
  fresh->numBuckets = numBuckets;
  fresh->maxLoad = maxLoad;
  fresh->restore(contents);
  return fresh;
}

} // namespace statelift
