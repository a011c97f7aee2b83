#include "Transforms/Lifting/Refusals.h"

namespace statelift {
namespace {

/// The tag of a refusal. It is kept in the diagnostic's metadata, which is
/// never printed.
constexpr StringLiteral kRefusal = "statelift.refusal_to_lift";

} // namespace

InFlightDiagnostic refuseToLift(InFlightDiagnostic error) {
  error.getUnderlyingDiagnostic()->getMetadata().emplace_back(kRefusal);
  return error;
}

bool isRefusalToLift(Diagnostic &diagnostic) {
  return llvm::any_of(diagnostic.getMetadata(), [](DiagnosticArgument tag) {
    return tag.getKind() ==
               DiagnosticArgument::DiagnosticArgumentKind::String &&
           tag.getAsString() == kRefusal;
  });
}

} // namespace statelift
