#include "Engine/Codegen/NativeCode.h"

#include "Support/Diagnostics.h"
#include "Support/Fail.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"

namespace orc = llvm::orc;

namespace statelift::engine {
namespace {

void check(llvm::Error error) {
  if (error)
    fail("native code cannot be generated: ", llvm::toString(std::move(error)));
}

template <typename T>
T checked(llvm::Expected<T> value) {
  check(value.takeError());
  return std::move(*value);
}

const orc::JITTargetMachineBuilder &hostMachine() {
  static const orc::JITTargetMachineBuilder host = [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    return checked(orc::JITTargetMachineBuilder::detectHost());
  }();
  return host;
}

std::unique_ptr<llvm::Module> translate(ModuleOp loops,
                                        llvm::LLVMContext &context) {
  registerBuiltinDialectTranslation(*loops.getContext());
  registerLLVMDialectTranslation(*loops.getContext());
  PassManager passes(loops.getContext());
  passes.enableVerifier(false);
  passes.addPass(createSCFToControlFlowPass());
  passes.addPass(createConvertMathToLLVMPass());
  passes.addPass(createArithToLLVMConversionPass());
  passes.addPass(createConvertControlFlowToLLVMPass());
  DiagnosticCapture capture(loops.getContext());
  capture.check(verify(loops));
  capture.check(passes.run(loops));
  std::unique_ptr<llvm::Module> module =
      translateModuleToLLVMIR(loops, context);
  capture.check(success(module != nullptr));
  return module;
}

/// The loops come vectorized and hoisted, so little is left for LLVM but to put
/// small buffers in registers.
void optimize(llvm::Module &module, llvm::TargetMachine &machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager components;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerFunctionAnalyses(functions);
  builder.crossRegisterProxies(loops, functions, components, modules);

  llvm::FunctionPassManager passes;
  passes.addPass(llvm::SROAPass(llvm::SROAOptions::ModifyCFG));
  passes.addPass(llvm::EarlyCSEPass());
  passes.addPass(llvm::InstCombinePass());
  passes.addPass(llvm::SimplifyCFGPass());
  llvm::createModuleToFunctionPassAdaptor(std::move(passes))
      .run(module, modules);
}

} // namespace

int64_t hostVectorBytes() {
  // Elsewhere, two 128-bit registers at a time keep the pipelines full.
  static const bool isWide = llvm::sys::getHostCPUFeatures().lookup("avx512vl");
  return isWide ? 64 : 32;
}

NativeCode::NativeCode(ModuleOp loops,
                       ArrayRef<std::pair<StringRef, void *>> callbacks) {
  auto context = std::make_unique<llvm::LLVMContext>();
  std::unique_ptr<llvm::Module> module = translate(loops, *context);
  orc::JITTargetMachineBuilder host = hostMachine();
  std::unique_ptr<llvm::TargetMachine> machine =
      checked(host.createTargetMachine());
  module->setDataLayout(machine->createDataLayout());
  module->setTargetTriple(machine->getTargetTriple());
  optimize(*module, *machine);

  jit = checked(orc::LLJITBuilder()
                    .setJITTargetMachineBuilder(host)
                    .setPlatformSetUp(orc::setUpInactivePlatform)
                    .create());
  orc::SymbolMap symbols;
  for (auto [name, address] : callbacks)
    symbols[jit->mangleAndIntern(name)] =
        orc::ExecutorSymbolDef::fromPtr(address);
  check(
      jit->getMainJITDylib().define(orc::absoluteSymbols(std::move(symbols))));
  check(jit->addIRModule({std::move(module), std::move(context)}));
}

NativeCode::~NativeCode() = default;

void *NativeCode::addressOf(StringRef function) const {
  return checked(jit->lookup(function)).toPtr<void *>();
}

} // namespace statelift::engine
