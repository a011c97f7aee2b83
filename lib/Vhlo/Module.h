// A module of versioned StableHLO (VHLO), as a portable artifact holds it.
//
// Reading checks the form of the file, and that each value is defined before it
// is used. Whether an op fits its operands is for its user to check.
#pragma once

#include "Text/Llvm.h"
#include "statelift/Tensor.h"
#include "llvm/ADT/DenseMap.h"

#include <deque>

namespace statelift::vhlo {

struct Type {
  enum class Form : uint8_t { Element, Tensor, Token, Other };
  /// The size of a dimension that only a call decides.
  static constexpr int64_t kOpen = INT64_MIN;

  Form form = Form::Other;
  /// It is unset for elements that we lack, such as 8-bit floats.
  std::optional<DType> dtype;
  /// It is unset unless this is a ranked tensor.
  std::optional<Shape> shape;

  bool isToken() const { return form == Form::Token; }
  /// Returns the dtype of a tensor. Throws Error if there is none.
  DType tensorDType() const;
  /// Throws Error unless this is a tensor whose sizes are all fixed.
  const Shape &fixedShape() const;
};

/// A constant tensor, as it is stored.
struct Elements {
  /// Returns a scalar if one element stands for all. Throws Error.
  Tensor decode() const;

  const Type *type;
  StringRef bytes;
};

struct Attribute;
using Array = std::vector<const Attribute *>;

/// Named attributes. The typed accessors throw Error unless there is such an
/// attribute.
struct Dictionary {
  const Attribute *find(StringRef key) const;
  /// Returns an integer, a bool, or the number of an enumeration's case.
  int64_t integer(StringRef key) const;
  StringRef string(StringRef key) const;
  const Elements &elements(StringRef key) const;
  const Array &array(StringRef key) const;
  const Dictionary &dictionary(StringRef key) const;
  /// Returns the elements of a tensor of axes, sizes or flags.
  Shape integers(StringRef key) const;

  llvm::SmallDenseMap<StringRef, const Attribute *, 2> entries;
  /// Where a key that `entries` lacks is looked for.
  const Dictionary *more = nullptr;
};

/// It holds nothing if it is of a kind that no computation depends on.
struct Attribute {
  std::variant<std::monostate, int64_t, StringRef, Elements, Array, Dictionary>
      value;
};

/// The values of a module are numbered. Those that one op or one block defines
/// have consecutive numbers.
using ValueId = uint32_t;

struct Definitions {
  ValueId first = 0;
  SmallVector<const Type *, 1> types;
};

struct Op;

/// The one block of a region.
struct Block {
  Definitions arguments;
  std::vector<Op> ops;
};

struct Op {
  /// For a version of a VHLO op that we know, this is StableHLO's name, such as
  /// `add`. For any other op it is the full one, such as `sdy.mesh`.
  StringRef name;
  /// The name in its location, which JAX makes from the Python functions.
  StringRef scope;
  SmallVector<ValueId, 2> operands;
  Definitions results;
  Dictionary attributes;
  std::vector<Block> regions;
};

/// It refers to the bytes that it was read from, which must outlive it.
class Module {
public:
  /// Throws Error.
  explicit Module(StringRef artifact);
  Module(const Module &) = delete;
  Module &operator=(const Module &) = delete;

  /// Returns the body of a function. Throws Error if there is none.
  const Block &function(StringRef name) const;

private:
  std::vector<std::unique_ptr<Type>> types;
  std::vector<std::unique_ptr<Attribute>> attributes;
  std::deque<std::string> opNames;
  Block top;
  llvm::DenseMap<StringRef, const Block *> functions;
};

} // namespace statelift::vhlo
