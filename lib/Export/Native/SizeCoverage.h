// The engine's code is often for fewer sizes than the model allows: a product
// of many rows is not planned as one of a single row is. The engine compiles
// again when such a call comes, and a library has to find those calls ahead.
#pragma once

#include "Base/SizeProgram.h"
#include "statelift/Tensor.h"
#include "llvm/ADT/ArrayRef.h"

namespace statelift::native {

class SizeCoverage {
public:
  /// Takes the guards of the thread's space as all that the model allows.
  SizeCoverage();

  /// Records that there is code for the guards of the thread's space, and
  /// returns the program that checks them.
  SizeProgram cover();

  /// Returns open sizes that the model allows and that have no code. It looks
  /// along each axis from the samples of each code, and from the least sizes.
  std::optional<Shape> findGap() const;

  /// Returns the samples with one of `openSizes` set to 0, for each of them
  /// that is not tied to an earlier one.
  std::vector<Shape> emptied(llvm::ArrayRef<size_t> openSizes) const;

private:
  struct Region {
    SizeProgram guards;
    Shape samples;
  };

  /// The open sizes that the model needs to be equal move together.
  using Axis = std::vector<size_t>;

  static Region currentRegion();
  static Shape moved(Shape sizes, const Axis &axis, int64_t size);

  Region allowed = currentRegion();
  std::vector<Axis> axes;
  std::vector<Region> covered;
};

} // namespace statelift::native
