#include "SavedModel/Import/Functions.h"

#include "Dialect/TF/ControlFlow.h"
#include "IR/Diagnostics.h"
#include "SavedModel/Import/AppliedFunctions.h"
#include "SavedModel/Import/GraphImporter.h"
#include "Text/Llvm.h"

namespace statelift {
namespace {

func::FuncOp importFunction(OpBuilder &builder, const FunctionLibrary &library,
                            StringRef name) {
  const proto::Function &source = library.get(name);
  Location loc = builder.getUnknownLoc();
  auto function = func::FuncOp::create(
      builder, loc, name, library.typeOf(builder.getContext(), name));
  function.setPrivate();
  auto body = OpBuilder::atBlockEnd(function.addEntryBlock());
  GraphImporter importer(body, name);
  for (auto [argument, value] :
       llvm::zip(source.signature().input_arg(), function.getArguments()))
    importer.feed(Edge(argument.name()), value);

  StringMap<StringRef> returned;
  for (const proto::NamePair &pair : source.ret())
    returned[pair.key()] = pair.value();
  std::vector<std::string> targets;
  for (const proto::Function::Arg &output : source.signature().output_arg())
    targets.emplace_back(returned.lookup(output.name()));
  for (const proto::NamePair &pair : source.control_ret())
    targets.push_back("^" + pair.value());

  func::ReturnOp::create(body, loc,
                         importer.import(Graph(source.node_def()), targets));
  return function;
}

} // namespace

void importCallees(func::FuncOp root, const FunctionLibrary &library) {
  OpBuilder builder(root.getContext());
  builder.setInsertionPointAfter(root);
  llvm::StringSet<> seen{root.getName()};
  SmallVector<func::FuncOp> pending{root};
  while (!pending.empty()) {
    makeAppliedFunctionsRegions(pending.back(), library);
    SmallVector<Operation *> callers;
    pending.pop_back_val().walk([&](Operation *op) {
      if (tf::isFunctional(op))
        callers.push_back(op);
    });
    for (Operation *op : callers) {
      DiagnosticCapture capture(op->getContext());
      capture.check(op->getName().verifyInvariants(op), ErrorKind::DamagedFile);
      for (FlatSymbolRefAttr callee : tf::calleesOf(op))
        if (seen.insert(callee.getValue()).second)
          pending.push_back(
              importFunction(builder, library, callee.getValue()));
    }
  }
}

} // namespace statelift
