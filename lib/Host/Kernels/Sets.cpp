// The ops of tf.sets. A tensor's last axis holds the members of a set.

#include "Host/Kernels/RowSplits.h"
#include "Host/Kernels/Sparse.h"

#include <numeric>

namespace statelift::host {
namespace {

/// A tensor of sets, whose members are `int64_t` or `StringRef`. Only the sets
/// that are not empty are stored, in row-major order.
template <typename Member>
struct Sets {
  Sets() = default;
  /// `shape` includes the axis of the members.
  explicit Sets(ArrayRef<int64_t> shape) {
    require(shape.size() >= 2, "a tensor of sets has shape ", shape,
            ", but needs at least two dimensions");
    places.shape = shape.drop_back();
  }

  ArrayRef<Member> operator[](int64_t set) const {
    return ArrayRef(members).slice(splits[set], splits[set + 1] - splits[set]);
  }
  /// Makes a set at `place` of the members that were appended since the last.
  /// They must be sorted and distinct.
  void endSet(ArrayRef<int64_t> place) {
    if (std::ssize(members) == splits.back())
      return;
    places.append(place);
    splits.push_back(std::ssize(members));
  }
  /// As `endSet`, for members in any order, and with repeats.
  void sortAndEndSet(ArrayRef<int64_t> place) {
    auto first = members.begin() + splits.back();
    std::sort(first, members.end());
    members.erase(std::unique(first, members.end()), members.end());
    endSet(place);
  }

  SparsityPattern places;
  Shape splits{0};
  std::vector<Member> members;
};

template <typename Member>
std::vector<Member> membersOf(KernelCall &call, int64_t input) {
  if constexpr (std::is_same_v<Member, StringRef>)
    return {call.strings(input).begin(), call.strings(input).end()};
  else
    return call.integers(input);
}

template <typename Member>
Sets<Member> denseSets(KernelCall &call, int64_t input) {
  Sets<Member> sets(call[input].shape());
  std::vector<Member> all = membersOf<Member>(call, input);
  int64_t width = call[input].shape().back();
  Shape place;
  for (int64_t start = 0; start < std::ssize(all); start += width) {
    llvm::append_range(sets.members, ArrayRef(all).slice(start, width));
    place.clear();
    appendCoordinates(place, start / width, sets.places.shape);
    sets.sortAndEndSet(place);
  }
  return sets;
}

template <typename Member>
Sets<Member> sparseSets(KernelCall &call, int64_t first, bool validates) {
  SparsityPattern pattern = readPattern(call, first);
  pattern.requireInBounds();
  if (validates)
    pattern.requireOrdered();
  Sets<Member> sets(pattern.shape);
  auto placeOf = [&](int64_t entry) { return pattern[entry].drop_back(); };
  auto precedes = [&](int64_t a, int64_t b) {
    return compareIndices(placeOf(a), placeOf(b)) < 0;
  };
  Shape order(pattern.size);
  std::iota(order.begin(), order.end(), 0);
  if (!validates && !llvm::is_sorted(order, precedes))
    llvm::sort(order, precedes);

  std::vector<Member> all = membersOf<Member>(call, first + 1);
  sets.members.reserve(all.size());
  for (auto [i, entry] : llvm::enumerate(order)) {
    sets.members.push_back(all[entry]);
    if (i + 1 == order.size() || precedes(entry, order[i + 1]))
      sets.sortAndEndSet(placeOf(entry));
  }
  return sets;
}

enum class SetOp : uint8_t { AMinusB, BMinusA, Intersection, Union };

template <typename Member>
void appendCombined(ArrayRef<Member> a, ArrayRef<Member> b, SetOp op,
                    std::vector<Member> &members) {
  auto out = std::back_inserter(members);
  switch (op) {
  case SetOp::AMinusB:
    std::ranges::set_difference(a, b, out);
    break;
  case SetOp::BMinusA:
    std::ranges::set_difference(b, a, out);
    break;
  case SetOp::Intersection:
    std::ranges::set_intersection(a, b, out);
    break;
  case SetOp::Union:
    std::ranges::set_union(a, b, out);
    break;
  }
}

template <typename Member>
Data asSparse(const Sets<Member> &sets, DType dtype) {
  int64_t count = std::ssize(sets.members);
  Shape shape = sets.places.shape;
  shape.push_back(longestRow(sets.splits));
  Tensor indices(DType::Int64, {count, std::ssize(shape)});
  int64_t *next = indices.as<int64_t>().data();
  for (int64_t set = 0; set < sets.places.size; ++set)
    for (int64_t i = 0; i < std::ssize(sets[set]); ++i) {
      for (int64_t coordinate : sets.places[set])
        *next++ = coordinate;
      *next++ = i;
    }
  if constexpr (std::is_same_v<Member, StringRef>)
    return {indices, stringVector(sets.members), integerVector(shape)};
  else
    return {indices, integerVector(sets.members, dtype), integerVector(shape)};
}

template <typename Member>
Sets<Member> combine(const Sets<Member> &a, const Sets<Member> &b, SetOp op) {
  require(a.places.shape == b.places.shape, "its tensors of sets have shapes ",
          a.places.shape, " and ", b.places.shape, ", which differ");
  Sets<Member> result;
  result.places.shape = a.places.shape;
  merge(a.places, b.places, [&](ArrayRef<int64_t> place, int64_t i, int64_t j) {
    appendCombined(i == kNoSlice ? ArrayRef<Member>() : a[i],
                   j == kNoSlice ? ArrayRef<Member>() : b[j], op,
                   result.members);
    result.endSet(place);
  });
  return result;
}

/// Calls `use` with a value of the type that holds members of `dtype`.
Data withMemberType(DType dtype, auto use) {
  return dtype == DType::String ? use(StringRef()) : use(int64_t{});
}

HostKernel setOperation(Setup &setup) {
  auto op = static_cast<SetOp>(
      setup.choice("set_operation", {"a-b", "b-a", "intersection", "union"}));
  return [op, validates = setup.flag("validate_indices"),
          isDenseA = setup.name().starts_with("Dense"),
          isDenseB = setup.name().contains("ToDense")](KernelCall &call) {
    DType dtype = call[isDenseA ? 0 : 1].dtype();
    require(dtype == call[isDenseB ? -1 : -2].dtype(),
            "its sets differ in dtype");
    return withMemberType(dtype, [&]<typename Member>(Member) {
      Sets<Member> a = isDenseA ? denseSets<Member>(call, 0)
                                : sparseSets<Member>(call, 0, validates);
      Sets<Member> b = isDenseB ? denseSets<Member>(call, -1)
                                : sparseSets<Member>(call, -3, validates);
      return asSparse(combine(a, b, op), dtype);
    });
  };
}

HostKernel setSize(Setup &setup) {
  return [validates = setup.flag("validate_indices")](KernelCall &call) {
    return withMemberType(call[1].dtype(), [&]<typename Member>(Member) {
      Sets<Member> sets = sparseSets<Member>(call, 0, validates);
      Tensor sizes = zeros(DType::Int32, sets.places.shape);
      Shape strides = rowMajorStrides(sets.places.shape);
      for (int64_t set = 0; set < sets.places.size; ++set)
        sizes.set(std::inner_product(strides.begin(), strides.end(),
                                     sets.places[set].begin(), int64_t{0}),
                  std::ssize(sets[set]));
      return Data{sizes};
    });
  };
}

} // namespace

void addSetKernels(KernelTable &ops) {
  ops.add("DenseToDenseSetOperation DenseToSparseSetOperation "
          "SparseToSparseSetOperation",
          setOperation);
  ops.add("SetSize", setSize);
}

} // namespace statelift::host
