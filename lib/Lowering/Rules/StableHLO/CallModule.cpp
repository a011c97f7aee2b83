// XlaCallModule is what jax2tf writes, and with it Keras 3 under JAX. The
// module's `main` takes the index of the platform if it has several, then any
// sizes that `dim_args_spec` names, then its tokens, and then the op's inputs.

#include "Lowering/Rules/StableHLO/CallModule.h"

#include "Lowering/Rules/StableHLO/Interpreter.h"

namespace statelift::lowering {
namespace {

using stablehlo::Interpreter;

/// Later versions of the op may call the module in other ways.
constexpr int64_t kLastVersion = 10;

/// Returns the sizes that are passed ahead of the inputs. A module that is not
/// for a CPU is taken as if on its first platform, since its ops mean the same.
Sizes leadingSizes(Node &n) {
  Sizes sizes;
  std::vector<std::string> platforms = n.stringsAttr("platforms");
  if (platforms.size() > 1)
    sizes.push_back((llvm::find(platforms, "CPU") - platforms.begin()) %
                    std::ssize(platforms));
  for (const std::string &spec : n.stringsAttr("dim_args_spec")) {
    auto [inputText, axisText] = StringRef(spec).split('.');
    uint32_t input = 0;
    uint32_t axis = 0;
    require(!inputText.getAsInteger(10, input) &&
                !axisText.getAsInteger(10, axis),
            ErrorKind::DamagedFile, "'", spec, "' does not name a size");
    sizes.push_back(n[input].extent(axis));
  }
  return sizes;
}

Exprs argumentsOf(Node &n, Interpreter &interpreter) {
  Sizes sizes = leadingSizes(n);
  Exprs arguments;
  for (const vhlo::Type *type :
       interpreter.module.function("main").arguments.types)
    if (arguments.size() < sizes.size())
      arguments.push_back(
          n.emit.number(sizes[arguments.size()], type->tensorDType()));
    else if (type->isToken())
      arguments.push_back(interpreter.token());
  llvm::append_range(arguments, n.inputs());
  return arguments;
}

std::string describeOp(const vhlo::Op &op) {
  return text("its StableHLO op '", op.name, "'",
              op.scope.empty() ? "" : text(" in '", op.scope, "'"), ": ");
}

Exprs callModule(Node &n) {
  // A custom call of one of the functions is refused by its own name.
  n.ignore({"disabled_checks", "function_list", "has_token_input_output",
            "use_shardy_partitioner"});
  require(n.intAttr("version") <= kLastVersion, ErrorKind::Unsupported,
          "its version is ", n.intAttr("version"), ", and statelift knows ",
          kLastVersion, "; export the model with an older JAX");
  vhlo::Module module(n.stringAttr("module"));
  Interpreter interpreter(module, n.emit);
  Exprs results;
  try {
    results = interpreter.call("main", argumentsOf(n, interpreter));
  } catch (Error &error) {
    // The error keeps its type, which may ask for a split or for values.
    if (interpreter.current)
      error =
          Error(describeOp(*interpreter.current) + error.what(), error.kind());
    throw;
  }
  // Each token that it takes, it also gives, ahead of its other results.
  size_t numTokens = llvm::count_if(module.function("main").arguments.types,
                                    std::mem_fn(&vhlo::Type::isToken));
  return ArrayRef(results)
      .drop_front(std::min(numTokens, results.size()))
      .vec();
}

} // namespace

void addCallModuleRule(RuleTable &ops) { ops.add("XlaCallModule", callModule); }

} // namespace statelift::lowering
