// The engine compiles again when a call's sizes do not fit its code, and a
// library has to find such calls ahead. They are of two kinds:
//
// - A gap lies within the sizes that one lowering allows, its domain. A product
//   of many rows is not planned as one of a single row is.
// - A neighbour needs a lowering of its own: it takes another branch,
//   broadcasts, or is empty.
#pragma once

#include "Base/SizeProgram.h"
#include "statelift/Tensor.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"

#include <deque>

namespace statelift::native {

class SizeDomain {
public:
  /// Tells whether there is code for these open sizes.
  using HasCode = llvm::function_ref<bool(const Shape &)>;

  /// Takes the guards and the samples of the thread's space.
  SizeDomain();

  /// Returns open sizes in the domain that have no code, and that it has not
  /// returned before. It searches, and so may miss some.
  std::optional<Shape> nextGap(HasCode hasCode);

  /// Returns sizes that calls are likely to have, whether or not they are in
  /// the domain. The first axis is taken for a batch.
  std::vector<Shape> usualSizes() const;

  /// Returns sizes near the samples that have no code, the likeliest in a call
  /// first. The model may refuse any of them.
  std::vector<Shape> neighbours(HasCode hasCode) const;

  /// Returns the samples with 0 for one of `openSizes` and those tied to it,
  /// for each in turn, and then with 0 for all of them.
  std::vector<Shape> emptied(llvm::ArrayRef<size_t> openSizes) const;

private:
  /// The open sizes that the model needs to be equal move together.
  using Axis = std::vector<size_t>;

  static Shape moved(Shape sizes, const Axis &axis, int64_t size);

  bool admits(const Shape &sizes) const;
  /// Returns how far an axis is searched.
  int64_t reachOf(const Axis &axis) const;
  void addProbesAlongAxes(llvm::ArrayRef<Shape> starts);
  void addScatteredProbes();

  SizeProgram guards;
  Shape samples;
  std::vector<Axis> axes;
  /// The sizes that are yet to be asked about, the likeliest first.
  std::deque<Shape> probes;
};

} // namespace statelift::native
