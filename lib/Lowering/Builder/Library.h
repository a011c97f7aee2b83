// Calls of the engine's precompiled kernels. Another compiler cannot make them,
// so a rule that does has a form in StableHLO too.
#pragma once

#include "Dialect/Library/Ops.h"
#include "Lowering/Builder/Builder.h"
#include "Lowering/Builder/EngineExport.h"

namespace statelift::lowering {

/// Whether the engine will run the code, here or in an exported library.
inline bool isForEngine(const Emitter &emit) {
  return !emit.isExport() || EngineExport::isActive();
}

/// Whether the code is for the engine, and `x` is not empty and has a real or
/// complex dtype with parts of 32 or 64 bits.
inline bool suitsLibrary(const Expr &x) {
  DType part = partOf(x.dtype());
  return isForEngine(x.emitter()) && sizeOf(part) >= 4 && isFloat(part) &&
         x.count() != 0;
}

/// Emits `Op`. Its other operands and its attributes follow `first`.
template <typename Op, typename... Arguments>
Exprs callLibrary(std::initializer_list<Type> types, const Expr &first,
                  Arguments... others) {
  Emitter &emit = first.emitter();
  emit.builder.getContext()->loadDialect<library::LibraryDialect>();
  Operation *op = Op::create(emit.builder, emit.loc, TypeRange(ArrayRef(types)),
                             emit.pack(first), others...);
  Exprs results;
  for (Value result : op->getResults())
    results.push_back(emit.unpack(result));
  return results;
}

inline Type typeOf(const Expr &x) {
  return x.emitter().type(x.dtype(), x.sizes());
}

} // namespace statelift::lowering
