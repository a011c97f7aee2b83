// The result of a Unique has a length that depends on data, but never exceeds
// that of its input. Where that length cannot be seen from outside, the result
// is padded to the bound. That is so in an optimizer's sparse step, which sums
// the gradient's rows by distinct index, works on each row alone, and scatters
// the rows into variables.
//
// The pass follows the uses of each Unique forward, and gives each value a
// role. If an op uses a value in a way that its role does not allow, the Unique
// is left as it is. The order of the distinct values cannot be seen either, so
// the padded op may give them in any.

#include "Catalog/OpTraits.h"
#include "Dialect/Statelift/Padding.h"
#include "Dialect/TF/OpTable.h"
#include "Dialect/TF/OpView.h"
#include "IR/Attributes.h"
#include "Transforms/Passes.h"
#include "mlir/IR/TypeUtilities.h"

namespace statelift {

#define GEN_PASS_DEF_PADUNIQUE
#include "Transforms/Passes.h.inc"

namespace {

enum class Role : uint8_t {
  /// The value does not depend on the padding.
  None,
  /// The distinct values, and then padding.
  Indices,
  /// For each element of the input, its place among the Indices.
  Places,
  /// The length of the Indices, as a scalar or as their shape.
  Length,
  /// A row for each of the Indices. Those for the padding hold anything.
  Rows,
};

bool isZero(Value value) {
  auto constant = tf::stripIdentities(value).getDefiningOp<tf::ConstOp>();
  auto elements =
      constant ? dyn_cast<DenseIntElementsAttr>(constant.getValue()) : nullptr;
  return elements && elements.isSplat() &&
         elements.getSplatValue<APInt>().isZero();
}

class PaddingFlow {
public:
  explicit PaddingFlow(Operation *unique) : unique(unique) {
    give(unique->getResult(0), Role::Indices);
    give(unique->getResult(1), Role::Places);
  }

  /// Returns whether every use allows the padding.
  bool follow() {
    // An op is judged after those before it, since they decide the roles of its
    // operands.
    return !unique->getBlock()
                ->walk(std::next(unique->getIterator()),
                       unique->getBlock()->end(),
                       [&](Operation *op) {
                         return WalkResult(
                             success(!users.contains(op) || allows(op)));
                       })
                .wasInterrupted();
  }

  void markUsers() const {
    for (Operation *op : users) {
      SmallVector<int64_t> padded;
      for (auto [index, operand] : llvm::enumerate(op->getOperands()))
        if (Role role = roles.lookup(operand);
            role == Role::Indices || role == Role::Rows)
          padded.push_back(static_cast<int64_t>(index));
      if (!padded.empty())
        op->setAttr(kPaddedOperands,
                    DenseI64ArrayAttr::get(op->getContext(), padded));
    }
  }

private:
  struct Wanted {
    StringRef input;
    Role role;
  };

  bool give(Value value, Role role) {
    roles[value] = role;
    users.insert_range(value.getUsers());
    return true;
  }

  /// Whether the op's inputs of these names have these roles, and the others
  /// have none.
  bool takes(Operation *op, std::initializer_list<Wanted> wanted) const {
    ArrayRef<tf::Port> ports = tf::lookupOp(tf::originalName(op))->inputs;
    size_t numFound = 0;
    for (auto [port, operand] : llvm::zip(ports, op->getOperands())) {
      const auto *named = std::ranges::find(wanted, port.name, &Wanted::input);
      numFound += named != wanted.end();
      if (roles.lookup(operand) !=
          (named == wanted.end() ? Role::None : named->role))
        return false;
    }
    return numFound == wanted.size() && ports.size() == op->getNumOperands();
  }

  bool allows(Operation *op) {
    StringRef name = tf::originalName(op);
    if (tf::isIdentity(op)) {
      for (auto [operand, result] :
           llvm::zip(op->getOperands(), op->getResults()))
        if (Role role = roles.lookup(operand); role != Role::None)
          give(result, role);
      return true;
    }
    if (!tf::lookupOp(name) || op->getNumResults() == 0)
      return false;
    Value result = op->getResult(0);
    if (hasTrait(name, tf::Trait::Elementwise))
      return allowsElementwise(op) && give(result, Role::Rows);
    if (hasTrait(name, tf::Trait::SkipsPadding))
      return takes(op, {{"indices", Role::Indices}, {"updates", Role::Rows}}) ||
             takes(op, {{"indices", Role::Indices}, {"grad", Role::Rows}}) ||
             allowsGather(op);
    if (name == "Shape" || name == "Size")
      return takes(op, {{"input", Role::Indices}}) &&
             give(result, Role::Length);
    if (name == "StridedSlice")
      return takes(op, {{"input", Role::Length}}) && give(result, Role::Length);
    if (name != "UnsortedSegmentSum")
      return false;
    // A segment sum drops negative ids, and so the padding.
    return takes(op, {{"data", Role::Rows}, {"segment_ids", Role::Indices}}) ||
           (takes(op, {{"segment_ids", Role::Places},
                       {"num_segments", Role::Length}}) &&
            give(result, Role::Rows));
  }

  /// Arithmetic on floats raises no error, whatever the padding holds.
  bool allowsElementwise(Operation *op) const {
    return (isa<FloatType>(getElementTypeOrSelf(op->getResult(0))) ||
            hasTrait(tf::opName(op), tf::Trait::CannotFail)) &&
           llvm::all_of(op->getOperands(), [&](Value operand) {
             return llvm::is_contained({Role::None, Role::Rows},
                                       roles.lookup(operand));
           });
  }

  bool allowsGather(Operation *op) {
    auto batchDims = op->getAttrOfType<IntegerAttr>("batch_dims");
    if (!tf::originalName(op).contains("Gather") ||
        (batchDims && !batchDims.getValue().isZero()) ||
        (op->getNumOperands() > 2 && !isZero(op->getOperand(2))))
      return false;
    return takes(op, {{"params", Role::Rows}, {"indices", Role::Places}}) ||
           (takes(op, {{"indices", Role::Indices}}) &&
            give(op->getResult(0), Role::Rows));
  }

  Operation *unique;
  DenseMap<Value, Role> roles;
  SetVector<Operation *> users;
};

struct PadUnique : impl::PadUniqueBase<PadUnique> {
  void runOnOperation() override {
    SmallVector<Operation *> uniques;
    getOperation().walk([&](Operation *op) {
      if (tf::opName(op) == "Unique" && op->getNumOperands() == 1 &&
          op->getNumResults() == 2 &&
          llvm::is_contained(
              {DType::Int32, DType::Int64},
              toDType(op->getOperand(0).getType()).value_or(DType::Bool)))
        uniques.push_back(op);
    });
    for (Operation *unique : uniques) {
      PaddingFlow flow(unique);
      if (!flow.follow())
        continue;
      flow.markUsers();
      OpBuilder builder(unique);
      unique->replaceAllUsesWith(
          tf::create(builder, unique->getLoc(), kPaddedUnique,
                     unique->getOperands(), unique->getResultTypes(),
                     {{"is_stateless", builder.getBoolAttr(true)}}));
      unique->erase();
    }
  }
};

} // namespace
} // namespace statelift
