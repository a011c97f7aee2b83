// A split as text, as JSON and as a drawing.

#include "Inspect/Split.h"
#include "Text/Utf8.h"
#include "llvm/ADT/StringExtras.h"

namespace json = llvm::json;

namespace statelift {
namespace {

/// What is said of a step, apart from the steps that it holds.
std::vector<std::string> linesOf(const SplitStep &step) {
  std::vector<std::string> lines;
  if (step.isCluster()) {
    lines.push_back(text("cluster of ", step.numOps,
                         step.numOps == 1 ? " op" : " ops",
                         step.node.empty() ? "" : ", from ", step.node));
    if (!step.reason.empty())
      lines.push_back("starts here because " + step.reason);
    if (!step.updates.empty())
      lines.push_back("updates " + llvm::join(step.updates, ", "));
    return lines;
  }
  lines.push_back(text("host ", step.op, ", ", step.node));
  lines.push_back("because " + step.reason);
  for (const std::set<std::string> &chain : step.chains)
    lines.push_back("chain of " + llvm::join(chain, ", "));
  if (!step.obstacle.empty())
    lines.push_back("no chains, and no overlap, because of " + step.obstacle);
  else if (step.op == "While" && step.chains.empty())
    lines.emplace_back("needs no chains");
  return lines;
}

std::string dotLabel(ArrayRef<std::string> lines) {
  // Graphviz reads at most 16 KiB of a string between two backslashes.
  constexpr size_t kMaxRun = 4096;
  std::string label = "label=\"";
  size_t run = 0;
  for (char c : escapeNonUtf8(llvm::join(lines, "\n"))) {
    if (++run > kMaxRun && startsCharacter(c)) {
      label += "\\\n";
      run = 0;
    }
    // Graphviz interprets both backslashes and HTML entities in a label.
    label += c == '\n'               ? "\\n"
             : c == '&'              ? "&amp;"
             : c == '"' || c == '\\' ? std::string{'\\', c}
             : isControl(c)          ? "\\\\x" + llvm::toHex(StringRef(&c, 1))
                                     : std::string(1, c);
  }
  return label + '"';
}

void draw(llvm::raw_ostream &os, const Split &split, StringRef prefix) {
  for (const SplitStep &step : split) {
    std::string id = text(prefix, step.id);
    os << id << " [" << dotLabel(linesOf(step))
       << " fillcolor=" << (step.isCluster() ? "lightblue" : "moccasin")
       << "];\n";
    for (int source : step.after)
      os << prefix << source << " -> " << id << ";\n";
    for (auto [index, block] : llvm::enumerate(step.blocks)) {
      if (block.steps.empty())
        continue;
      std::string box = text("cluster_", id, "_", index);
      os << "subgraph " << box << " {\n" << dotLabel(block.role) << ";\n";
      draw(os, block.steps, prefix);
      os << "}\n"
         << id << " -> " << prefix << block.steps.front().id
         << " [style=dashed lhead=" << box << "];\n";
    }
  }
}

} // namespace

std::string toText(const Split &split, unsigned indent) {
  std::string result;
  llvm::raw_string_ostream os(result);
  for (const SplitStep &step : split) {
    for (auto [index, line] : llvm::enumerate(linesOf(step)))
      os.indent(indent + (index ? 4 : 0)) << line << "\n";
    for (const SplitStep::Block &block : step.blocks)
      os.indent(indent + 2) << block.role << ":\n"
                            << toText(block.steps, indent + 4);
  }
  return result;
}

std::string listHostOps(const Split &split, unsigned indent) {
  std::string result;
  for (const SplitStep &step : split) {
    std::string inner;
    for (const SplitStep::Block &block : step.blocks)
      inner += listHostOps(block.steps, indent);
    result += step.isCluster() || !inner.empty()
                  ? inner
                  : text(std::string(indent, ' '), step.op, ", ", step.node,
                         ": ", step.reason, "\n");
  }
  return result;
}

json::Array toJson(const std::set<std::string> &names) {
  return json::Array(llvm::map_range(names, escapeNonUtf8));
}

json::Array toJson(const Split &split) {
  json::Array steps;
  for (const SplitStep &step : split) {
    json::Object entry{{"id", step.id},
                       {"after", json::Array(step.after)},
                       {"op", escapeNonUtf8(step.op)},
                       {"node", escapeNonUtf8(step.node)},
                       {"reason", escapeNonUtf8(step.reason)}};
    if (step.isCluster()) {
      entry["ops"] = step.numOps;
      entry["updates"] = toJson(step.updates);
    }
    for (const SplitStep::Block &block : step.blocks)
      entry[block.role] = toJson(block.steps);
    if (step.op == "While") {
      json::Array chains;
      for (const std::set<std::string> &chain : step.chains)
        chains.push_back(toJson(chain));
      entry["chains"] = std::move(chains);
      entry["obstacle"] = step.obstacle.empty() ? json::Value(nullptr)
                                                : escapeNonUtf8(step.obstacle);
    }
    steps.push_back(std::move(entry));
  }
  return steps;
}

std::string toDot(const std::map<std::string, Split> &splits) {
  std::string result;
  llvm::raw_string_ostream os(result);
  os << "digraph {\ncompound=true;\nnode [shape=box style=filled];\n";
  for (auto [index, entry] : llvm::enumerate(splits)) {
    os << "subgraph cluster_" << index << " {\n"
       << dotLabel("signature " + entry.first) << ";\n";
    draw(os, entry.second, text("s", index, "_"));
    os << "}\n";
  }
  return result + "}\n";
}

} // namespace statelift
