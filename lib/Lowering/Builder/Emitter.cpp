#include "Lowering/Builder/Emitter.h"

#include "Base/Limits.h"
#include "Dialect/Statelift/Ops.h"
#include "Evaluator/SizeFolding.h"
#include "IR/Diagnostics.h"
#include "Lowering/Builder/Builder.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace statelift::lowering {
namespace {

/// A larger result is cheaper to compute at run time, fused with its user, than
/// to store as a constant.
constexpr int64_t kMaxFoldedElements = 1024;

/// A longer list is no shape.
constexpr int64_t kMaxFoldedSizes = 64;
/// The codes of formulas lie far below this.
constexpr int64_t kLeastStoredSize = INT64_MIN / 2;

bool hasAtMost(Value value, int64_t limit) {
  return sizesOf(value).isFixed() && numElements(value) <= limit;
}

bool followsFromSizes(Value value) {
  Operation *op = value.getDefiningOp();
  return op && (isa<SizesOp>(op) || op->hasAttr(kFromSizes));
}

bool isKnown(Value value) {
  return hlo::constantOf(value) || followsFromSizes(value);
}

bool isWorthFolding(Operation *op) {
  auto isSmall = [](Value v) { return hasAtMost(v, kMaxFoldedElements); };
  return canEvaluate(op) && llvm::all_of(op->getOperands(), isKnown) &&
         llvm::all_of(op->getOperands(), isSmall) &&
         llvm::all_of(op->getResults(), isSmall);
}

std::optional<Sizes> foldToSizes(Operation *op) {
  SmallVector<Sizes> operands;
  for (Value operand : op->getOperands()) {
    std::optional<Sizes> elements = sizesIn(operand);
    if (!elements)
      return std::nullopt;
    operands.push_back(*elements);
  }
  return hasAtMost(op->getResult(0), kMaxFoldedSizes)
             ? foldSizes(op, operands, Guarding::Never)
             : std::nullopt;
}

} // namespace

int64_t Expr::axis(int64_t index) const {
  require(-rank() <= index && index < rank(), "a tensor of shape ", sizes(),
          " has no axis ", index);
  return index < 0 ? index + rank() : index;
}

Shape Expr::axes(Dims indices) const {
  Shape all;
  for (int64_t index : indices)
    all.push_back(axis(index));
  return all;
}

Value Expr::value() const {
  require(!imaginaryPart, ErrorKind::Unsupported,
          "it is not supported for complex numbers");
  return realPart;
}

SmallVector<Value, 2> Expr::parts() const {
  if (imaginaryPart)
    return {realPart, imaginaryPart};
  return {realPart};
}

bool Expr::isKnown() const {
  return !imaginaryPart && lowering::isKnown(realPart);
}

std::optional<Sizes> Expr::knownSizes() const {
  if (!isKnown() || !(isSigned(dtype()) || dtype() == DType::Bool))
    return std::nullopt;
  std::optional<Sizes> elements = sizesIn(realPart);
  return elements ? *elements
                  : evaluateSizes(realPart, BackwardSlice(realPart));
}

std::optional<Tensor> Expr::constant() const {
  if (!isKnown())
    return std::nullopt;
  if (DenseElementsAttr value = hlo::constantOf(realPart))
    return toTensor(value);
  std::optional<Sizes> elements = knownSizes();
  if (!elements)
    return evaluateSlice(realPart, BackwardSlice(realPart));
  Shape numbers = elements->pin();
  return convertFaithfully(Tensor::view<int64_t>(numbers, shape()).clone(),
                           dtype());
}

SmallVector<Value> parts(ArrayRef<Expr> exprs) {
  SmallVector<Value> values;
  for (const Expr &x : exprs)
    values.append(x.parts());
  return values;
}

Expr Emitter::constant(const Tensor &tensor) {
  if (!isComplex(tensor.dtype()))
    return {*this,
            hlo::ConstantOp::create(builder, loc,
                                    toAttribute(builder.getContext(), tensor))};
  Tensor real(partOf(tensor.dtype()), tensor.shape());
  Tensor imaginary(real.dtype(), real.shape());
  for (int64_t i = 0; i < tensor.size(); ++i) {
    real.set(i, tensor.get(i));
    imaginary.set(i, std::get<std::complex<double>>(tensor.get(i)).imag());
  }
  return complex(constant(real), constant(imaginary));
}

Expr Emitter::scalar(Scalar value, DType dtype) {
  Tensor tensor(dtype, {});
  tensor.set(0, value);
  return constant(tensor);
}

Expr Emitter::full(const Sizes &shape, Scalar value, DType dtype) {
  return broadcastTo(scalar(value, dtype), shape);
}

Expr Emitter::vector(const Sizes &values, DType dtype) {
  return tensorOf(values, values.size(), dtype);
}

Expr Emitter::number(Size value, DType dtype) {
  if (isSigned(dtype) && !value.isFixed())
    return tensorOf(value, {}, dtype);
  return value.isFixed() ? scalar(value.pin(), dtype)
                         : convert(tensorOf(value, {}, DType::Int64), dtype);
}

Expr Emitter::tensorOf(const Sizes &elements, const Sizes &shape, DType dtype) {
  // This refuses samples that the dtype cannot hold.
  Tensor samples(DType::Int64, shape.pin());
  llvm::copy(elements.samples(), samples.as<int64_t>().begin());
  samples = convertFaithfully(samples, dtype);
  // An attribute would take a number near the least int64 for a formula.
  if (llvm::any_of(elements, [](Size element) {
        return element.sample() < kLeastStoredSize;
      }))
    std::ignore = elements.pin();
  if (elements.isFixed())
    return constant(samples);
  if (!isSigned(dtype))
    return convert(tensorOf(elements, shape, DType::Int64), dtype);
  unsigned bits = 8 * sizeOf(dtype);
  for (Size element : elements)
    std::ignore =
        llvm::minIntN(bits) <= element && element <= llvm::maxIntN(bits);
  return {*this, SizesOp::create(builder, loc, type(dtype, shape), elements)};
}

Expr Emitter::iota(const Sizes &shape, int64_t axis, DType dtype) {
  return make<hlo::IotaOp>(dtype, shape, static_cast<uint64_t>(axis));
}

Expr Emitter::unpack(Value value) {
  DType dtype = dtypeOf(value);
  if (!isComplex(dtype))
    return {*this, value};
  return complex(make<hlo::RealOp>(partOf(dtype), {}, value),
                 make<hlo::ImagOp>(partOf(dtype), {}, value));
}

Value Emitter::pack(const Expr &x) {
  if (!isComplex(x.dtype()))
    return x.value();
  auto real = x.parts()[0].getDefiningOp<hlo::RealOp>();
  auto imaginary = x.parts()[1].getDefiningOp<hlo::ImagOp>();
  if (real && imaginary && real.getOperand() == imaginary.getOperand())
    return real.getOperand();
  return hlo::ComplexOp::create(builder, loc, type(x.dtype(), x.sizes()),
                                x.parts()[0], x.parts()[1]);
}

Exprs Emitter::finish(Operation *op) {
  require(++numEmitted <= kMaxLoweredOps, ErrorKind::Unsupported,
          "compiling it takes more than the limit of ", kMaxLoweredOps,
          " ops; make the model smaller");
  Sizes shape = cast<hlo::ShapedOp>(op).inferShape();
  for (Value result : op->getResults())
    result.setType(type(dtypeOf(result), shape));
  Exprs results = isWorthFolding(op) ? fold(op) : Exprs();
  if (!results.empty()) {
    op->erase();
    return results;
  }
  for (Value result : op->getResults())
    results.emplace_back(*this, result);
  return results;
}

/// Returns no results if the op must stay.
Exprs Emitter::fold(Operation *op) {
  if (llvm::any_of(op->getOperands(), followsFromSizes)) {
    Value result = op->getResult(0);
    if (std::optional<Sizes> elements = foldToSizes(op))
      return {tensorOf(*elements, sizesOf(result), dtypeOf(result))};
    op->setAttr(kFromSizes, builder.getUnitAttr());
    return {};
  }
  Tensors operands = llvm::map_to_vector<2>(
      op->getOperands(), [](Value v) { return toTensor(hlo::constantOf(v)); });
  Exprs results;
  for (const Tensor &folded : evaluate(op, operands))
    results.push_back(constant(folded));
  return results;
}

Exprs Emitter::regroup(ValueRange values, ArrayRef<Expr> like) {
  Exprs exprs;
  for (const Expr &model : like) {
    exprs.emplace_back(*this, values[0],
                       isComplex(model.dtype()) ? values[1] : nullptr);
    values = values.drop_front(model.parts().size());
  }
  return exprs;
}

void Emitter::fill(Region &region, ArrayRef<Expr> arguments,
                   function_ref<Exprs(const Exprs &)> build) {
  OpBuilder::InsertionGuard guard(builder);
  Block *block = builder.createBlock(&region);
  for (Value part : parts(arguments))
    block->addArgument(part.getType(), loc);
  Exprs results = build(regroup(block->getArguments(), arguments));
  hlo::ReturnOp::create(builder, loc, parts(results));
}

Exprs Emitter::iterate(const Exprs &initial,
                       function_ref<Expr(const Exprs &)> unfinished,
                       function_ref<Exprs(const Exprs &)> body) {
  SmallVector<Value> operands = parts(initial);
  auto loop = hlo::WhileOp::create(builder, loc,
                                   ValueRange(operands).getTypes(), operands);
  fill(loop.getCond(), initial, [&](const Exprs &values) {
    Expr flags = unfinished(values);
    return Exprs{reduceMax(flags, allAxes(flags))};
  });
  fill(loop.getBody(), initial, body);
  return regroup(loop.getResults(), initial);
}

Exprs Emitter::repeat(Size trips, const Exprs &initial,
                      function_ref<Exprs(Expr, const Exprs &)> body) {
  if (Size(0).isSurelyAtLeast(trips))
    return initial;
  Exprs carried = initial;
  carried.push_back(scalar(0.0, DType::Int32));
  carried = iterate(
      carried, [&](const Exprs &values) { return values.back() < trips; },
      [&](const Exprs &values) {
        Exprs next =
            body(values.back(), Exprs(values.begin(), values.end() - 1));
        next.push_back(values.back() + 1);
        return next;
      });
  carried.pop_back();
  return carried;
}

Operation *Emitter::check(const Expr &condition, StringRef message,
                          const Exprs &witnesses) {
  // A guard does for sizes what the check would. A condition that is no formula
  // is left to run time, so that it pins nothing.
  std::optional<Sizes> flags =
      condition.isKnown()
          ? foldSlice(condition.value(), BackwardSlice(condition.value()))
          : std::nullopt;
  if (flags && !llvm::is_contained(*flags, 0))
    return nullptr;
  // One reduction finds both whether all elements hold and, if not, the
  // witnesses at one that fails.
  Exprs found{condition};
  Exprs initial{scalar(1.0, DType::Bool)};
  for (const Expr &witness : witnesses) {
    found.push_back(broadcastTo(witness, condition.sizes()));
    initial.push_back(scalar(0.0, witness.dtype()));
  }
  if (condition.rank() > 0)
    found = reduceTogether(found, initial, allAxes(condition),
                           [](const Exprs &a, const Exprs &b) {
                             Exprs kept{a[0] & b[0]};
                             for (size_t i = 1; i < a.size(); ++i)
                               kept.push_back(select(a[0], b[i], a[i]));
                             return kept;
                           });

  std::optional<Tensor> holds = flags || hlo::constantOf(found[0].value())
                                    ? found[0].constant()
                                    : std::nullopt;
  if (holds && std::get<uint64_t>(holds->get(0)))
    return nullptr;
  ArrayRef<Expr> shown = ArrayRef(found).drop_front();
  bool failsInEveryCall =
      holds && isa<func::FuncOp>(builder.getBlock()->getParentOp()) &&
      llvm::all_of(shown, std::mem_fn(&Expr::isKnown));
  if (failsInEveryCall)
    fail(ErrorKind::FailedCheck,
         checkFailure(message, llvm::map_to_vector(shown, [](const Expr &x) {
                        return *x.constant();
                      })));
  std::string node = literalText(describe(loc));
  return CheckOp::create(builder, loc, found[0].value(), parts(shown),
                         text(node, node.empty() ? "" : ": ", message));
}

std::string literalText(StringRef source) {
  std::string escaped;
  for (char c : source)
    escaped += c == '}' && escaped.ends_with('{') ? " }" : std::string(1, c);
  return escaped;
}

} // namespace statelift::lowering
