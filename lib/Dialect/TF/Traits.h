// The facts about an op that passes need and TensorFlow's registry does not
// give. Each is stated once, where the op's rule or host kernel is added to its
// table. Catalog/OpTraits.h looks them up.
#pragma once

#include <cstdint>

namespace statelift::tf {

/// Traits combine with `|`. An op with none gets the safe assumptions: it may
/// fail, it needs the text of its strings, and it writes each variable or table
/// that it takes.
enum class Trait : uint16_t {
  None = 0,
  /// No values of its inputs make the op raise an error, so a loop need not
  /// wait for it when its results are unused.
  CannotFail = 1 << 0,
  /// The rule only moves elements or reads shapes. It therefore works on
  /// strings too, which compiled code holds as integer indices.
  OnlyMovesElements = 1 << 1,
  /// The rule accepts or returns a constant string as text, so such a string
  /// does not need the host.
  PassesConstantStrings = 1 << 2,
  /// The op's only effect is to fail, with its constant strings as the message.
  Asserts = 1 << 3,
  /// The op reads the variable or table that it takes, and never writes it.
  OnlyReadsResources = 1 << 4,
  /// The op is a random one with a counter of its own. Its rule takes the
  /// counter as an extra first input, and returns the new one last.
  DrawsFromStream = 1 << 5,
  /// The op destroys the resource that it takes.
  DestroysResource = 1 << 6,
  /// The op keeps its order with the effects of all other ops, and not only
  /// with those on its own resources.
  OrdersAllEffects = 1 << 7,
  /// Each element of the result follows from those at its place in the inputs,
  /// which are broadcast against each other.
  Elementwise = 1 << 8,
  /// The op takes or updates rows by its `indices`, and checks those with
  /// `checkRows`. So they may be the padded result of a Unique.
  SkipsPadding = 1 << 9,
  /// The results follow from the shapes of the inputs, whatever their values.
  ReadsOnlyShapes = 1 << 10,
};

constexpr Trait operator|(Trait a, Trait b) {
  return static_cast<Trait>(static_cast<uint16_t>(a) |
                            static_cast<uint16_t>(b));
}

constexpr bool includes(Trait traits, Trait wanted) {
  return (traits | wanted) == traits;
}

} // namespace statelift::tf
