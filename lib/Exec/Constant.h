#pragma once

#include "Exec/DerivedValues.h"
#include "statelift/Tensor.h"

namespace statelift::exec {

/// Bytes that never change, and what has been derived from them.
struct Constant {
  Tensor storage;
  DerivedValues derived;
};

/// Returns the process's one constant that holds `bytes`, and copies them only
/// if there is none. The code for all shapes thus shares a large constant, and
/// its packed form. It is thread-safe.
std::shared_ptr<Constant> internConstant(std::string_view bytes);

} // namespace statelift::exec
