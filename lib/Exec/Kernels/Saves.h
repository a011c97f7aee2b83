// Kernels that put what a write is about to destroy into the argument's undo
// log. They do nothing if the caller keeps no log of it.
#pragma once

#include "Exec/Kernels/LibraryKernel.h"

namespace statelift::exec {

/// Saves all of an argument, which is its one operand.
struct SaveAll {
  unsigned argument;
};

/// Saves the windows that a scatter or the update of a slice will write. Its
/// operands are the argument, and then that op's indices.
struct SaveWindows {
  /// An axis that an index moves the window along. All strides are in bytes.
  struct Start {
    /// The greatest index at which the window fits.
    int64_t last;
    int64_t stride;
  };
  struct Repeat {
    int64_t count;
    int64_t stride;
  };

  unsigned argument;
  /// A scatter has one array of index vectors, and skips a window that is out
  /// of range. An update has a scalar for each axis, and clamps its one window.
  bool isScatter = false;
  int64_t numWindows = 1;
  /// Int32 or Int64.
  DType indexDType;
  /// One for each element of an index vector.
  std::vector<Start> starts;
  /// A window is made of contiguous runs of `runBytes`, which repeat along
  /// these axes.
  std::vector<Repeat> runs;
  int64_t runBytes;
};

std::unique_ptr<LibraryKernel> makeKernel(const SaveAll &save);
std::unique_ptr<LibraryKernel> makeKernel(const SaveWindows &save);

} // namespace statelift::exec
