#pragma once

#include "Transforms/Lifting/VariableUses.h"

#include <map>

namespace statelift {

/// Lifted forms of functions, each made once for each way in which it is used.
class LiftedFunctions {
public:
  /// What becomes of one argument.
  struct Argument {
    /// Set if it is the handle of a variable to lift.
    bool isLifted = false;
    /// It stays an argument: for a lifted variable, as its value.
    bool isPassed = true;
    /// The variable's value is returned.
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
    /// Its own but the handles, then the variables that are written.
    Callee,
    /// One for each argument that it still has.
    LoopBody,
    /// Its own.
    LoopCondition,
  };

  explicit LiftedFunctions(CallGraph &calls) : calls(calls), uses(calls) {}

  /// Rewrites `function` itself if `inPlace` and nothing else uses it.
  func::FuncOp get(func::FuncOp function, const Arguments &arguments, Role role,
                   bool inPlace);

  CallGraph &calls;
  VariableUseAnalysis uses;

private:
  void rewrite(func::FuncOp function, const Arguments &arguments, Role role);

  std::map<std::tuple<Operation *, Role, Arguments>, func::FuncOp> lifted;
};

} // namespace statelift
