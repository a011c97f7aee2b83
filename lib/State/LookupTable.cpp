#include "State/LookupTable.h"

#include "Base/Fail.h"
#include "Base/Limits.h"
#include "Base/MurmurHash.h"
#include "Exec/Kernels/Sort.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Endian.h"

namespace statelift {
namespace {

using Key = KeyIndex::Key;
constexpr int64_t kMissing = KeyIndex::kMissing;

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

/// Returns the numbers of the keys, in the order of their bytes.
Shape sortedByBytes(const KeyIndex &keys) {
  // The first eight bytes are sorted as integers, which is far quicker.
  Shape starts(keys.size());
  for (auto [id, start] : llvm::enumerate(starts)) {
    std::array<char, 8> bytes{};
    copyBytes(bytes.data(), keys[id].data(),
              std::min(keys[id].size(), bytes.size()));
    start = llvm::support::endian::read64be(bytes.data()) ^ INT64_MIN;
  }
  Shape order = exec::sortedOrder(starts);
  for (auto first = order.begin(), last = first; first != order.end();
       first = last) {
    last = std::find_if(first, order.end(), [&](int64_t id) {
      return starts[id] != starts[*first];
    });
    if (last - first > 1)
      std::ranges::sort(first, last, {}, [&](int64_t id) { return keys[id]; });
  }
  return order;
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

LookupTable::Changes::Changes(const Layout &layout)
    : keys(layout.key.dtype, layout.key.width()),
      values(layout.value.dtype, layout.value.width()) {}

LookupTable::Entries::Entries(const Layout &layout)
    : keys(layout.key.dtype, layout.key.width()),
      values(layout.value.dtype, layout.value.width()) {}

void LookupTable::Entries::erase(int64_t id) {
  keys.erase(id);
  values.take(id, values, keys.size());
}

LookupTable::LookupTable(Layout types, std::optional<Buckets> buckets)
    : layout(std::move(types)), entries(layout) {
  require(layout.key.dtype == DType::String || isInteger(layout.key.dtype),
          "a table's keys must be integers or strings, not ", layout.key.dtype);
  require(layout.key.width() > 0, "a table's keys cannot be empty");
  if (!buckets)
    return;
  for (const Tensor &key : {buckets->emptyKey, buckets->deletedKey}) {
    require(Column{key.dtype(), key.shape()} == layout.key,
            "its empty_key and deleted_key must have the type of its keys");
    specialKeys.emplace_back(TensorRows(key, layout.key.width()).get(0));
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

void LookupTable::requireOrdinary(TensorRows &keys) const {
  for (StringRef special : specialKeys)
    keys.withGetter([&](auto keyOf) {
      for (int64_t row = 0, count = keys.count(); row < count; ++row)
        require(keyOf(row) != special,
                "the table's empty_key or deleted_key is used as a key; choose "
                "two that never occur in the data");
    });
}

Tensor LookupTable::find(const Tensor &keys, const Tensor &defaults) const {
  requireFilled();
  Tensor values(layout.value.dtype, shapeOfValues(keys));
  requireDenseBatch(keys);
  bool isOnePerKey = defaults.shape() == values.shape();
  requireValues(defaults, isOnePerKey ? values.shape() : layout.value.shape);
  // TensorFlow's static and dense tables use the first default for all keys.
  isOnePerKey &= !layout.isStatic && numBuckets == 0;

  TensorRows keyRows(keys, layout.key.width());
  requireOrdinary(keyRows);
  if (layout.value.dtype != DType::String && size() > 0 && values.size() > 0) {
    withCommonSize(values.byteSize() / keyRows.count(), [&](auto rowBytes) {
      auto copy = [rowBytes, to = values.data(), stored = entries.values.data(),
                   given = defaults.bytes().data(),
                   stride = isOnePerKey * rowBytes](int64_t row, const Key &,
                                                    int64_t id) {
        // An index chooses the value, since a branch could not be predicted.
        std::array choices{given + row * stride,
                           stored + std::max<int64_t>(id, 0) * rowBytes};
        std::memcpy(to + row * rowBytes, choices[id != kMissing], rowBytes);
      };
      entries.keys.forEachKey(keyRows, keyRows.count(), copy);
    });
    return values;
  }
  TensorRows defaultRows(defaults, layout.value.width());
  TensorRows valueRows(values, layout.value.width());
  entries.keys.forEachKey(
      keyRows, keyRows.count(), [&](int64_t row, const Key &, int64_t id) {
        valueRows.set(row, id != kMissing
                               ? entries.values[id]
                               : defaultRows.get(isOnePerKey ? row : 0));
      });
  return values;
}

Shape LookupTable::arrange() const {
  Shape sorted = sortedByBytes(entries.keys);
  if (!numBuckets)
    return sorted;

  // A search for a missing key ends only at a free bucket.
  Shape buckets(llvm::PowerOf2Ceil(std::max(numBuckets, size() + 1)), kMissing);
  Tensor key(layout.key.dtype, layout.key.shape);
  for (int64_t id : sorted) {
    TensorRows(key, layout.key.width()).set(0, entries.keys[id]);
    uint64_t place = hashForBuckets(key);
    for (uint64_t step = 1; buckets[place % buckets.size()] != kMissing; ++step)
      place += step;
    buckets[place % buckets.size()] = id;
  }
  return buckets;
}

TableContents LookupTable::contents() const {
  requireFilled();
  Shape arranged = arrange();
  int64_t count = std::ssize(arranged);
  auto allocate = [&](const Column &column) {
    Shape shape = numBuckets ? Shape{column.width()} : column.shape;
    shape.insert(shape.begin(), count);
    return Tensor(column.dtype, shape);
  };
  TableContents all{allocate(layout.key), allocate(layout.value)};
  if (layout.value.dtype != DType::String)
    std::fill_n(all.values.data(), all.values.byteSize(), std::byte{0});

  TensorRows keyRows(all.keys, layout.key.width());
  TensorRows valueRows(all.values, layout.value.width());
  for (auto [row, id] : llvm::zip(llvm::seq(count), arranged)) {
    keyRows.set(row, id != kMissing ? entries.keys[id] : specialKeys.front());
    if (id != kMissing)
      valueRows.set(row, entries.values[id]);
  }
  return all;
}

void LookupTable::change(const Tensor &keys, const Tensor *values,
                         Changes *log) {
  Shape shape = shapeOfValues(keys);
  requireDenseBatch(keys);
  if (values)
    requireValues(*values, shape);

  TensorRows keyRows(keys, layout.key.width());
  requireOrdinary(keyRows);
  if (log) {
    log->keys.reserve(log->size() + keyRows.count());
    log->values.reserve(log->size() + keyRows.count());
    log->numBuckets = log->numBuckets.value_or(numBuckets);
  }
  if (values && numBuckets)
    while (static_cast<float>(size() + keyRows.count()) >
               maxLoad * static_cast<float>(numBuckets) &&
           numBuckets < kMaxElements)
      numBuckets *= 2;
  TensorRows valueRows(values ? *values : keys, layout.value.width());
  entries.keys.forEachKey(
      keyRows, keyRows.count(), [&](int64_t row, const Key &key, int64_t id) {
        // An earlier row may have added this key, or have renumbered it by a
        // removal.
        if ((id == kMissing) == (values != nullptr))
          id = entries.keys.find(key);
        // The log comes first, since to undo a change that failed does no harm.
        if (log) {
          int64_t last = log->size();
          log->keys.set(last, key.bytes);
          log->hadValue.push_back(id != kMissing);
          if (id != kMissing)
            log->values.take(last, entries.values, id);
        }
        if (values) {
          entries.values.set(id != kMissing ? id : size(), valueRows.get(row));
          if (id == kMissing)
            entries.keys.insert(key);
        } else if (id != kMissing) {
          entries.erase(id);
        }
      });
}

void LookupTable::undo(Changes &log) {
  // With an empty log nothing may be written, since forks may share the table.
  if (log.numBuckets)
    numBuckets = *log.numBuckets;
  for (int64_t row = log.size() - 1; row >= 0; --row) {
    if (log.hadValue[row])
      entries.values.take(entries.keys.putBack(log.keys, row), log.values, row);
    else if (int64_t id = entries.keys.find(Key(log.keys[row])); id != kMissing)
      entries.erase(id);
  }
}

LookupTable::Entries
LookupTable::entriesOf(const TableContents &contents) const {
  const auto &[keys, values] = contents;
  TensorRows keyRows(keys, layout.key.width());
  Shape shape = shapeOfValues(keys);
  // In an array of buckets, a scalar may be a vector of one.
  bool fitsBuckets =
      numBuckets && values.size() == numElements(shape) && values.size() > 0;
  requireValues(values, fitsBuckets ? values.shape() : shape);

  TensorRows valueRows(values, layout.value.width());
  Entries fresh(layout);
  fresh.keys.reserve(numBuckets ? 0 : keyRows.count());
  fresh.keys.forEachKey(
      keyRows, keyRows.count(), [&](int64_t row, const Key &key, int64_t) {
        if (llvm::is_contained(specialKeys, key.bytes))
          return;
        StringRef value = valueRows.get(row);
        int64_t next = fresh.keys.size();
        int64_t id = fresh.keys.insert(key);
        if (layout.isStatic && id != next && fresh.values[id] != value)
          fail("the table is given two values for the key ",
               describeKey(keys, row), "; list each key once");
        fresh.values.set(id, value);
      });
  return fresh;
}

void LookupTable::restore(const TableContents &contents) {
  entries = entriesOf(contents);
  isFilled = true;
  if (numBuckets)
    numBuckets = std::max<int64_t>(
        TensorRows(contents.keys, layout.key.width()).count(), 1);
}

std::shared_ptr<LookupTable>
LookupTable::imported(const TableContents &contents) const {
  const auto &[keys, values] = contents;
  require(!layout.isStatic || keys.size() > 0,
          "a static table cannot be filled with no keys");
  if (numBuckets) {
    int64_t count = TensorRows(keys, layout.key.width()).count();
    Shape ofKeys{count, layout.key.width()};
    Shape ofValues{count, layout.value.width()};
    require(
        keys.shape() == ofKeys && values.shape() == ofValues,
        "a dense table imports a row for each bucket, as it exports, so its "
        "keys must have the shape ",
        ofKeys, " and its values ", ofValues);
  }
  if (layout.isStatic && isFilled) {
    // Tables that share a name each bring an initializer. The first one counts.
    require(entriesOf(contents).keys.size() == size(),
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
