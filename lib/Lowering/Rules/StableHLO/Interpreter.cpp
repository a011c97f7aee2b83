#include "Lowering/Rules/StableHLO/Interpreter.h"

#include "Base/Limits.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

namespace statelift::lowering::stablehlo {
namespace {

/// This many operands, results or bytes of text count as one op.
constexpr int64_t kItemsPerOp = 4;

const Formulas &formulas() {
  static const Formulas table = [] {
    Formulas ops;
    for (auto add : {addElementwiseOps, addShapeOps, addCombiningOps,
                     addControlFlowOps, addCustomCallOps, addMatrixOps})
      add(ops);
    return ops;
  }();
  return table;
}

bool fits(const Sizes &shape, const Shape &declared) {
  return llvm::equal(shape, declared, [](Size size, int64_t wanted) {
    return wanted == vhlo::Type::kOpen || size == wanted;
  });
}

std::string describeShape(const Shape &shape) {
  return text('[',
              llvm::join(llvm::map_range(shape,
                                         [](int64_t size) {
                                           return size == vhlo::Type::kOpen
                                                      ? "?"
                                                      : text(size);
                                         }),
                         ", "),
              ']');
}

/// Shardy's ops have the types of another dialect, which are left unchecked.
void define(const vhlo::Definitions &declared, const Exprs &values,
            StringRef role, Scope &scope) {
  require(values.size() == declared.types.size(), ErrorKind::DamagedFile,
          "it has ", values.size(), " ", role, "s, but declares ",
          declared.types.size());
  for (auto [index, value, type] : llvm::enumerate(values, declared.types)) {
    if (type->form == vhlo::Type::Form::Tensor) {
      require(value.dtype() == type->tensorDType(), ErrorKind::DamagedFile,
              role, " ", index, " is ", value.dtype(), ", but is declared as ",
              type->tensorDType());
      if (type->shape && !fits(value.sizes(), *type->shape))
        fail(role, " ", index, " has the shape ", value.sizes(),
             ", but the module was exported for ", describeShape(*type->shape));
    }
    scope[declared.first + index] = value;
  }
}

Exprs operandsOf(const vhlo::Op &op, const Scope &scope) {
  Exprs operands;
  for (vhlo::ValueId id : op.operands) {
    operands.push_back(scope.lookup(id));
    require(static_cast<bool>(operands.back()), ErrorKind::DamagedFile,
            "it uses a value from outside its function");
  }
  return operands;
}

} // namespace

void Interpreter::spend(size_t items) {
  itemsSpent += static_cast<int64_t>(items);
  require(itemsSpent <= kMaxInlinedOps * kItemsPerOp, ErrorKind::Unsupported,
          "inlining its calls passes the limit of ", kMaxInlinedOps,
          " ops; write repeated steps as a loop");
}

Expr Interpreter::constant(const vhlo::Elements &elements) {
  SmallVector<DenseElementsAttr, 2> &known = constants[&elements];
  if (known.empty()) {
    Expr decoded = emit.constant(elements.decode());
    for (Value part : decoded.parts())
      known.push_back(hlo::constantOf(part));
    return decoded;
  }
  auto copyOf = [&](DenseElementsAttr part) -> Value {
    return hlo::ConstantOp::create(emit.builder, emit.loc, part);
  };
  return {emit, copyOf(known[0]),
          known.size() > 1 ? copyOf(known[1]) : Value()};
}

Exprs Interpreter::call(StringRef function, const Exprs &arguments) {
  spend(function.size());
  Scope scope;
  return run(module.function(function), arguments, scope);
}

Exprs Interpreter::run(const vhlo::Block &block, const Exprs &arguments,
                       Scope &scope) {
  llvm::SaveAndRestore nesting(depth, depth + 1);
  require(depth <= kMaxNesting, ErrorKind::Unsupported,
          "calls, branches and loops are nested beyond the limit of ",
          kMaxNesting, "; write a recursion as a loop");
  require(!block.ops.empty() && block.ops.back().name == "return",
          ErrorKind::DamagedFile, "a region does not end in a return");
  for (const vhlo::Op &op : block.ops)
    spend(std::max<size_t>(kItemsPerOp,
                           op.operands.size() + op.results.types.size()));
  define(block.arguments, arguments, "argument", scope);
  const vhlo::Op *outer = current;
  for (const vhlo::Op &op : ArrayRef(block.ops).drop_back()) {
    current = &op;
    auto formula = formulas().byName.find(op.name);
    require(formula != formulas().byName.end(), ErrorKind::Unsupported,
            "statelift has no rule for this op; write the step with the ops in "
            "docs/from-jax.md");
    Instruction instruction{*this, emit,          scope,
                            op,    op.attributes, operandsOf(op, scope)};
    define(op.results, formula->second(instruction).values, "result", scope);
  }
  current = outer;
  return operandsOf(block.ops.back(), scope);
}

Expr Instruction::operator[](size_t index) const { return some(index, 1)[0]; }

Exprs Instruction::some(size_t begin, size_t count) const {
  require(count > 0 && begin + count <= operands.size(), ErrorKind::DamagedFile,
          "it has too few operands");
  return ArrayRef(operands).slice(begin, count);
}

Sizes Instruction::sizes(size_t index) const {
  Expr list = (*this)[index];
  require(list.count() <= 2 * kMaxRank, "operand ", index,
          " is too long for a list of sizes");
  Sizes values = knownSizes(list, text("operand ", index));
  for (Size value : values)
    require(-kMaxElements <= value && value <= kMaxElements, "the size ", value,
            " is out of range");
  return values;
}

Size Instruction::size(size_t index) const {
  require((*this)[index].rank() == 0, "operand ", index, " is not a scalar");
  return sizes(index)[0];
}

StringRef Instruction::string(StringRef key) const {
  StringRef value = attributes.string(key);
  interpreter.spend(value.size());
  return value;
}

const vhlo::Type &Instruction::resultType(size_t index) const {
  require(index < op.results.types.size(), ErrorKind::DamagedFile,
          "it has too few results");
  return *op.results.types[index];
}

const vhlo::Block &Instruction::region(size_t index) const {
  require(index < op.regions.size(), ErrorKind::DamagedFile,
          "it has too few regions");
  return op.regions[index];
}

xla::Computation Instruction::computation(size_t index,
                                          const Exprs &models) const {
  return {models, [&](const Exprs &scalars) { return run(index, scalars); }};
}

void Formulas::add(StringRef names, const Formula &formula) {
  for (StringRef name : llvm::split(names, ' '))
    byName[name] = formula;
}

} // namespace statelift::lowering::stablehlo
