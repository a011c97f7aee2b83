// The sparse ops whose number of entries depends on where the entries are. The
// others have rules.

#include "Host/Kernels/Sparse.h"

#include "Host/Kernels/Families.h"
#include "llvm/Support/MathExtras.h"

namespace statelift::host {
namespace {

/// Orders the entries by row, and gives each empty row one entry with the
/// default value, which is the last input. Sets `filled` to the new indices,
/// and returns the op's other results.
Data fillEmptyRows(KernelCall &call, const SparsityPattern &given,
                   SparsityPattern &filled) {
  int64_t numRows = numElements(ArrayRef(given.shape).take_front());
  Shape lengths(numRows);
  for (int64_t entry = 0; entry < given.size; ++entry) {
    int64_t row = given[entry].front();
    require(0 <= row && row < numRows, "the row ", row, " is not in [0, ",
            numRows, ")");
    ++lengths[row];
  }
  Tensor isEmpty(DType::Bool, {numRows});
  Shape next(numRows);
  for (auto [length, empty, place] :
       llvm::zip(lengths, isEmpty.as<bool>(), next)) {
    empty = length == 0;
    place = filled.size;
    filled.size += length + empty;
  }

  int64_t rank = given.rank();
  filled.indices.resize(numElements({{filled.size, rank}}));
  for (auto [row, place] : llvm::enumerate(next))
    filled.indices[place * rank] = row;
  Shape picks(filled.size, kNoSlice);
  Shape places(given.size);
  for (auto [entry, place] : llvm::enumerate(places)) {
    place = next[given[entry].front()]++;
    picks[place] = entry;
    for (int64_t axis = 0; axis < rank; ++axis)
      filled.indices[place * rank + axis] = given.indices[entry * rank + axis];
  }

  call.requireRanks({0}, -1);
  Tensor values = take(call[1], picks);
  for (auto [place, pick] : llvm::enumerate(picks))
    if (pick == kNoSlice)
      copyElements(call[-1], 0, values, place, 1);
  return {values, isEmpty, integerVector(places)};
}

Data sparseFillEmptyRows(KernelCall &call) {
  SparsityPattern given = readPattern(call, 0);
  require(given.rank() > 0, "a sparse scalar has no rows");
  SparsityPattern filled{given.shape};
  Data results = fillEmptyRows(call, given, filled);
  results.insert(results.begin(), filled.indexTensor());
  return results;
}

Data raggedFillEmptyRows(KernelCall &call) {
  call.requireRanks({0}, 2);
  require(call[0].shape().size() == 1 && call[1].shape() == call[0].shape(),
          "row ids of shape ", call[0].shape(), " do not fit values of shape ",
          call[1].shape());
  SparsityPattern given{{call.integer(2)}, call.integers(0), call[0].size()};
  SparsityPattern filled{given.shape};
  Data results = fillEmptyRows(call, given, filled);
  results.insert(results.begin(), integerVector(filled.indices));
  return results;
}

/// Returns the entries in a window, which is clipped to the end of the tensor.
Data slice(const SparsityPattern &whole, const Tensor &values,
           const Shape &starts, const Shape &sizes) {
  require(std::ssize(starts) == whole.rank() && sizes.size() == starts.size(),
          "a window at ", starts, " of shape ", sizes,
          " does not fit a sparse tensor of shape ", whole.shape);
  SparsityPattern part;
  for (auto [start, size, limit] : llvm::zip(starts, sizes, whole.shape)) {
    int64_t left = 0;
    require(size >= 0 && !llvm::SubOverflow(limit, start, left),
            "there is no window at ", starts, " of shape ", sizes);
    part.shape.push_back(std::clamp<int64_t>(left, 0, size));
  }
  // Each entry is written, and kept only if it is inside, which takes no
  // branch.
  int64_t rank = whole.rank();
  Shape picks(whole.size);
  part.indices.resize(whole.indices.size());
  int64_t count = 0;
  for (int64_t entry = 0; entry < whole.size; ++entry) {
    bool isInside = true;
    for (int64_t axis = 0; axis < rank; ++axis) {
      int64_t &to = part.indices[count * rank + axis];
      isInside &= !llvm::SubOverflow(whole.indices[entry * rank + axis],
                                     starts[axis], to);
      isInside &=
          std::bit_cast<uint64_t>(to) < static_cast<uint64_t>(sizes[axis]);
    }
    picks[count] = entry;
    count += isInside;
  }
  part.truncate(count);
  return part.with(take(values, ArrayRef(picks).take_front(count)));
}

Data sparseSlice(KernelCall &call) {
  call.requireRanks({1, 1}, 3);
  return slice(readPattern(call, 0), call[1], call.integers(3),
               call.integers(4));
}

HostKernel sparseSplit(Setup &setup) {
  return [count = setup.numResults() / 3](KernelCall &call) {
    call.requireRanks({0});
    SparsityPattern whole = readPattern(call, 1);
    int64_t axis = call.integer(0);
    require(-whole.rank() <= axis && axis < whole.rank(), "a tensor of shape ",
            whole.shape, " has no axis ", axis);
    axis += axis < 0 ? whole.rank() : 0;
    int64_t length = whole.shape[axis];
    require(0 < count && count <= length, "an axis of size ", length,
            " cannot be split in ", count);

    // All the indices come first, then all the values, then all the shapes.
    Data results(3 * count);
    Shape starts(whole.rank());
    Shape sizes = whole.shape;
    int64_t placed = 0;
    for (int64_t i = 0; i < count; ++i) {
      sizes[axis] = length / count + (i < length % count);
      Data part = slice(whole, call[2], starts, sizes);
      placed += std::get<Tensor>(part[1]).size();
      for (auto [k, tensor] : llvm::enumerate(part))
        results[k * count + i] = std::move(tensor);
      starts[axis] += sizes[axis];
    }
    require(placed == whole.size, "an index is outside the shape ",
            whole.shape);
    return results;
  };
}

/// The union of the entries of two sparse tensors, each of which is in
/// row-major order.
struct Union {
  explicit Union(KernelCall &call) {
    SparsityPattern a = readPattern(call, 0);
    SparsityPattern b = readPattern(call, 3);
    require(a.shape == b.shape, "the shapes ", a.shape, " and ", b.shape,
            " differ");
    require(a.rank() > 0, "its operands are scalars");
    pattern.shape = a.shape;
    pattern.indices.reserve(a.indices.size() + b.indices.size());
    fromA.reserve(a.size + b.size);
    fromB.reserve(a.size + b.size);
    merge(a, b, [&](ArrayRef<int64_t> index, int64_t i, int64_t j) {
      pattern.append(index);
      fromA.push_back(i);
      fromB.push_back(j);
    });
  }

  Tensor combine(KernelCall &call, const CompiledOp &op) const {
    return op(call.call, {take(call[1], fromA), take(call[4], fromB)});
  }

  SparsityPattern pattern;
  Shape fromA, fromB;
};

HostKernel sparseAdd(Setup &setup) {
  return [add = setup.compile("AddV2")](KernelCall &call) {
    Union both(call);
    Tensor sums = both.combine(call, add);
    require(call[6].shape().empty() && !isComplex(call[6].dtype()),
            "its threshold must be a real scalar");
    double threshold =
        std::get<double>(convertFaithfully(call[6], DType::Float64).get(0));
    auto isKept = [&](int64_t entry) {
      // The threshold applies only to entries that both operands have.
      return std::min(both.fromA[entry], both.fromB[entry]) == kNoSlice ||
             magnitude(sums.get(entry)) >= threshold;
    };
    if (llvm::all_of(llvm::seq(both.pattern.size), isKept))
      return both.pattern.with(sums);
    SparsityPattern kept{both.pattern.shape};
    Shape picks;
    for (int64_t entry = 0; entry < both.pattern.size; ++entry) {
      if (isKept(entry)) {
        kept.append(both.pattern[entry]);
        picks.push_back(entry);
      }
    }
    return kept.with(take(sums, picks));
  };
}

void addElementwise(KernelTable &ops, StringLiteral name) {
  ops.add(text("SparseSparse", name), [name](Setup &setup) -> HostKernel {
    return [op = setup.compile(name)](KernelCall &call) -> Data {
      Union both(call);
      both.pattern.requireInBounds();
      return {both.pattern.indexTensor(), both.combine(call, op)};
    };
  });
}

} // namespace

void SparsityPattern::requireInBounds() const {
  for (int64_t entry = 0; entry < size; ++entry)
    for (auto [index, limit] : llvm::zip((*this)[entry], shape))
      require(0 <= index && index < limit, "the index ", (*this)[entry],
              " is outside the shape ", shape);
}

void SparsityPattern::requireOrdered() const {
  for (int64_t entry = 1; entry < size; ++entry)
    require(compareIndices((*this)[entry - 1], (*this)[entry]) < 0,
            "the index ", (*this)[entry],
            " is repeated or out of order; sort the entries with "
            "tf.sparse.reorder, and merge repeats");
}

SparsityPattern readPattern(KernelCall &call, int64_t first, int64_t step) {
  call.requireRanks({1}, first + 2 * step);
  const Tensor &indices = call[first];
  const Tensor &values = call[first + step];
  Shape shape = call.integers(first + 2 * step);
  require(values.shape().size() == 1 &&
              indices.shape() == Shape{values.size(), std::ssize(shape)},
          "indices of shape ", indices.shape(), " and values of shape ",
          values.shape(), " do not make a sparse tensor of shape ", shape);
  require(llvm::all_of(shape, [](int64_t size) { return size >= 0; }),
          "the shape ", shape, " has a negative size");
  return {shape, call.integers(first), values.size()};
}

void addSparseKernels(KernelTable &ops) {
  ops.addPlain("SparseFillEmptyRows", sparseFillEmptyRows);
  ops.addPlain("RaggedFillEmptyRows", raggedFillEmptyRows);
  ops.addPlain("SparseSlice", sparseSlice);
  ops.add("SparseSplit", sparseSplit);
  ops.add("SparseAdd", sparseAdd);
  addElementwise(ops, "Maximum");
  addElementwise(ops, "Minimum");
  addCrossKernels(ops);
  addSetKernels(ops);
}

} // namespace statelift::host
