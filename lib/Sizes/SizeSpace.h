// The open sizes of one compile, the formulas over them, and the guards that
// the compiler has recorded. Size.h has the idea.
#pragma once

#include "Base/FloatSteps.h"
#include "Base/SizeProgram.h"
#include "Sizes/Polynomial.h"
#include "Sizes/Size.h"

#include <deque>
#include <set>

namespace statelift {

/// The least and the greatest int64 stand for no bound.
struct Interval {
  int64_t least = INT64_MIN;
  int64_t most = INT64_MAX;
};

/// What a polynomial cannot express, and so takes as a variable.
struct Atom {
  enum class Kind : uint8_t { OpenSize, FloorDivide, Min, Max, Float };

  Kind kind;
  /// For an open size, `lhs` is its index.
  Size lhs, rhs;
  int64_t sample;
  /// It has a meaning only for a Float.
  FloatStep step;
  /// The atom as a size.
  Size size;
  /// What a guard has shown an open size to be: a number, or an earlier one.
  std::optional<Size> replacement;
};

/// A polynomial that is not constant. A space has one formula for each.
struct Formula {
  const Polynomial *terms;
  /// They count from one.
  int64_t id;
  int64_t sample;
  /// The formula with the replacements of its atoms, as of `generation`.
  mutable Size resolved;
  mutable int generation = -1;
};

/// What must hold of one formula, which has no constant term.
struct Guard {
  /// Whether it says more than that the size is at least `least`, and within
  /// our limits.
  bool isRestrictive(int64_t least) const;

  Size size;
  Interval within;
  std::set<int64_t> excluded;
  /// What the compiler was working on when it last narrowed the guard.
  std::string cause;
};

/// While a space lives, it is the one that its thread's sizes belong to. With
/// none, all sizes are fixed. Spaces may nest.
class SizeSpace {
public:
  SizeSpace();
  SizeSpace(const SizeSpace &) = delete;
  ~SizeSpace();

  /// Returns null if the thread has no space.
  static SizeSpace *find();
  static SizeSpace &current() { return *find(); }

  /// Adds the next open size. The code will be for calls in which it is at
  /// least `least`, as `sample` must be.
  Size addOpenSize(int64_t sample, int64_t least);
  /// Returns them in the order in which they were added. One that has been
  /// pinned is fixed, and two that a guard makes equal are one formula.
  Sizes openSizes() const;
  /// Returns the guards, in the order of their formulas' ids.
  std::vector<const Guard *> guards() const;
  /// Returns the cause of the guard on an open size, such as what pinned it.
  const std::string &causeOfGuardOn(size_t openSize) const;

  /// Spells a size, with `names` for the open sizes. This records no guard.
  std::string toString(Size size, ArrayRef<std::string> names);
  std::string toString(const Guard &guard, ArrayRef<std::string> names);

  /// Packs a size into one integer, for an attribute of the IR. A fixed size
  /// stands for itself, unless it is near the least int64.
  static int64_t encode(Size size);
  static Size decode(int64_t code);

  /// If set, this names what the compiler is working on, for Guard::cause.
  std::function<std::string()> describeCause;

  /// Returns the result of a step on floats, or none if the sample has none.
  std::optional<Size> floatStep(FloatStep step, Size lhs, Size rhs);
  /// Whether sizes that pass through floats stay open. StableHLO's refinement
  /// of shapes folds no floats, so they are pinned for bundles and JAX.
  bool allowsFloats = false;

  // The rest is the work of Size's functions.

  /// Returns the size with each open size replaced by what it is known to be.
  Size resolve(Size size);
  Size add(Size a, Size b);
  Size multiply(Size a, Size b);
  Size floorDivide(Size dividend, Size divisor);
  Size extreme(Atom::Kind kind, Size a, Size b);
  int64_t nominal(Size size);
  bool isSurelyAtLeast(Size a, Size b);
  bool guardAtLeast(Size a, Size b);
  bool guardEqual(Size a, Size b);
  void pin(Size size);

private:
  friend class SizeProgramBuilder;

  /// A size as `scale * base + offset`. Multiples of one formula share a base.
  struct Affine {
    Size base;
    int64_t scale, offset;
  };

  static Polynomial termsOf(Size size);
  static const Polynomial *formulaOf(Size size);
  std::optional<Size> intern(std::optional<Polynomial> terms);
  Size atomOf(Atom::Kind kind, Size lhs, Size rhs, int64_t sample,
              FloatStep step = {});
  Size divideByConstant(Size dividend, int64_t divisor);
  Size resolveAtom(unsigned index);
  std::optional<Affine> differenceOf(Size a, Size b);
  bool provesAtLeast(Size a, Size b, int depth);
  Interval rangeOf(Size size);
  Interval rangeOfAtom(const Atom &atom);
  Guard &guardOn(Size base);
  void narrow(Size base, Interval within);
  /// Returns the atom, if the size is nothing but an open size.
  Atom *asOpenSize(Size size);
  void replace(Atom &openSize, Size replacement);

  SizeSpace *outer;
  std::deque<Atom> atoms;
  std::vector<unsigned> atomOfOpenSize;
  std::map<std::tuple<Atom::Kind, FloatStep, std::pair<int64_t, int64_t>,
                      std::pair<int64_t, int64_t>>,
           unsigned>
      atomByKey;
  std::map<Polynomial, Formula> formulas;
  std::vector<const Formula *> formulaById;
  std::map<int64_t, Guard> guardById;
  /// It counts the replacements, each of which outdates what was resolved.
  int generation = 0;
  /// The ranges of formulas by id, until the next guard narrows them.
  std::map<int64_t, Interval> ranges;

  // A model asks the same of each of its layers, so these answers are kept. No
  // later guard makes one untrue.
  using PairKey =
      std::pair<std::pair<int64_t, int64_t>, std::pair<int64_t, int64_t>>;
  std::map<PairKey, Size> products;
  /// The first size of each pair has been proved to be at least the second.
  std::set<PairKey> proved;
};

} // namespace statelift
