// The rule of each op, by its name.
#pragma once

#include "Lowering/Rules/Node.h"

#include <functional>

namespace statelift::lowering {

struct Results {
  Results(const Expr &tensor) : values{tensor} {}
  Results(const Exprs &tensors) : values(tensors.begin(), tensors.end()) {}
  Results(const Lowered &value) : values{value} {}
  Results(std::vector<Lowered> values) : values(std::move(values)) {}

  std::vector<Lowered> values;
};

struct Rule {
  std::function<Results(Node &)> lower;
  /// It is given float32 for 16-bit floats, and its results are rounded back.
  bool widens;
  std::string family;
};

class RuleTable {
public:
  static const RuleTable &get();
  const Rule *find(StringRef name) const;
  const StringMap<Rule> &all() const { return rules; }

  /// `names` has the ops that share the rule, with spaces between them.
  void add(StringRef names, std::function<Results(Node &)> rule);
  /// For arithmetic of several steps, which 16-bit floats would spoil.
  void addWidened(StringRef names, std::function<Results(Node &)> rule);
  void addUnary(StringRef names, Expr (*function)(Expr));

private:
  RuleTable();
  void insert(StringRef names, const Rule &rule);

  StringMap<Rule> rules;
  std::string family;
};

} // namespace statelift::lowering
