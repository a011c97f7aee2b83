#include "Lowering/Rules/Node.h"

#include "Dialect/TF/OpTable.h"
#include "Dialect/TF/Ops.h"
#include "Lowering/Rules/RuleTable.h"

namespace statelift::lowering {
namespace {

/// Describes an input for an error: by its name if that can be told, and by its
/// index if a list of inputs comes in between.
std::string describeInput(const Node &n, int64_t index) {
  const tf::OpSignature *signature = tf::lookupOp(n.name());
  // A random op's stream comes before the inputs that TensorFlow declares.
  if (index > 0 &&
      includes(RuleTable::get().find(n.name())->traits, Trait::DrawsFromStream))
    index -= n.numInputs();
  int64_t port = index < 0 ? index + std::ssize(signature->inputs) : index;
  bool isNamed = index < 0 || n.numInputs() == std::ssize(signature->inputs);
  return isNamed && 0 <= port && port < std::ssize(signature->inputs)
             ? text("its input '", signature->inputs[port].name, "'")
             : text("its input ", index);
}

} // namespace

std::optional<unsigned> Node::enclosingBranch() const {
  for (Region *region = op->getParentRegion(); region;
       region = region->getParentRegion())
    if (isa<hlo::IfOp, hlo::CaseOp>(region->getParentOp()))
      return region->getRegionNumber();
  return std::nullopt;
}

const Lowered &Node::input(int64_t index) const {
  require(-numInputs() <= index && index < numInputs(), ErrorKind::DamagedFile,
          "it has too few inputs");
  return lowered[index < 0 ? index + numInputs() : index];
}

Expr Node::operator[](int64_t index) const {
  const Lowered &value = input(index);
  require(value.form == Lowered::Form::Tensor, ErrorKind::Unsupported, "input ",
          index,
          " is a string, a list or an optional, which it does not support");
  Expr tensor = value.tensor(emit);
  return widen && isHalf(tensor.dtype()) ? convert(tensor, DType::Float32)
                                         : tensor;
}

Exprs Node::inputs(int64_t begin, int64_t dropped) const {
  Exprs tensors;
  for (int64_t index = begin; index < numInputs() - dropped; ++index)
    tensors.push_back((*this)[index]);
  return tensors;
}

Expr Node::tensor(int64_t index, RankRange ranks) const {
  requireRanks({ranks}, index);
  return (*this)[index];
}

Expr Node::scalar(int64_t index) const {
  Expr x = (*this)[index];
  require(x.count() == 1, "input ", index, " has shape ", x.sizes(),
          ", but must be a scalar");
  return reshape(x, {});
}

Sizes Node::sizes(int64_t index) const {
  return knownSizes((*this)[index], describeInput(*this, index));
}

Sizes Node::sizes(int64_t index, RankRange ranks) const {
  requireRanks({ranks}, index);
  return sizes(index);
}

Size Node::size(int64_t index) const {
  scalar(index);
  return sizes(index).front();
}

Shape Node::integers(int64_t index) const { return sizes(index).pin(); }

Shape Node::integers(int64_t index, RankRange ranks) const {
  return sizes(index, ranks).pin();
}

int64_t Node::integer(int64_t index) const { return size(index).pin(); }

void Node::requireRanks(std::initializer_list<RankRange> ranks,
                        int64_t first) const {
  int64_t index = first;
  for (RankRange range : ranks) {
    if (const Sizes &shape = input(index).shape; !range.contains(shape.size()))
      range.refuse(describeInput(*this, index), shape.pin());
    ++index;
  }
}

} // namespace statelift::lowering
