#include "Export/Native/Stubs.h"

#include "Base/Text.h"
#include "Text/Llvm.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace statelift::native {
namespace {

/// @model.contents is a standalone::Contents. The names with a dot are none
/// that a library could export.
constexpr const char *kCommon = R"(
@model.contents = private constant [3 x ptr] [ptr @{0}, ptr @model.data, ptr @model.routines]
@{0} = external hidden constant i8
@model.zeros = internal global [{1} x i8] zeroinitializer, align 64

declare hidden ptr @stateliftCreate(ptr)
declare hidden i32 @stateliftCall(ptr, i64, ptr, ptr)
declare hidden i32 @stateliftOutputSizes(ptr, i64, ptr, ptr)

define ptr @{2}_create() {{
  %handle = tail call ptr @stateliftCreate(ptr @model.contents)
  ret ptr %handle
}
)";

/// A function that the runtime has just as the header declares it.
struct Forwarded {
  const char *suffix, *target, *result, *parameters;
};

constexpr Forwarded kForwarded[] = {
    {"destroy", "stateliftDestroy", "void", "ptr %0"},
    {"error", "stateliftError", "ptr", "ptr %0"},
    {"set", "stateliftSet", "i32", "ptr %0, ptr %1, ptr %2, i64 %3"},
    {"get", "stateliftGet", "i32", "ptr %0, ptr %1, ptr %2, i64 %3"},
    {"set_threads", "stateliftSetThreads", "i32", "ptr %0, i32 %1"}};

std::string forwarder(const std::string &symbol, const Forwarded &function) {
  bool isVoid = llvm::StringRef(function.result) == "void";
  return llvm::formatv("declare hidden {2} @{1}({3})\n"
                       "define {2} @{0}({3}) {{\n"
                       "  {4}tail call {2} @{1}({3})\n"
                       "  ret {2} {5}\n}\n",
                       symbol, function.target, function.result,
                       function.parameters,
                       isVoid ? "" : "%result = ", isVoid ? "" : "%result");
}

std::string table(const char *name, const std::vector<std::string> &symbols) {
  std::string declarations;
  std::vector<std::string> entries;
  for (const std::string &symbol : symbols) {
    entries.push_back("ptr @" + (symbol.empty() ? "model.zeros" : symbol));
    if (!symbol.empty())
      declarations += text("@", symbol, " = external hidden constant i8\n");
  }
  return text(declarations, "@", name, " = private constant [", entries.size(),
              " x ptr] [", llvm::join(entries, ", "), "]\n");
}

/// Parameters of one type, which a stub gathers in an array of this name.
struct Group {
  const char *name, *type;
  size_t count;
};

std::string gatherer(const std::string &symbol, const char *target,
                     size_t signature, std::initializer_list<Group> groups) {
  std::string parameters, body;
  for (auto [name, type, count] : groups) {
    body += text("  %", name, " = alloca [", count, " x ", type, "]\n");
    for (size_t index = 0; index < count; ++index) {
      parameters += text(", ", type, " %", name, index);
      body +=
          llvm::formatv("  %{0}.{2} = getelementptr {1}, ptr %{0}, i64 {2}\n"
                        "  store {1} %{0}{2}, ptr %{0}.{2}\n",
                        name, type, index);
    }
  }
  return text("define i32 @", symbol, "(ptr %handle", parameters, ") {\n", body,
              "  %status = call i32 @", target, "(ptr %handle, i64 ", signature,
              ", ptr %arrays, ptr %sizes)\n  ret i32 %status\n}\n");
}

} // namespace

Stubs stubsOf(const Interface &interface, const Symbols &symbols) {
  Stubs stubs{
      llvm::formatv(kCommon, symbols.image, symbols.zeroBytes, interface.name),
      {interface.name + "_create"}};
  auto exported = [&](const std::string &symbol) {
    return stubs.exported.emplace_back(symbol);
  };
  stubs.assembly += table("model.data", symbols.data);
  stubs.assembly += table("model.routines", symbols.routines);
  for (const Forwarded &function : kForwarded)
    stubs.assembly += forwarder(
        exported(text(interface.name, "_", function.suffix)), function);
  for (auto [index, function] : llvm::enumerate(interface.functions)) {
    Group sizes{"sizes", "i64", Function::countOpen(function.inputs)};
    size_t numArrays = function.inputs.size() + function.outputs.size();
    stubs.assembly += gatherer(exported(function.symbol), "stateliftCall",
                               index, {{"arrays", "ptr", numArrays}, sizes});
    if (!function.sizesSymbol.empty())
      stubs.assembly += gatherer(
          exported(function.sizesSymbol), "stateliftOutputSizes", index,
          {sizes, {"arrays", "ptr", Function::countOpen(function.outputs)}});
  }
  return stubs;
}

} // namespace statelift::native
