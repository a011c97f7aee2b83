#include "Engine/Rewrite/Contract.h"

#include "Dialect/Statelift/Ops.h"
#include "Exec/DerivedValues.h"
#include "IR/Attributes.h"

#include <deque>

namespace statelift::library {
namespace {

/// In the order of EpilogueStep::Kind.
constexpr StringLiteral kStepNames[] = {"shift", "scale", "add", "at_least",
                                        "at_most"};

NestAttr toAttribute(MLIRContext *context, const Nest &nest) {
  Shape sizes, lhs, rhs, out;
  for (auto [size, step] : nest.axes) {
    sizes.push_back(size);
    lhs.push_back(step.lhs);
    rhs.push_back(step.rhs);
    out.push_back(step.out);
  }
  return NestAttr::get(context,
                       {nest.start.lhs, nest.start.rhs, nest.start.out}, sizes,
                       lhs, rhs, out);
}

Nest toNest(NestAttr attribute) {
  ArrayRef<int64_t> start = attribute.getStart();
  Nest nest{{start[0], start[1], start[2]}};
  for (auto [size, lhs, rhs, out] :
       llvm::zip(attribute.getSizes(), attribute.getLhs(), attribute.getRhs(),
                 attribute.getOut()))
    nest.axes.push_back({size, {lhs, rhs, out}});
  return nest;
}

template <typename T>
class Call {
public:
  explicit Call(ContractOp op)
      : shape(shapeOf(op.getResult())), strides(rowMajorStrides(shape)),
        low(op.getLow()), high(op.getHigh()) {
    Contract contract = Contract::of(op);
    epilogue = contract.epilogue;
    for (const Nest &nest : contract.nests)
      contractions.emplace_back(nest, epilogue);
    isKept = isWeight(op.getRhs());
    if (auto weight = dyn_cast<BlockArgument>(op.getRhs()))
      argument = weight.getArgNumber();
    // The dimensions after the last one that is padded need no visit.
    while (!low.empty() && low.back() + high[low.size() - 1] == 0)
      low.pop_back();
  }

  void run(void *const *addresses, const engine::CallOptions &options) {
    auto next = [&] { return static_cast<T *>(*addresses++); };
    typename Contraction<T>::Arrays arrays{next(), next()};
    for (auto [step, operand] : llvm::zip(epilogue.steps, arrays.operands))
      operand = step.hasOperand() ? next() : nullptr;
    arrays.out = next();
    zeroPadding(arrays.out, 0);
    for (Contraction<T> &contraction : contractions)
      contraction.run(arrays, options.threads, versionOfRhs(options));
  }

private:
  uint64_t versionOfRhs(const engine::CallOptions &options) const {
    if (!isKept || !argument)
      return isKept;
    return *argument < options.derived.size() && options.derived[*argument]
               ? options.derived[*argument]->version()
               : 0;
  }

  void zeroPadding(T *out, size_t d) const {
    if (d == low.size())
      return;
    int64_t end = shape[d] - high[d];
    std::fill_n(out, low[d] * strides[d], 0);
    std::fill_n(out + end * strides[d], high[d] * strides[d], 0);
    for (int64_t i = low[d]; i < end && d + 1 < low.size(); ++i)
      zeroPadding(out + i * strides[d], d + 1);
  }

  Shape shape, strides, low, high;
  Epilogue epilogue;
  std::deque<Contraction<T>> contractions;
  bool isKept;
  /// None for a constant.
  std::optional<unsigned> argument;
};

template <typename T>
engine::LibraryCall makeCall(ContractOp op) {
  return std::bind_front(&Call<T>::run, std::make_shared<Call<T>>(op));
}

} // namespace

Contract Contract::of(ContractOp op) {
  Contract contract{
      op.getLhs(),
      op.getRhs(),
      llvm::map_to_vector<1>(op.getNests().getAsRange<NestAttr>(), toNest),
      {.channels = static_cast<int64_t>(op.getChannels())},
      op.getExtras(),
      op.getLow(),
      op.getHigh()};
  const double *bound = op.getBounds().begin();
  for (StringRef name : op.getSteps().getAsValueRange<StringAttr>()) {
    EpilogueStep step{static_cast<EpilogueStep::Kind>(
        llvm::find(kStepNames, name) - kStepNames)};
    if (!step.hasOperand())
      step.bound = *bound++;
    contract.epilogue.steps.push_back(step);
  }
  return contract;
}

Value Contract::emit(OpBuilder &builder, Location loc, Type result) const {
  auto attributes = llvm::map_to_vector(nests, [&](const Nest &nest) {
    return Attribute(toAttribute(builder.getContext(), nest));
  });
  SmallVector<StringRef> names;
  SmallVector<double> bounds;
  for (EpilogueStep step : epilogue.steps) {
    names.push_back(kStepNames[llvm::to_underlying(step.kind)]);
    if (!step.hasOperand())
      bounds.push_back(step.bound);
  }
  return ContractOp::create(
      builder, loc, result, lhs, rhs, extras, builder.getArrayAttr(attributes),
      builder.getStrArrayAttr(names), bounds, epilogue.channels, low, high);
}

bool isWeight(Value operand) {
  auto argument = dyn_cast<BlockArgument>(operand);
  if (!argument)
    return hlo::constantOf(operand) && !hlo::constantOf(operand).isSplat();
  auto function = dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp());
  return function && !aliasedResult(function, argument.getArgNumber());
}

engine::LibraryCall makeContraction(ContractOp op) {
  return dtypeOf(op.getResult()) == DType::Float32 ? makeCall<float>(op)
                                                   : makeCall<double>(op);
}

} // namespace statelift::library
