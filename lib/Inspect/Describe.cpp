#include "Inspect/Describe.h"

#include "Analysis/Effects.h"
#include "Dialect/TF/ControlFlow.h"
#include "Inspect/Split.h"
#include "Text/Utf8.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

namespace json = llvm::json;

namespace statelift {
namespace {

struct SignatureFacts {
  SignatureSpec spec;
  std::set<std::string> reads;
  std::set<std::string> writes;
  Split split;
  SizeFacts sizes;
  /// Why it cannot be run, or "".
  std::string problem;
};

/// An op that updates a variable from its old value both reads and writes it.
void findAccesses(CompiledSignature &signature, const Variables &variables,
                  SignatureFacts &facts) {
  std::unique_lock lock = signature.lockContext();
  OwningOpRef<ModuleOp> module = signature.normalized();
  ResourceAliases aliases(*module);
  module->walk([&](Operation *op) {
    if (tf::isIdentity(op) || tf::isLoop(op))
      return;
    Access access = effectsOfLeaf(op).handles;
    for (Value operand : op->getOperands()) {
      for (Resource resource :
           tf::isHandle(operand) ? aliases.resourcesOf(operand) : Resources()) {
        std::string key = sharedNameOf(resource).str();
        if (!variables.findByKey(key))
          continue;
        if (access == Access::Write)
          facts.writes.insert(key);
        if (access != Access::None && !isa<tf::AssignVariableOp>(op))
          facts.reads.insert(key);
      }
    }
  });
}

SignatureFacts factsOf(Module &module, const std::string &name) {
  SignatureFacts facts;
  try {
    ModuleSignature &signature = module.signature(name);
    facts.spec = signature.spec;
    findAccesses(signature.compiled(), module.schema.variables, facts);
    std::tie(facts.split, facts.sizes) = splitOf(
        signature.compiled(), facts.spec.inputs, module.schema.variables);
  } catch (const Error &error) {
    facts.problem = error.what();
  }
  return facts;
}

using AllFacts = std::map<std::string, SignatureFacts>;

json::Object toJson(ArrayRef<TensorSpec> specs) {
  json::Object all;
  for (const TensorSpec &spec : specs)
    all[escapeNonUtf8(spec.name)] = statelift::toJson(spec.dtype, spec.shape);
  return all;
}

/// Returns the formulas of an output's sizes, or null if they are not known.
const std::vector<std::string> *formulasOf(const SizeFacts &sizes,
                                           size_t output) {
  if (output >= sizes.outputs.size())
    return nullptr;
  const auto &formulas = sizes.outputs[output];
  return formulas ? &*formulas : nullptr;
}

/// Adds to a signature's entry what is known of its open sizes.
void addSizes(json::Object &entry, const SignatureFacts &facts) {
  auto asArray = [](ArrayRef<std::string> texts) {
    return json::Array(llvm::map_range(texts, escapeNonUtf8));
  };
  for (auto [index, output] : llvm::enumerate(facts.spec.outputs))
    if (const auto *formulas = formulasOf(facts.sizes, index))
      (*entry.getObject("outputs")->getObject(
          escapeNonUtf8(output.name)))["sizes"] = asArray(*formulas);
  if (!facts.sizes.conditions.empty())
    entry["assumes"] = asArray(facts.sizes.conditions);
  json::Array pins;
  for (const auto &[size, node] : facts.sizes.pins)
    pins.push_back(json::Object{{"size", escapeNonUtf8(size)},
                                {"node", escapeNonUtf8(node)}});
  if (!pins.empty())
    entry["fixes"] = std::move(pins);
}

std::string jsonOf(const AllFacts &all, const Variables &variables) {
  json::Object signatures;
  for (const auto &[name, facts] : all) {
    json::Object entry{{"inputs", toJson(facts.spec.inputs)},
                       {"outputs", toJson(facts.spec.outputs)},
                       {"reads", statelift::toJson(facts.reads)},
                       {"writes", statelift::toJson(facts.writes)},
                       {"split", statelift::toJson(facts.split)},
                       {"problem", facts.problem.empty()
                                       ? json::Value(nullptr)
                                       : escapeNonUtf8(facts.problem)}};
    addSizes(entry, facts);
    signatures[escapeNonUtf8(name)] = std::move(entry);
  }
  json::Object described;
  for (const Variable *variable : variables.list()) {
    json::Object entry =
        statelift::toJson(variable->spec.dtype, variable->spec.shape);
    entry["name"] = escapeNonUtf8(variable->spec.name);
    described[escapeNonUtf8(variable->key)] = std::move(entry);
  }
  return llvm::formatv("{0:2}\n", json::Value(json::Object{
                                      {"signatures", std::move(signatures)},
                                      {"variables", std::move(described)}}));
}

std::string textOf(const AllFacts &all, const Variables &variables) {
  std::string result;
  llvm::raw_string_ostream os(result);
  for (const auto &[name, facts] : all) {
    os << "signature " << name << "\n";
    for (const TensorSpec &input : facts.spec.inputs)
      os << "  input   " << input.name << ": " << toString(input) << "\n";
    for (auto [index, output] : llvm::enumerate(facts.spec.outputs)) {
      const auto *formulas = formulasOf(facts.sizes, index);
      os << "  output  " << output.name << ": "
         << (formulas
                 ? text(output.dtype, "[", llvm::join(*formulas, ", "), "]")
                 : toString(output))
         << "\n";
    }
    for (const std::string &condition : facts.sizes.conditions)
      os << "  assumes " << condition << "\n";
    for (const auto &[size, node] : facts.sizes.pins)
      os << "  fixes   " << size << ", which " << node
         << " needs as a number\n";
    if (!facts.reads.empty())
      os << "  reads   " << llvm::join(facts.reads, ", ") << "\n";
    if (!facts.writes.empty())
      os << "  writes  " << llvm::join(facts.writes, ", ") << "\n";
    os << toText(facts.split, 2);
    if (!facts.problem.empty())
      os << "  cannot be run: "
         << llvm::join(llvm::split(facts.problem, '\n'), "\n    ") << "\n";
  }
  os << (variables.list().empty() ? "no variables\n" : "variables\n");
  for (const Variable *variable : variables.list()) {
    os << "  " << variable->key << ": " << toString(variable->spec);
    if (!variable->spec.name.empty() && variable->spec.name != variable->key)
      os << " (" << variable->spec.name << ")";
    os << "\n";
  }
  return result;
}

} // namespace

json::Object toJson(DType dtype, const std::optional<Shape> &shape) {
  json::Array sizes;
  for (int64_t size : shape.value_or(Shape()))
    sizes.push_back(size == kOpenSize ? json::Value(nullptr) : size);
  return json::Object{
      {"dtype", std::string(nameOf(dtype))},
      {"shape", shape ? json::Value(std::move(sizes)) : nullptr}};
}

std::string describeModule(Module &module, bool asJson) {
  AllFacts all;
  for (const std::string &name : module.source->signatureNames())
    all[name] = factsOf(module, name);
  return asJson ? jsonOf(all, module.schema.variables)
                : textOf(all, module.schema.variables);
}

std::string drawModule(Module &module) {
  std::map<std::string, Split> splits;
  for (const std::string &name : module.source->signatureNames()) {
    SignatureFacts facts = factsOf(module, name);
    splits[facts.problem.empty() ? name : name + "\n" + facts.problem] =
        std::move(facts.split);
  }
  return toDot(splits);
}

} // namespace statelift
