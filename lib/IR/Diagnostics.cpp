#include "IR/Diagnostics.h"

#include "Base/Fail.h"
#include "mlir/IR/BuiltinAttributes.h"

namespace statelift {
namespace {

std::string lineOf(const Diagnostic &diagnostic) {
  std::string where = describe(diagnostic.getLocation());
  return text(where, where.empty() ? "" : ": ", diagnostic.str());
}

} // namespace

Location nodeLocation(MLIRContext *context, StringRef node,
                      StringRef function) {
  auto name = StringAttr::get(context, node);
  if (function.empty())
    return NameLoc::get(name);
  return NameLoc::get(name, NameLoc::get(StringAttr::get(context, function)));
}

std::string describe(Location loc) {
  while (auto call = dyn_cast<CallSiteLoc>(loc))
    loc = call.getCallee();
  if (auto file = dyn_cast<FileLineColLoc>(loc))
    return text(file.getFilename().getValue(), ":", file.getLine(), ":",
                file.getColumn());
  auto node = dyn_cast<NameLoc>(loc);
  if (!node)
    return "";
  auto function = dyn_cast<NameLoc>(node.getChildLoc());
  return text("node '", node.getName().getValue(), "'",
              function ? text(" in '", function.getName().getValue(), "'")
                       : "");
}

DiagnosticCapture::DiagnosticCapture(MLIRContext *context)
    : handler(context, [this](Diagnostic &diagnostic) {
        if (diagnostic.getSeverity() != DiagnosticSeverity::Error)
          return;
        messages += text(messages.empty() ? "" : "\n", lineOf(diagnostic));
        // A note points at a place, and says nothing if the place is unknown.
        for (const Diagnostic &note : diagnostic.getNotes())
          if (!describe(note.getLocation()).empty())
            messages += text("\nnote: ", lineOf(note));
      }) {
  context->printOpOnDiagnostic(false);
}

void DiagnosticCapture::check(LogicalResult result, ErrorKind kind) const {
  require(succeeded(result), kind, messages);
}

} // namespace statelift
