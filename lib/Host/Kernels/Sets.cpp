// The ops of tf.sets. A tensor's last axis holds the members of a set.

#include "Host/Kernels/Sparse.h"

#include <map>
#include <set>

namespace statelift::host {
namespace {

using Member = std::variant<int64_t, std::string>;
using Set = std::set<Member>;

/// A tensor of sets. Only the non-empty sets are stored.
struct Sets {
  Sets(KernelCall &call, int64_t input, const SparsityPattern &pattern) {
    require(pattern.rank() >= 2, "a tensor of sets has shape ", pattern.shape,
            ", but needs at least two dimensions");
    shape = ArrayRef(pattern.shape).drop_back();
    bool hasStrings = call[input].dtype() == DType::String;
    Shape integers = hasStrings ? Shape() : call.integers(input);
    for (int64_t entry = 0; entry < pattern.size; ++entry)
      byIndex[pattern[entry].drop_back()].insert(
          hasStrings ? Member(call.strings(input)[entry]) : integers[entry]);
  }

  Shape shape;
  std::map<Shape, Set> byIndex;
};

Sets denseSets(KernelCall &call, int64_t input) {
  SparsityPattern all{call[input].shape(), {}, call[input].size()};
  for (int64_t entry = 0; entry < all.size; ++entry)
    appendCoordinates(all.indices, entry, all.shape);
  return {call, input, all};
}

Sets sparseSets(KernelCall &call, int64_t first, bool validates) {
  SparsityPattern pattern = readPattern(call, first);
  pattern.requireInBounds();
  if (validates)
    pattern.requireOrdered();
  return {call, first + 1, pattern};
}

enum class SetOp : uint8_t { AMinusB, BMinusA, Intersection, Union };

std::vector<Member> combine(const Set &a, const Set &b, SetOp op) {
  std::vector<Member> members;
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
  return members;
}

Tensor toTensor(std::vector<Member> members, DType dtype) {
  Tensor tensor(dtype, {std::ssize(members)});
  for (auto [i, member] : llvm::enumerate(members)) {
    if (dtype == DType::String)
      tensor.strings()[i] = std::move(std::get<std::string>(member));
    else
      tensor.set(i, std::get<int64_t>(member));
  }
  return tensor;
}

HostKernel setOperation(Setup &setup) {
  auto op = static_cast<SetOp>(
      setup.choice("set_operation", {"a-b", "b-a", "intersection", "union"}));
  return [op, validates = setup.flag("validate_indices"),
          isDenseA = setup.name().starts_with("Dense"),
          isDenseB = setup.name().contains("ToDense")](KernelCall &call) {
    Sets a = isDenseA ? denseSets(call, 0) : sparseSets(call, 0, validates);
    Sets b = isDenseB ? denseSets(call, -1) : sparseSets(call, -3, validates);
    DType dtype = call[isDenseA ? 0 : 1].dtype();
    require(dtype == call[isDenseB ? -1 : -2].dtype(),
            "its sets differ in dtype");
    require(a.shape == b.shape, "its tensors of sets have shapes ", a.shape,
            " and ", b.shape, ", which differ");
    for (const Shape &index : llvm::make_first_range(b.byIndex))
      a.byIndex.try_emplace(index);

    SparsityPattern pattern{a.shape};
    pattern.shape.push_back(0);
    std::vector<Member> members;
    for (const auto &[where, set] : a.byIndex) {
      Shape index = where;
      index.push_back(0);
      for (Member &member : combine(set, b.byIndex[where], op)) {
        members.push_back(std::move(member));
        pattern.append(index);
        pattern.shape.back() = std::max(pattern.shape.back(), ++index.back());
      }
    }
    return pattern.with(toTensor(std::move(members), dtype));
  };
}

HostKernel setSize(Setup &setup) {
  return
      [validates = setup.flag("validate_indices")](KernelCall &call) -> Data {
        Sets sets = sparseSets(call, 0, validates);
        Tensor sizes = zeros(DType::Int32, sets.shape);
        Shape strides = rowMajorStrides(sets.shape);
        for (const auto &[index, set] : sets.byIndex)
          sizes.set(std::inner_product(index.begin(), index.end(),
                                       strides.begin(), int64_t{0}),
                    std::ssize(set));
        return {sizes};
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
