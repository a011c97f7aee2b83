// Decodes an artifact's types and attributes, each at its first use.
#pragma once

#include "Vhlo/Cursor.h"
#include "Vhlo/Module.h"

namespace statelift::vhlo {

struct Encoded {
  /// It is empty if the bytes are MLIR's text, which only other dialects use.
  StringRef dialect;
  StringRef bytes;
};

/// Every function throws Error.
class Decoder {
public:
  const Type *type(uint64_t index, int depth = 0);
  const Attribute *attribute(uint64_t index, int depth = 0);

  std::vector<StringRef> strings;
  std::vector<Encoded> encodedTypes, encodedAttributes;
  /// Each has a place for every encoded one.
  std::vector<std::unique_ptr<Type>> types;
  std::vector<std::unique_ptr<Attribute>> attributes;

private:
  Type readType(Cursor in, int depth);
  Type readTensorType(Cursor in, bool isRanked, int depth);
  Attribute readBuiltinAttribute(Cursor in, int depth);
  Attribute readAttribute(Cursor in, int depth);
  Attribute readInteger(Cursor in, int depth);
  Dictionary readDictionary(Cursor in, int depth);
};

} // namespace statelift::vhlo
