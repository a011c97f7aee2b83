// Ops that pick elements by their values, and so have results of any size.

#include "Host/Kernels/Selections.h"

#include "Host/Kernels/Families.h"
#include "State/KeyIndex.h"

#include <bit>
#include <numeric>

namespace statelift::host {
namespace {

/// All the bits of a 16-bit float but its sign.
constexpr uint16_t kHalfMagnitude = 0x7fff;

/// A tensor as `outer` blocks of `size` slices, each of `inner` elements.
struct AroundAxis {
  AroundAxis(ArrayRef<int64_t> shape, int64_t axis)
      : outer(numElements(shape.take_front(axis))), size(shape[axis]),
        inner(numElements(shape.drop_front(axis + 1))) {}

  int64_t outer, size, inner;
};

/// Returns a bit for each element that is not zero, or an empty string.
std::vector<uint64_t> nonzeroBits(const Tensor &x) {
  std::vector<uint64_t> words(llvm::divideCeil(x.size(), 64));
  auto pack = [&]<typename T>(const T *elements, auto isSet) {
    for (auto [index, word] : llvm::enumerate(words)) {
      // The compiler makes vectors of a loop over bytes, and one product then
      // gathers eight of those into bits.
      std::array<uint8_t, 64> flags{};
      int64_t length = std::min<int64_t>(64, x.size() - 64 * index);
      for (int64_t i = 0; i < length; ++i)
        flags[i] = isSet(elements[64 * index + i]);
      for (uint64_t eight :
           llvm::reverse(std::bit_cast<std::array<uint64_t, 8>>(flags)))
        word = word << 8 | eight * 0x0102040810204080 >> 56;
    }
  };
  if (x.dtype() == DType::String)
    pack(x.strings().data(), [](const std::string &s) { return !s.empty(); });
  else if (isHalf(x.dtype()))
    pack(reinterpret_cast<const uint16_t *>(x.data()),
         [](uint16_t bits) { return (bits & kHalfMagnitude) != 0; });
  else
    withCppType(x.dtype(), [&]<typename T>(T zero) {
      pack(reinterpret_cast<const T *>(x.data()),
           [=](T value) { return value != zero; });
    });
  return words;
}

Data where(KernelCall &call) {
  call.requireRanks({kNoScalar});
  ArrayRef<int64_t> shape = call[0].shape();
  std::vector<uint64_t> words = nonzeroBits(call[0]);
  int64_t count = 0;
  for (uint64_t word : words)
    count += std::popcount(word);

  Tensor result(DType::Int64, {count, std::ssize(shape)});
  int64_t *next = result.as<int64_t>().data();
  // The coordinates of the current row, and the position at which it starts.
  Shape row(shape.size() - 1);
  int64_t start = 0;
  int64_t width = shape.back();
  for (size_t index = 0; index < words.size(); ++index)
    for (uint64_t word = words[index]; word != 0; word &= word - 1) {
      int64_t position = 64 * index + std::countr_zero(word);
      if (position - start >= width) {
        int64_t carry = (position - start) / width;
        start += carry * width;
        for (size_t axis = row.size(); carry != 0 && axis-- > 0;) {
          row[axis] += carry;
          carry = row[axis] < shape[axis] ? 0 : row[axis] / shape[axis];
          row[axis] -= carry * shape[axis];
        }
      }
      for (int64_t coordinate : row)
        *next++ = coordinate;
      *next++ = position - start;
    }
  return {result};
}

/// The slices of a tensor along an axis, as keys: their bytes are the same if
/// they are equal, and otherwise only if they hold NaN.
class Slices {
public:
  Slices(const Tensor &x, int64_t axis) : elements(x) {
    AroundAxis layout(x.shape(), axis);
    count = layout.size;
    width = layout.outer * layout.inner;
    if (layout.outer > 1 && x.size() > 0) {
      Shape order;
      for (int64_t slice = 0; slice < count; ++slice)
        for (int64_t block = 0; block < layout.outer; ++block)
          order.push_back(block * count + slice);
      elements = take(reshaped(x, {std::ssize(order), layout.inner}), order);
    }
    DType part = partOf(x.dtype());
    if (part == DType::Float32)
      normalizeReals<float>();
    else if (part == DType::Float64)
      normalizeReals<double>();
    else if (isHalf(part))
      normalizeHalves(part == DType::Float16 ? 0x7c00 : 0x7f80);
  }

  KeyIndex emptyIndex() const {
    // Searches among few keys are quicker in slots that are mostly free.
    constexpr int64_t kFewKeys = 1024;
    KeyIndex index(elements.dtype(), width);
    index.reserve(std::min(count, kFewKeys));
    return index;
  }
  /// NaN equals nothing, and so nor does a slice that holds it.
  bool holdsNan(int64_t slice) const { return !nans.empty() && nans[slice]; }

  template <typename Visit>
  void forEach(const KeyIndex &index, Visit visit) const {
    TensorRows rows(elements, width);
    index.forEachKey(rows, count, visit);
  }

private:
  template <typename Real>
  void normalizeReals() {
    normalize<Real>([](Real &part) {
      part += 0;
      return std::isnan(part);
    });
  }

  void normalizeHalves(uint16_t infinity) {
    normalize<uint16_t>([=](uint16_t &bits) {
      bits = (bits & kHalfMagnitude) == 0 ? 0 : bits;
      return (bits & kHalfMagnitude) > infinity;
    });
  }

  /// `normalizePart` makes a negative zero positive, and tells of a NaN.
  template <typename Part>
  void normalize(auto normalizePart) {
    elements = elements.clone();
    std::span parts(reinterpret_cast<Part *>(elements.data()),
                    elements.byteSize() / sizeof(Part));
    for (auto [index, part] : llvm::enumerate(parts)) {
      if (normalizePart(part)) {
        nans.resize(count);
        nans[index / (parts.size() / count)] = true;
      }
    }
  }

  Tensor elements;
  int64_t count, width;
  std::vector<bool> nans;
};

int64_t uniqueAxis(KernelCall &call) {
  if (call.numInputs() > 1)
    call.requireRanks({1}, 1);
  if (call.numInputs() == 1 || call[1].size() == 0) {
    call.requireRanks({1});
    return 0;
  }
  int64_t axis = call.integer(1);
  int64_t rank = std::ssize(call[0].shape());
  require(-rank <= axis && axis < rank, "a tensor of shape ", call[0].shape(),
          " has no axis ", axis);
  return axis < 0 ? axis + rank : axis;
}

HostKernel unique(Setup &setup) {
  return [dtype = setup.resultDType(1),
          withCounts = setup.numResults() == 3](KernelCall &call) {
    const Tensor &x = call[0];
    int64_t axis = uniqueAxis(call);
    Slices slices(x, axis);
    KeyIndex seen = slices.emptyIndex();
    Shape firsts;
    Shape ids(x.shape()[axis]);
    // These differ from the keys' own numbers after a slice with NaN.
    Shape idsOfKeys;
    slices.forEach(
        seen, [&](int64_t slice, const KeyIndex::Key &key, int64_t number) {
          if (!slices.holdsNan(slice)) {
            if (number == KeyIndex::kMissing)
              number = seen.insert(key);
            if (number < std::ssize(idsOfKeys)) {
              ids[slice] = idsOfKeys[number];
              return;
            }
            idsOfKeys.push_back(std::ssize(firsts));
          }
          ids[slice] = std::ssize(firsts);
          firsts.push_back(slice);
        });
    Data results{take(x, firsts, axis), integerVector(ids, dtype)};
    if (withCounts) {
      Shape counts(firsts.size());
      for (int64_t id : ids)
        ++counts[id];
      results.emplace_back(integerVector(counts, dtype));
    }
    return results;
  };
}

HostKernel listDiff(Setup &setup) {
  return [dtype = setup.resultDType(1)](KernelCall &call) -> Data {
    const Tensor &x = call[0];
    const Tensor &y = call[1];
    call.requireRanks({1, 1});
    require(x.dtype() == y.dtype(), "its inputs differ in dtype");
    Slices given(x, 0), unwanted(y, 0);
    KeyIndex removed = unwanted.emptyIndex();
    unwanted.forEach(removed, [&](int64_t, const KeyIndex::Key &key, int64_t) {
      removed.insert(key);
    });
    Shape kept(x.size());
    int64_t count = 0;
    given.forEach(removed,
                  [&](int64_t i, const KeyIndex::Key &, int64_t number) {
                    kept[count] = i;
                    count += given.holdsNan(i) || number == KeyIndex::kMissing;
                  });
    kept.resize(count);
    return {take(x, kept), integerVector(kept, dtype)};
  };
}

HostKernel dynamicPartition(Setup &setup) {
  return [count = setup.numResults()](KernelCall &call) {
    ArrayRef<int64_t> shape = call[0].shape();
    const Shape &batch = call[1].shape();
    require(shape.take_front(batch.size()).equals(batch),
            "partitions of shape ", batch, " do not fit data of shape ", shape);
    Tensor partitions = convertFaithfully(call[1], DType::Int32);
    Shape sizes(count);
    for (int32_t partition : partitions.as<int32_t>()) {
      require(0 <= partition && partition < count, "the partition ", partition,
              " is not in [0, ", count, ")");
      ++sizes[partition];
    }
    // The rows are sorted by partition, and each has its next place in `ends`.
    Shape ends(count);
    std::exclusive_scan(sizes.begin(), sizes.end(), ends.begin(), int64_t{0});
    Shape picks(partitions.size());
    for (auto [row, partition] : llvm::enumerate(partitions.as<int32_t>()))
      picks[ends[partition]++] = row;

    Shape flat{partitions.size()};
    llvm::append_range(flat, shape.drop_front(batch.size()));
    Tensor rows = reshaped(call[0], flat);
    Data results;
    for (auto [end, size] : llvm::zip(ends, sizes))
      results.emplace_back(take(rows, ArrayRef(picks).slice(end - size, size)));
    return results;
  };
}

} // namespace

Tensor take(const Tensor &x, ArrayRef<int64_t> picks, int64_t axis) {
  Shape shape = x.shape();
  shape[axis] = std::ssize(picks);
  Tensor result(x.dtype(), shape);
  if (result.size() == 0)
    return result;
  AroundAxis from(x.shape(), axis);
  // Each slice is `width` values of the type that `source` points to.
  auto copy = [&]<typename T>(const T *source, auto knownWidth) {
    size_t width = knownWidth;
    T *next = reinterpret_cast<T *>(result.data());
    // An index chooses the slice, since a branch could not be predicted.
    std::vector<T> blank(llvm::is_contained(picks, kNoSlice) ? width : 0);
    for (int64_t block = 0; block < from.outer; ++block) {
      for (int64_t pick : picks) {
        std::array<const T *, 2> choices{
            blank.data(), source + std::max<int64_t>(pick, 0) * width};
        next = std::copy_n(choices[pick != kNoSlice], width, next);
      }
      source += from.size * width;
    }
  };
  if (x.dtype() == DType::String)
    copy(x.strings().data(), from.inner);
  else
    withCommonSize(from.inner * sizeOf(x.dtype()),
                   [&](auto sliceBytes) { copy(x.data(), sliceBytes); });
  return result;
}

double magnitude(const Scalar &number) {
  return std::visit(
      []<typename T>(T value) {
        if constexpr (std::is_integral_v<T>)
          return std::abs(static_cast<double>(value));
        else
          return std::abs(value);
      },
      number);
}

void appendCoordinates(Shape &to, int64_t position, ArrayRef<int64_t> shape) {
  to.resize(to.size() + shape.size());
  auto coordinate = to.rbegin();
  for (int64_t size : llvm::reverse(shape)) {
    *coordinate++ = position % size;
    position /= size;
  }
}

void addSelectionKernels(KernelTable &ops) {
  ops.addPlain("Where", where);
  ops.add("Unique UniqueV2 UniqueWithCounts UniqueWithCountsV2", unique);
  ops.add("ListDiff", listDiff);
  ops.add("DynamicPartition", dynamicPartition);
  addSuppressionKernels(ops);
}

} // namespace statelift::host
