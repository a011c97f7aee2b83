#pragma once

#include "Transforms/Lifting/VariableUses.h"

#include <map>

namespace statelift {

/// A cache of lifted functions, which take and return variables' values in
/// place of handles. A function is lifted once for each distinct way in which
/// it is called.
class LiftedFunctions {
public:
  /// How lifting changes one argument.
  struct Argument {
    /// The argument is the handle of a variable that is lifted.
    bool isLifted = false;
    /// The lifted function still has the argument. For a lifted variable, it is
    /// then the variable's value.
    bool isPassed = true;
    /// The lifted function returns the variable's final value.
    bool isWritten = false;
    TensorType type;

    auto key() const {
      return std::tuple(isLifted, isPassed, isWritten,
                        type.getAsOpaquePointer());
    }
    bool operator<(const Argument &other) const { return key() < other.key(); }
  };
  using Arguments = std::vector<Argument>;

  /// Which results a lifted function has.
  enum class Role : uint8_t {
    /// The original results without the handles, then the written variables.
    Callee,
    /// One result for each argument that the function still has.
    LoopBody,
    /// The original results.
    LoopCondition,
  };

  explicit LiftedFunctions(CallGraph &calls) : calls(calls), uses(calls) {}

  /// Returns the lifted form of `function`. That is a clone, unless `inPlace`
  /// is set and the function has no other user.
  func::FuncOp get(func::FuncOp function, const Arguments &arguments, Role role,
                   bool inPlace);

  CallGraph &calls;
  VariableUseAnalysis uses;

private:
  void rewrite(func::FuncOp function, const Arguments &arguments, Role role);

  std::map<std::tuple<Operation *, Role, Arguments>, func::FuncOp> lifted;
};

} // namespace statelift
