#include "Host/Kernels/Vocabulary.h"

#include "Base/Fail.h"
#include "Base/FloatMode.h"
#include "llvm/ADT/StringExtras.h"

namespace statelift::host {
namespace {

constexpr llvm::StringLiteral kByteOrderMark = "\xEF\xBB\xBF";

std::vector<StringRef> linesOf(StringRef rest, int64_t count) {
  require(!rest.starts_with("\xFF\xFE") && !rest.starts_with("\xFE\xFF"),
          ErrorKind::Unsupported, "it is in UTF-16; save it as UTF-8");
  rest = rest.rtrim("\r\n");
  require(!rest.empty(), ErrorKind::DamagedFile, "it is empty");
  require(rest.contains('\n') || !rest.contains('\r'), ErrorKind::Unsupported,
          "its lines end in carriage returns alone; end them in line feeds");
  std::vector<StringRef> lines;
  while (!rest.empty() && std::ssize(lines) != count) {
    StringRef line;
    std::tie(line, rest) = rest.split('\n');
    line.consume_back("\r");
    require(!line.empty(), ErrorKind::DamagedFile, "line ", lines.size() + 1,
            " is empty; remove it");
    lines.push_back(line);
  }
  require(count < 0 || std::ssize(lines) == count, ErrorKind::DamagedFile,
          "it has ", lines.size(), " lines, but the model was saved for ",
          count);
  return lines;
}

std::optional<StringRef> fieldOf(StringRef line, int64_t column,
                                 char delimiter) {
  if (column == VocabularyFormat::kWholeLine)
    return line;
  for (StringRef field : llvm::split(line, delimiter))
    if (column-- == 0)
      return field;
  return std::nullopt;
}

std::optional<Scalar> parseNumber(StringRef field, DType dtype) {
  field.consume_front(kByteOrderMark);
  field = field.trim();
  field.consume_front("+");
  if (field.empty())
    return std::nullopt;
  if (float x = 0; dtype == DType::Float32 && llvm::to_float(field, x))
    return double{x};
  if (double x = 0; dtype == DType::Float64 && llvm::to_float(field, x))
    return x;
  if (int32_t x = 0; dtype == DType::Int32 && llvm::to_integer(field, x, 10))
    return int64_t{x};
  if (int64_t x = 0; dtype == DType::Int64 && llvm::to_integer(field, x, 10))
    return x;
  return std::nullopt;
}

Tensor readColumn(ArrayRef<StringRef> lines, const VocabularyFormat &format,
                  int64_t column, DType dtype) {
  Tensor result(dtype, {std::ssize(lines)});
  if (column == VocabularyFormat::kLineNumber) {
    require(dtype == DType::Int64, ErrorKind::DamagedFile,
            "its line numbers are int64, not ", dtype);
    for (int64_t row = 0; row < result.size(); ++row)
      result.set(row, static_cast<uint64_t>(format.firstLineNumber) + row);
    return result;
  }
  // TensorFlow keeps denormal numbers when it parses, though its arithmetic
  // flushes them.
  ScopedFloatMode mode(FloatMode::standard());
  for (int64_t row = 0; row < result.size(); ++row) {
    std::optional<StringRef> field =
        fieldOf(lines[row], column, format.delimiter);
    if (!field)
      fail(ErrorKind::DamagedFile, "line ", row + 1, " has no column ", column,
           ", counting from 0");
    if (dtype == DType::String)
      result.strings()[row] = *field;
    else if (std::optional<Scalar> number = parseNumber(*field, dtype))
      result.set(row, *number);
    else
      fail(ErrorKind::DamagedFile, "'", *field, "' on line ", row + 1,
           " cannot be read as ", dtype);
  }
  // A byte order mark is refused. Keeping it, as TensorFlow does, would make
  // the first word unfindable, and dropping it would change what the model
  // computes.
  require(dtype != DType::String || result.size() == 0 ||
              !result.strings()[0].starts_with(kByteOrderMark),
          ErrorKind::Unsupported,
          "it starts with a byte order mark, which TensorFlow takes for a part "
          "of the first word; save it as UTF-8 without the mark");
  return result;
}

} // namespace

TableContents parseVocabulary(StringRef contents,
                              const VocabularyFormat &format, DType keyType,
                              DType valueType) {
  std::vector<StringRef> lines = linesOf(contents, format.numLines);
  return {readColumn(lines, format, format.keyColumn, keyType),
          readColumn(lines, format, format.valueColumn, valueType)};
}

} // namespace statelift::host
