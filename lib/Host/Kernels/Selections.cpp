// Ops that pick elements by their values, and so have results of any size.

#include "Host/Kernels/Selections.h"

#include "Host/Kernels/Families.h"
#include "llvm/ADT/StringSet.h"

namespace statelift::host {
namespace {

/// A tensor as `outer` blocks of `size` slices, each of `inner` elements.
struct AroundAxis {
  AroundAxis(ArrayRef<int64_t> shape, int64_t axis)
      : outer(numElements(shape.take_front(axis))), size(shape[axis]),
        inner(numElements(shape.drop_front(axis + 1))) {}

  int64_t start(int64_t block, int64_t slice) const {
    return (block * size + slice) * inner;
  }

  int64_t outer, size, inner;
};

/// Appends bytes that are the same for equal elements, and for no others.
/// Returns false for NaN, which equals nothing.
bool appendKey(std::string &key, const Tensor &x, int64_t position) {
  auto append = [&](auto number) {
    key.append(reinterpret_cast<const char *>(&number), sizeof number);
  };
  auto appendReal = [&](double real) {
    append(real == 0 ? 0.0 : real);
    return !std::isnan(real);
  };
  if (x.dtype() == DType::String) {
    append(x.strings()[position].size());
    key += x.strings()[position];
    return true;
  }
  Scalar element = x.get(position);
  if (auto *real = std::get_if<double>(&element))
    return appendReal(*real);
  if (auto *pair = std::get_if<std::complex<double>>(&element))
    return appendReal(pair->real()) && appendReal(pair->imag());
  std::visit(append, element);
  return true;
}

std::optional<std::string> keyOf(const Tensor &x, const AroundAxis &layout,
                                 int64_t slice) {
  std::string key;
  for (int64_t block = 0; block < layout.outer && layout.inner > 0; ++block)
    for (int64_t i = 0; i < layout.inner; ++i)
      if (!appendKey(key, x, layout.start(block, slice) + i))
        return std::nullopt;
  return key;
}

Data where(KernelCall &call) {
  call.requireRanks({kNoScalar});
  const Tensor &x = call[0];
  Shape coordinates;
  int64_t count = 0;
  for (int64_t i = 0; i < x.size(); ++i) {
    if (x.dtype() == DType::String ? x.strings()[i].empty()
                                   : magnitude(x.get(i)) == 0)
      continue;
    appendCoordinates(coordinates, i, x.shape());
    ++count;
  }
  return {
      integerTensor(DType::Int64, {count, std::ssize(x.shape())}, coordinates)};
}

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
    AroundAxis layout(x.shape(), axis);
    StringMap<int64_t> seen;
    Shape firsts;
    Shape ids;
    Shape counts;
    for (int64_t slice = 0; slice < layout.size; ++slice) {
      int64_t id = std::ssize(firsts);
      if (std::optional<std::string> key = keyOf(x, layout, slice))
        id = seen.try_emplace(*key, id).first->second;
      if (id == std::ssize(firsts)) {
        firsts.push_back(slice);
        counts.push_back(0);
      }
      ids.push_back(id);
      ++counts[id];
    }
    Data results{take(x, firsts, axis), integerVector(ids, dtype)};
    if (withCounts)
      results.emplace_back(integerVector(counts, dtype));
    return results;
  };
}

HostKernel listDiff(Setup &setup) {
  return [dtype = setup.resultDType(1)](KernelCall &call) -> Data {
    const Tensor &x = call[0];
    const Tensor &y = call[1];
    call.requireRanks({1, 1});
    llvm::StringSet<> removed;
    for (int64_t i = 0; i < y.size(); ++i)
      if (std::string key; appendKey(key, y, i))
        removed.insert(key);
    Shape kept;
    for (int64_t i = 0; i < x.size(); ++i)
      if (std::string key; !appendKey(key, x, i) || !removed.contains(key))
        kept.push_back(i);
    return {take(x, kept), integerVector(kept, dtype)};
  };
}

HostKernel dynamicPartition(Setup &setup) {
  return [count = setup.numResults()](KernelCall &call) {
    ArrayRef<int64_t> shape = call[0].shape();
    const Shape &batch = call[1].shape();
    require(shape.take_front(batch.size()).equals(batch),
            "partitions of shape ", batch, " do not fit data of shape ", shape);
    std::vector<Shape> picks(count);
    for (auto [row, partition] : llvm::enumerate(call.integers(1))) {
      require(0 <= partition && partition < count, "the partition ", partition,
              " is not in [0, ", count, ")");
      picks[partition].push_back(row);
    }
    Shape flat{call[1].size()};
    llvm::append_range(flat, shape.drop_front(batch.size()));
    Tensor rows = reshaped(call[0], flat);
    Data results;
    for (const Shape &partition : picks)
      results.emplace_back(take(rows, partition));
    return results;
  };
}

} // namespace

Tensor take(const Tensor &x, ArrayRef<int64_t> picks, int64_t axis) {
  Shape shape = x.shape();
  shape[axis] = std::ssize(picks);
  Tensor result = zeros(x.dtype(), shape);
  AroundAxis from(x.shape(), axis);
  AroundAxis to(shape, axis);
  for (int64_t block = 0; block < to.outer && result.size() > 0; ++block)
    for (auto [slice, pick] : llvm::enumerate(picks))
      if (pick != kNoSlice)
        copyElements(x, from.start(block, pick), result, to.start(block, slice),
                     to.inner);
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
