#include "Inspect/Describe.h"

#include "Analysis/Effects.h"
#include "Dialect/TF/ControlFlow.h"
#include "Inspect/DescribeGraph.h"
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

struct TraceFacts {
  std::string name;
  NamedTensors values;
  SignatureFacts facts;
  /// Whether it was imported. If not, only its inputs and outputs are known.
  bool isAnalyzed;
};

struct AllFacts {
  std::map<std::string, SignatureFacts> signatures;
  std::map<std::string, std::vector<TraceFacts>> functions;
  /// These are set for a TensorFlow 1 model that has no signatures.
  std::optional<GraphDescription> graph;
};

/// A Keras model has several functions for each layer. So a function is
/// analyzed only if it is likely to be called: if it is at the top of a model
/// that has no signatures.
void addFunctions(Module &module, AllFacts &all) {
  for (const std::string &path : module.source->functionNames()) {
    std::optional<SavedFunction> function = module.source->findFunction(path);
    // Such a function is, as a rule, what the signature was made from.
    if (!function ||
        (all.signatures.contains(path) && function->traces.size() == 1))
      continue;
    bool isAnalyzed = all.signatures.empty() && !StringRef(path).contains('.');
    for (const SavedTrace &trace : function->traces) {
      SignatureFacts facts{.spec = {trace.inputs.tensors, trace.outputs},
                           .problem =
                               trace.problem ? trace.problem->what() : ""};
      all.functions[path].push_back(
          {trace.name, trace.inputs.values,
           isAnalyzed ? factsOf(module, trace.name) : std::move(facts),
           isAnalyzed});
    }
  }
}

AllFacts factsOf(Module &module) {
  AllFacts all;
  for (const std::string &name : module.source->signatureNames())
    all.signatures[name] = factsOf(module, name);
  addFunctions(module, all);
  const SavedModel *saved = module.source->savedModel();
  if (all.signatures.empty() && saved && saved->objects.empty())
    all.graph.emplace(saved->folder, saved->meta);
  return all;
}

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

json::Object jsonOf(const SignatureFacts &facts) {
  json::Object entry{{"inputs", toJson(facts.spec.inputs)},
                     {"outputs", toJson(facts.spec.outputs)},
                     {"reads", statelift::toJson(facts.reads)},
                     {"writes", statelift::toJson(facts.writes)},
                     {"split", statelift::toJson(facts.split)},
                     {"problem", facts.problem.empty()
                                     ? json::Value(nullptr)
                                     : escapeNonUtf8(facts.problem)}};
  addSizes(entry, facts);
  return entry;
}

json::Object jsonOf(const TraceFacts &trace) {
  json::Object entry = jsonOf(trace.facts);
  if (!trace.isAnalyzed)
    for (StringRef unknown : {"reads", "writes", "split"})
      entry.erase(unknown);
  json::Object values;
  for (const auto &[name, value] : trace.values)
    values[escapeNonUtf8(name)] = escapeNonUtf8(describeValue(value));
  entry["name"] = escapeNonUtf8(trace.name);
  entry["values"] = std::move(values);
  return entry;
}

std::string jsonOf(const AllFacts &all, const Variables &variables) {
  json::Object top = all.graph ? all.graph->toJson() : json::Object();
  json::Object signatures;
  for (const auto &[name, facts] : all.signatures)
    signatures[escapeNonUtf8(name)] = jsonOf(facts);
  json::Object functions;
  for (const auto &[path, traces] : all.functions) {
    json::Array entries;
    for (const TraceFacts &trace : traces)
      entries.push_back(jsonOf(trace));
    functions[escapeNonUtf8(path)] = std::move(entries);
  }
  if (!functions.empty())
    top["functions"] = std::move(functions);
  json::Object described;
  for (const Variable *variable : variables.list()) {
    json::Object entry =
        statelift::toJson(variable->spec.dtype, variable->spec.shape);
    entry["name"] = escapeNonUtf8(variable->spec.name);
    described[escapeNonUtf8(variable->key)] = std::move(entry);
  }
  top["signatures"] = std::move(signatures);
  top["variables"] = std::move(described);
  return llvm::formatv("{0:2}\n", json::Value(std::move(top)));
}

void print(llvm::raw_ostream &os, const SignatureFacts &facts,
           const NamedTensors &values = {}) {
  for (const TensorSpec &input : facts.spec.inputs)
    os << "  input   " << input.name << ": " << toString(input) << "\n";
  for (const auto &[name, value] : values)
    os << "  value   " << name << " = " << describeValue(value) << "\n";
  for (auto [index, output] : llvm::enumerate(facts.spec.outputs)) {
    const auto *formulas = formulasOf(facts.sizes, index);
    os << "  output  " << output.name << ": "
       << (formulas ? text(output.dtype, "[", llvm::join(*formulas, ", "), "]")
                    : toString(output))
       << "\n";
  }
  for (const std::string &condition : facts.sizes.conditions)
    os << "  assumes " << condition << "\n";
  for (const auto &[size, node] : facts.sizes.pins)
    os << "  fixes   " << size << ", which " << node << " needs as a number\n";
  if (!facts.reads.empty())
    os << "  reads   " << llvm::join(facts.reads, ", ") << "\n";
  if (!facts.writes.empty())
    os << "  writes  " << llvm::join(facts.writes, ", ") << "\n";
  os << toText(facts.split, 2);
  if (!facts.problem.empty())
    os << "  cannot be run: "
       << llvm::join(llvm::split(facts.problem, '\n'), "\n    ") << "\n";
}

std::string textOf(const AllFacts &all, const Variables &variables) {
  std::string result = all.graph ? all.graph->toText() : "";
  llvm::raw_string_ostream os(result);
  for (const auto &[name, facts] : all.signatures)
    print(os << "signature " << name << "\n", facts);
  for (const auto &[path, traces] : all.functions)
    for (const TraceFacts &trace : traces)
      print(os << "function " << path
               << (traces.size() > 1 ? ", as " + trace.name : "") << "\n",
            trace.facts, trace.values);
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
  AllFacts all = factsOf(module);
  return asJson ? jsonOf(all, module.schema.variables)
                : textOf(all, module.schema.variables);
}

std::string drawModule(Module &module) {
  std::map<std::string, Split> splits;
  auto add = [&](const std::string &name, SignatureFacts &facts) {
    splits[facts.problem.empty() ? name : name + "\n" + facts.problem] =
        std::move(facts.split);
  };
  AllFacts all = factsOf(module);
  for (auto &[name, facts] : all.signatures)
    add(name, facts);
  for (std::vector<TraceFacts> &traces : llvm::make_second_range(all.functions))
    for (TraceFacts &trace : traces)
      if (trace.isAnalyzed)
        add(trace.name, trace.facts);
  return toDot(splits);
}

} // namespace statelift
