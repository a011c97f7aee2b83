// The table of rules, which has one entry for each op that can be compiled.
#pragma once

#include "Dialect/TF/Traits.h"
#include "Lowering/Rules/Node.h"

#include <functional>

namespace statelift::lowering {

using tf::Trait;

/// The results of a rule. A formula may return any of the types that convert to
/// this.
struct Results {
  Results(const Expr &tensor) : values{tensor} {}
  Results(const Exprs &tensors) : values(tensors.begin(), tensors.end()) {}
  Results(const Lowered &value) : values{value} {}
  Results(std::vector<Lowered> values) : values(std::move(values)) {}

  std::vector<Lowered> values;
};

/// Emits the StableHLO for one op, and returns the op's results.
using Formula = std::function<Results(Node &)>;

/// The one entry of an op that can be compiled.
struct Rule {
  /// Null for an op that the passes remove before the lowering.
  Formula lower;
  Trait traits;
  /// If set, the formula receives 16-bit floats as float32, and its results are
  /// rounded back.
  bool widens;
  std::string family;
};

class RuleTable {
public:
  static const RuleTable &get();
  const Rule *find(StringRef name) const;
  const StringMap<Rule> &all() const { return rules; }

  // In all of these, `names` lists the ops that share the entry, with spaces
  // between them.
  void add(StringRef names, Trait traits, Formula formula);
  void add(StringRef names, Formula formula) {
    add(names, Trait::None, std::move(formula));
  }
  /// Adds a formula of several steps, which must not round to 16 bits at each.
  void addWidened(StringRef names, Formula formula);
  /// Adds a widened formula that is a function of the op's one input.
  void addUnary(StringRef names, Trait traits, Expr (*function)(Expr));
  void addUnary(StringRef names, Expr (*function)(Expr)) {
    addUnary(names, Trait::None, function);
  }
  /// Calls `addRules`, and gives each entry that it adds these traits too.
  void addAllWith(Trait traits, function_ref<void()> addRules);
  void addRemovedByPasses(StringRef names, Trait traits = Trait::None);

private:
  RuleTable();
  void insert(StringRef names, const Rule &rule);

  StringMap<Rule> rules;
  std::string family;
  Trait sharedTraits = Trait::None;
};

} // namespace statelift::lowering
