// MLIR trusts its input: its parser, printer and walks recurse on whatever is
// nested, and an alias can stand for a tree of any size. So the text is
// measured before it is parsed.

#include "IR/MlirText.h"

#include "Base/Fail.h"
#include "Base/Limits.h"
#include "Formats/Files.h"
#include "IR/Diagnostics.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"

namespace statelift {
namespace {

bool isInName(char c) {
  return llvm::isAlnum(c) || StringRef("_$.-").contains(c);
}

/// Removes one token from the front of `rest`, and returns it. A token is a
/// string, a name, an arrow or a single character.
StringRef consumeToken(StringRef &rest) {
  for (rest = rest.ltrim(); rest.starts_with("//"); rest = rest.ltrim())
    rest = rest.substr(rest.find_first_of("\r\n"));
  size_t end = 1;
  if (rest.starts_with('"')) {
    while (end < rest.size() && rest[end] != '"')
      end += rest[end] == '\\' ? 2 : 1;
    ++end;
  } else if (rest.starts_with("->")) {
    end = 2;
  } else if (!rest.empty() && StringRef("#!%@^").contains(rest[0])) {
    end = rest.find_if_not(isInName, 1);
  } else if (!rest.empty() && llvm::isAlpha(rest[0])) {
    end = rest.find_if([](char c) { return c == '-' || !isInName(c); });
  }
  StringRef token = rest.take_front(end);
  rest = rest.substr(end);
  return token;
}

/// The nesting depth and the size of a piece of text, with its aliases
/// expanded.
struct Extent {
  size_t depth = 0;
  int64_t bytes = 0;
};

void requireModest(StringRef rest) {
  require(!rest.starts_with("ML\xEFR"), ErrorKind::Unsupported,
          "it is MLIR bytecode; write it as text, with statelift-opt");
  StringMap<Extent> aliases;
  Extent unnamed;
  // The alias that is being defined, if any is.
  Extent *current = &unnamed;
  int64_t aliased = 0;
  std::string closers;
  for (StringRef token; !(token = consumeToken(rest)).empty();) {
    // These nest without brackets, and no TensorFlow op has them.
    require(token != "affine_map" && token != "affine_set",
            ErrorKind::Unsupported, "it has an ", token,
            "; give a model in TensorFlow's dialect");
    if (size_t kind = StringRef("([{<").find(token[0]); kind != StringRef::npos)
      closers += ")]}>"[kind];
    else if (closers.ends_with(token[0]))
      closers.pop_back();

    Extent used;
    bool isAlias = token[0] == '#' || token[0] == '!';
    if (StringRef ahead = rest;
        isAlias && closers.empty() && consumeToken(ahead) == "=")
      current = &aliases[token];
    else if (isAlias)
      used = aliases.lookup(token);
    else if (closers.empty() && (token == "module" || token == "func.func"))
      current = &unnamed;
    current->depth = std::max(current->depth, closers.size() + used.depth);
    current->bytes += std::ssize(token) + used.bytes;
    aliased += used.bytes;
    require(current->depth <= kMaxTextNesting, ErrorKind::Unsupported,
            "its brackets are nested beyond the limit of ", kMaxTextNesting);
    require(aliased <= kMaxAliasedBytes, ErrorKind::Unsupported,
            "its aliases stand for more than the limit of ", kMaxAliasedBytes,
            " bytes");
  }
}

/// Checks the structure that our passes rely on and MLIR's verifier does not
/// enforce.
void requireWellFormed(Operation *op) {
  require(!isa<ModuleOp, FunctionOpInterface>(op) ||
              !op->getParentOfType<FunctionOpInterface>(),
          ErrorKind::DamagedFile, describe(op->getLoc()),
          ": a function cannot hold a function or a module; move it out");
  require(!isa_and_present<ModuleOp>(op->getParentOp()) ||
              isa<FunctionOpInterface>(op),
          ErrorKind::DamagedFile, describe(op->getLoc()), ": ", op->getName(),
          " is in no function; a model is one module of functions");
  require(op->isRegistered() || op->getNumRegions() == 0,
          ErrorKind::DamagedFile, describe(op->getLoc()), ": ", op->getName(),
          " cannot hold regions; use a control flow op such as tf.IfRegion");
  if (op->hasTrait<OpTrait::NoTerminator>())
    return;
  // MLIR's verifier accepts any unregistered op as a terminator, and most tf
  // ops are unregistered.
  for (Region &region : op->getRegions())
    for (Block &block : region)
      require(block.back().hasTrait<OpTrait::IsTerminator>(),
              ErrorKind::DamagedFile, describe(block.back().getLoc()),
              ": the block ends here with no return or yield; add one");
}

} // namespace

OwningOpRef<ModuleOp> readMlir(const std::filesystem::path &path,
                               MLIRContext &context) {
  std::string source = readFile(path)->getBuffer().str();
  // Editors may add a byte order mark.
  source.erase(0, source.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  try {
    requireModest(source);
  } catch (const Error &error) {
    failWithin(error, "cannot read ", path, ": ");
  }
  DiagnosticCapture capture(&context);
  auto module = parseSourceString<ModuleOp>(source, &context, path.native());
  capture.check(success(module.get() != nullptr), ErrorKind::DamagedFile);
  // The checks run after the walk, since MLIR's walks are not built for
  // exceptions.
  SmallVector<Operation *> ops;
  module->walk([&](Operation *op) { ops.push_back(op); });
  llvm::for_each(ops, requireWellFormed);
  return module;
}

} // namespace statelift
