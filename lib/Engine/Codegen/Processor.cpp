#include "Engine/Codegen/Processor.h"

#include "Base/Fail.h"
#include "Engine/Codegen/NativeCode.h"
#include "Text/Choices.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

namespace statelift::engine {
namespace {

constexpr const char *kX86 = "x86_64", *kArm = "aarch64";

llvm::Triple tripleOf(StringRef architecture) {
  return {architecture, "unknown", "linux", "gnu"};
}

const llvm::Target &targetOf(StringRef architecture) {
  [[maybe_unused]] static const bool isRegistered = [] {
    // The registry has no lock, so the engine's own target must be in by now.
    describeHost();
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    return true;
  }();
  std::string unused;
  return *llvm::TargetRegistry::lookupTarget(tripleOf(architecture), unused);
}

auto subtargetOf(StringRef architecture, StringRef cpu) {
  return std::unique_ptr<llvm::MCSubtargetInfo>(
      targetOf(architecture)
          .createMCSubtargetInfo(tripleOf(architecture), cpu, ""));
}

void requireKnown(StringRef architecture, StringRef cpu) {
  auto any = subtargetOf(architecture, "");
  std::vector<std::string> known{"native"};
  for (const auto &processor : any->getAllProcessorDescriptions())
    known.emplace_back(processor.Key);
  if (llvm::is_contained(known, cpu))
    return;
  std::optional<std::string> nearest = nearestChoice(cpu, known);
  fail("there is no ", architecture, " processor '", cpu, "'; ",
       nearest ? text("did you mean '", *nearest, "'?")
       : architecture == kX86
           ? "name one as clang does, such as x86-64-v3, haswell or znver4"
           : "name one as clang does, such as cortex-a72 or neoverse-n1");
}

Processor named(StringRef architecture, StringRef cpu) {
  bool isNative = cpu == "native";
  Processor processor{architecture.str(), 0,
                      (isNative ? llvm::sys::getHostCPUName() : cpu).str()};
  if (architecture != kX86)
    return processor;
  // A virtual machine may hide what its model of processor has.
  StringMap<bool> ofHost = llvm::sys::getHostCPUFeatures();
  auto subtarget = subtargetOf(architecture, processor.tuning);
  for (auto [index, feature] : llvm::enumerate(exec::kX86Features))
    if (isNative ? ofHost.lookup(feature.name)
                 : subtarget->checkFeatures(text("+", feature.name)))
      processor.features |= 1U << index;
  return processor;
}

std::vector<std::string> namesOf(exec::CpuFeatures features) {
  std::vector<std::string> names;
  for (auto [index, feature] : llvm::enumerate(exec::kX86Features))
    if (features >> index & 1)
      names.push_back(text("+", feature.name));
  return names;
}

} // namespace

std::vector<Processor> Processor::choose(StringRef architecture,
                                         StringRef cpu) {
  std::string host =
      llvm::Triple(llvm::sys::getProcessTriple()).isX86() ? kX86 : kArm;
  if (architecture == "x86-64")
    architecture = kX86;
  llvm::Triple given(architecture.empty() ? StringRef(host) : architecture);
  std::string chosen = llvm::Triple::getArchTypeName(given.getArch()).str();
  require(
      (chosen == kX86 || chosen == kArm) &&
          (!architecture.contains('-') || architecture.ends_with("linux-gnu")),
      ErrorKind::Unsupported, "there is no target '", architecture,
      "'; a library is for Linux with glibc, on '", kX86, "' or '", kArm, "'");
  if (cpu.empty() && chosen == kX86)
    return {named(kX86, "x86-64-v4"), named(kX86, "x86-64-v3"),
            named(kX86, "x86-64-v2")};
  if (cpu.empty())
    return {{chosen}};
  require(cpu != "native" || chosen == host, "this machine is not ", chosen,
          ", so the processor cannot be 'native'; name one, or leave it out");
  requireKnown(chosen, cpu);
  return {named(chosen, cpu)};
}

std::unique_ptr<llvm::TargetMachine> Processor::makeMachine() const {
  return std::unique_ptr<llvm::TargetMachine>(
      targetOf(architecture)
          .createTargetMachine(tripleOf(architecture),
                               architecture == kX86 ? "x86-64" : "generic",
                               llvm::join(namesOf(features), ","), {},
                               llvm::Reloc::PIC_, llvm::CodeModel::Small));
}

int64_t Processor::vectorBytes() const {
  return vectorBytesFor(llvm::is_contained(namesOf(features), "+avx512vl"));
}

std::string Processor::compile(StringRef assembly) const {
  llvm::LLVMContext context;
  llvm::SMDiagnostic problem;
  auto module = llvm::parseAssemblyString(assembly, problem, context);
  require(module != nullptr, ErrorKind::Unsupported,
          "native code cannot be generated: ", problem.getMessage());
  return compileFor(*makeMachine(), *module);
}

} // namespace statelift::engine
