// The open sizes of a signature's inputs, where there is no call to take their
// samples from.
#pragma once

#include "Sizes/SizeSpace.h"
#include "statelift/Specs.h"

namespace statelift {

class OpenInputs {
public:
  struct Place {
    size_t input, axis;
  };

  /// An open size that an op has needed as a number.
  struct Pin {
    size_t openSize;
    /// Describes the node.
    std::string cause;
  };

  /// Each kOpenSize in the shapes of `specs` is an open size.
  explicit OpenInputs(std::vector<TensorSpec> specs);

  /// Makes up the samples under which `lower` succeeds, and restricts the sizes
  /// least. It is called in a new space for each try. If no try succeeds, the
  /// samples are those of the first.
  void chooseSamples(function_ref<void()> lower);

  /// Takes samples that are known to be good.
  void useSamples(Shape values) { samples = {std::move(values)}; }

  /// Adds the open sizes to a new space. Each is at least 1, unless its sample
  /// is 0, which pins it.
  void addTo(SizeSpace &space) const;

  // These are about the thread's space.

  /// The input's rank must be known.
  Sizes sizesOf(size_t input) const;
  /// A size for which the model itself allows only one value is not listed.
  std::vector<Pin> pins() const;

  const std::vector<TensorSpec> specs;
  /// For each open size, where it is, and its name, such as "x.shape[0]".
  std::vector<Place> places;
  std::vector<std::string> names;

private:
  class Search;

  struct Samples {
    Shape values;
    /// The open sizes whose sample was the only one to pass some comparison.
    std::set<size_t> forced;
  };

  Samples samples;
};

} // namespace statelift
