// Lowers a module of StableHLO by going through its ops with the builder. So
// calls are inlined, and a module's arithmetic on sizes folds to formulas, as
// that of a TensorFlow graph does.
#pragma once

#include "Lowering/Rules/StableHLO/SizeDivision.h"
#include "Lowering/Rules/Xla/Computation.h"
#include "Vhlo/Module.h"

namespace statelift::lowering::stablehlo {

/// The values of one run of a function.
using Scope = DenseMap<vhlo::ValueId, Expr>;

class Interpreter {
public:
  Interpreter(const vhlo::Module &module, Emitter &emit)
      : module(module), emit(emit) {}

  Exprs call(StringRef function, const Exprs &arguments);
  Exprs run(const vhlo::Block &block, const Exprs &arguments, Scope &scope);

  /// Counts work toward the limit of inlined ops. Calls can repeat an op a
  /// million times, so whatever takes time by its length must be counted.
  void spend(size_t items);
  /// Returns the stored elements of a constant, which are decoded only once.
  Expr constant(const vhlo::Elements &elements);

  /// Returns what stands for a token, which only orders effects that we lack.
  Expr token() { return emit.scalar(0.0, DType::Bool); }

  const vhlo::Module &module;
  Emitter &emit;
  /// The innermost op that is being lowered, if any.
  const vhlo::Op *current = nullptr;
  /// The operands of the latest `remainder`, if they were sizes.
  std::optional<SizeDivision> division;

private:
  int depth = 0;
  int64_t itemsSpent = 0;
  DenseMap<const vhlo::Elements *, SmallVector<DenseElementsAttr, 2>> constants;
};

/// The argument of a formula: one op, with its lowered operands. Every function
/// throws Error if the op lacks what is asked for.
struct Instruction {
  Expr operator[](size_t index) const;
  /// Returns `count` operands from `begin` on.
  Exprs some(size_t begin, size_t count) const;
  /// Returns the elements of an operand that decides a shape.
  Sizes sizes(size_t index) const;
  Size size(size_t index) const;
  /// Returns a string attribute, and counts its bytes as work.
  StringRef string(StringRef key) const;

  const vhlo::Type &resultType(size_t index = 0) const;
  DType dtype(size_t index = 0) const {
    return resultType(index).tensorDType();
  }
  const vhlo::Block &region(size_t index) const;
  Exprs run(size_t index, const Exprs &arguments) const {
    return interpreter.run(region(index), arguments, scope);
  }
  /// Returns a region as a function of scalars with the dtypes of `models`.
  xla::Computation computation(size_t index, const Exprs &models) const;

  Interpreter &interpreter;
  Emitter &emit;
  Scope &scope;
  const vhlo::Op &op;
  const vhlo::Dictionary &attributes;
  Exprs operands;
};

/// A formula may return one result or a list of them.
struct Outputs {
  Outputs(const Expr &only) : values{only} {}
  Outputs(Exprs values) : values(std::move(values)) {}

  Exprs values;
};

struct Formulas {
  using Formula = std::function<Outputs(Instruction &)>;

  /// `names` lists those that share the formula, with spaces between them.
  void add(StringRef names, const Formula &formula);

  StringMap<Formula> byName;
};

void addElementwiseOps(Formulas &ops);
void addShapeOps(Formulas &ops);
void addCombiningOps(Formulas &ops);
void addControlFlowOps(Formulas &ops);
void addCustomCallOps(Formulas &ops);
void addMatrixOps(Formulas &ops);
/// These are the targets of custom calls.
void addLapackTargets(Formulas &targets);

} // namespace statelift::lowering::stablehlo
