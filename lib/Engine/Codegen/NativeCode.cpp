#include "Engine/Codegen/NativeCode.h"

#include "Base/Fail.h"
#include "Base/Memory.h"
#include "Base/ProcessForks.h"
#include "Engine/Codegen/RuntimeFunctions.h"
#include "IR/Diagnostics.h"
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
#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Transforms/InstCombine/InstCombine.h"
#include "llvm/Transforms/Scalar/EarlyCSE.h"
#include "llvm/Transforms/Scalar/SROA.h"
#include "llvm/Transforms/Scalar/SimplifyCFG.h"

namespace orc = llvm::orc;

namespace statelift::engine {
namespace {

void check(llvm::Error error) {
  if (error)
    fail(ErrorKind::Unsupported,
         "native code cannot be generated: ", llvm::toString(std::move(error)));
}

template <typename T>
T checked(llvm::Expected<T> value) {
  check(value.takeError());
  return std::move(*value);
}

bool hasAvx512(const orc::JITTargetMachineBuilder &machine) {
  return llvm::is_contained(machine.getFeatures().getFeatures(), "+avx512vl");
}

const orc::JITTargetMachineBuilder &hostMachine() {
  static const orc::JITTargetMachineBuilder host = [] {
    llvm::InitializeNativeTarget();
    llvm::InitializeNativeTargetAsmPrinter();
    auto machine = checked(orc::JITTargetMachineBuilder::detectHost());
    if (llvm::sys::Process::GetEnv("STATELIFT_BASELINE_CPU"))
      machine.setCPU("generic").setFeatures("");
    else if (llvm::sys::Process::GetEnv("STATELIFT_NO_AVX512") &&
             hasAvx512(machine))
      machine.setCPU("x86-64-v3").setFeatures("");
    machine.setRelocationModel(llvm::Reloc::PIC_);
    machine.setCodeModel(llvm::CodeModel::Small);
    return machine;
  }();
  return host;
}

/// Links objects into the process. It is never destroyed, since code may be
/// released after the static destructors have run.
struct Linker {
  static Linker &get() {
    static auto *linker = new Linker;
    return *linker;
  }

  Linker() {
    orc::SymbolMap symbols;
    for (auto [name, address] : runtimeFunctions())
      symbols[jit->mangleAndIntern(name)] = orc::ExecutorSymbolDef::fromPtr(
          address, llvm::JITSymbolFlags::Exported);
    check(jit->getProcessSymbolsJITDylib()->define(
        orc::absoluteSymbols(std::move(symbols))));
  }

  std::mutex mutex;
  int64_t numLoaded = 0;
  std::unique_ptr<orc::LLJIT> jit =
      checked(orc::LLJITBuilder()
                  .setJITTargetMachineBuilder(hostMachine())
                  .setPlatformSetUp(orc::setUpInactivePlatform)
                  .create());
};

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
  static const bool isWide = hasAvx512(hostMachine());
  return vectorBytesFor(isWide);
}

std::string describeHost() {
  const orc::JITTargetMachineBuilder &host = hostMachine();
  std::vector<std::string> features = host.getFeatures().getFeatures();
  llvm::sort(features);
  return text(host.getTargetTriple().str(), ' ', host.getCPU(), ' ',
              llvm::join(features, ","));
}

std::string compileForHost(ModuleOp loops) {
  return compileFor(
      *checked(
          orc::JITTargetMachineBuilder(hostMachine()).createTargetMachine()),
      loops);
}

std::string compileFor(llvm::TargetMachine &machine, ModuleOp loops) {
  llvm::LLVMContext context;
  context.setDiscardValueNames(true);
  return compileFor(machine, *translate(loops, context));
}

std::string compileFor(llvm::TargetMachine &machine, llvm::Module &module) {
  module.setDataLayout(machine.createDataLayout());
  module.setTargetTriple(machine.getTargetTriple());
  optimize(module, machine);
  return checked(orc::SimpleCompiler(machine)(module))->getBuffer().str();
}

NativeCode::NativeCode(StringRef object) {
  Linker &linker = Linker::get();
  std::scoped_lock lock(linker.mutex);
  auto created = linker.jit->createJITDylib(std::to_string(linker.numLoaded++));
  check(created.takeError());
  library = &*created;
  check(linker.jit->addObjectFile(
      *library, llvm::MemoryBuffer::getMemBufferCopy(object)));
}

// NOLINTNEXTLINE(bugprone-exception-escape): the linker exists by now.
NativeCode::~NativeCode() {
  ForkBarrier barrier;
  Linker &linker = Linker::get();
  std::scoped_lock lock(linker.mutex);
  llvm::consumeError(
      linker.jit->getExecutionSession().removeJITDylib(*library));
}

void *NativeCode::addressOf(StringRef function) const {
  Linker &linker = Linker::get();
  std::scoped_lock lock(linker.mutex);
  // The first lookup maps the object's memory. The linker reports why that has
  // failed only in words, but the system has left its reason in errno.
  errno = 0;
  llvm::Expected<orc::ExecutorAddr> address =
      linker.jit->lookup(*library, function);
  if (!address && errno == ENOMEM) {
    llvm::consumeError(address.takeError());
    failForMemory();
  }
  return checked(std::move(address)).toPtr<void *>();
}

} // namespace statelift::engine
