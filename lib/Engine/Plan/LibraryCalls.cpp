#include "Engine/Plan/LibraryCalls.h"

#include "Engine/Rewrite/Contract.h"

namespace statelift::engine {

using namespace hlo;

bool usesLibrary(Operation *op) {
  return isa<library::ContractOp, SortOp, FftOp>(op);
}

LibraryCall makeLibraryCall(Operation *op) {
  if (auto contract = dyn_cast<library::ContractOp>(op))
    return library::makeContraction(contract);
  if (auto fft = dyn_cast<FftOp>(op))
    return makeFourierTransform(fft);
  return makeSort(cast<SortOp>(op));
}

} // namespace statelift::engine
