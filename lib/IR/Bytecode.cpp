#include "IR/Bytecode.h"

#include "IR/Diagnostics.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/Parser/Parser.h"

namespace statelift {

std::string toBytecode(Operation *op) {
  std::string bytecode;
  llvm::raw_string_ostream os(bytecode);
  DiagnosticCapture capture(op->getContext());
  capture.check(writeBytecodeToFile(op, os));
  return bytecode;
}

OwningOpRef<ModuleOp> fromBytecode(StringRef bytecode, MLIRContext &context) {
  DiagnosticCapture capture(&context);
  auto module = parseSourceString<ModuleOp>(
      bytecode, ParserConfig(&context, /*verifyAfterParse=*/false));
  capture.check(success(module.get() != nullptr));
  return module;
}

} // namespace statelift
