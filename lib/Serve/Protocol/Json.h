// Reads JSON as TensorFlow Serving does, with NaN, Infinity and {"b64": ...}.
#pragma once

#include "statelift/Tensor.h"
#include "llvm/ADT/iterator.h"

namespace statelift::serve {

/// A parsed value. All of a document's values lie in one array, where those in
/// a list or an object follow it, and a member's value follows its name.
class Json {
public:
  enum class Type : uint8_t {
    Null,
    Bool,
    /// A number with no point or exponent, which an int64 holds.
    Signed,
    /// Such a number that only a uint64 holds.
    Unsigned,
    Real,
    String,
    List,
    Object
  };

  /// Visits a list's items, or the names of an object's members.
  class Iterator
      : public llvm::iterator_facade_base<Iterator, std::forward_iterator_tag,
                                          const Json> {
  public:
    Iterator() = default;
    explicit Iterator(const Json *at, bool isAtName = false)
        : at(at), isAtName(isAtName) {}

    const Json &operator*() const { return *at; }
    bool operator==(const Iterator &other) const { return at == other.at; }
    Iterator &operator++() {
      at = at[isAtName].after();
      return *this;
    }
    using iterator_facade_base::operator++;

  private:
    const Json *at = nullptr;
    bool isAtName = false;
  };

  Iterator begin() const { return Iterator(this + 1, isObject()); }
  Iterator end() const { return Iterator(after()); }
  /// The number of items, members or bytes.
  size_t size() const { return count; }

  bool isList() const { return type == Type::List; }
  bool isObject() const { return type == Type::Object; }
  bool isNumber() const { return type >= Type::Signed && type <= Type::Real; }
  /// Whether it is text, or bytes in base64.
  bool isBytes() const;

  /// Returns a bool or a number, rounded if need be.
  double toReal() const {
    return type == Type::Real       ? real
           : type == Type::Unsigned ? static_cast<double>(toUnsigned())
                                    : static_cast<double>(whole);
  }
  int64_t toSigned() const { return whole; }
  uint64_t toUnsigned() const { return static_cast<uint64_t>(whole); }
  std::string_view text() const { return {characters, count}; }
  /// Returns the bytes of a value that `isBytes`. Throws Error.
  std::string toBytes() const;

  /// For the name of a member, returns its value.
  const Json &value() const { return this[1]; }
  /// Returns the value of an object's member, or null if there is none.
  const Json *find(std::string_view name) const;

  Type type;

private:
  friend class JsonBuilder;

  const Json *after() const {
    return this + 1 + (type >= Type::List ? numNested : 0);
  }

  uint32_t count;
  union {
    int64_t whole;
    double real;
    const char *characters;
    size_t numNested;
  };
};

/// Returns the values of a document, of which the first is an object that holds
/// the rest. Strings lie in `body`, which this overwrites. Throws Error.
std::vector<Json> parseObject(std::string &body);

} // namespace statelift::serve
