#include "Export/Native/Header.h"

#include "Base/Text.h"
#include "Text/Llvm.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/Unicode.h"

namespace statelift::native {
namespace {

constexpr const char *kOpening =
    R"(/* A model that statelift has compiled. Link lib{0}.a, the C++ library and
 * -pthread.
 *
 * Arrays are dense and row-major, and the caller's. A function that gives an
 * int gives 0, or has failed and left the state as it was. One thread at a time
 * may use a handle, and separate handles run at once. */
#ifndef STATELIFT_LIBRARY_{0}_H
#define STATELIFT_LIBRARY_{0}_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

typedef struct {0} {0};

/* Gives a handle with a state of its own. It is NULL if there is no memory, or
 * the processor lacks instructions that the library uses. */
{0} *{0}_create(void);
void {0}_destroy({0} *);

/* Says why the handle's last function failed, until its next. For NULL, it says
 * why there is no handle. */
const char *{0}_error(const {0} *);

/* Lets the handle's calls use up to that many threads. They start with 1. */
int {0}_set_threads({0} *, int count);

)";

constexpr const char *kTransfers = R"( */
int {0}_set({0} *, const char *key, const void *data, size_t bytes);
int {0}_get({0} *, const char *key, void *data, size_t bytes);
)";

constexpr const char *kClosing = R"(
#ifdef __cplusplus
}
#endif

#endif
)";

constexpr const char *kCMake =
    R"(# A model that statelift has compiled. To use it:
#   find_package({0} REQUIRED PATHS <this folder>)
#   target_link_libraries(<your target> PRIVATE {0}::{0})
if(NOT TARGET {0}::{0})
  add_library({0}::{0} STATIC IMPORTED GLOBAL)
  set_target_properties({0}::{0} PROPERTIES
    IMPORTED_LOCATION "${{CMAKE_CURRENT_LIST_DIR}/{1}"
    INTERFACE_INCLUDE_DIRECTORIES "${{CMAKE_CURRENT_LIST_DIR}"
    INTERFACE_LINK_LIBRARIES "stdc++;m;-pthread")
endif()
)";

/// Returns what a C string literal with these bytes has between its quotes.
/// Nothing in it can end or nest a comment, join lines, be a trigraph, or turn
/// the direction of the text.
std::string escaped(llvm::StringRef bytes) {
  bool keepsUtf8 = llvm::sys::unicode::columnWidthUTF8(bytes) >= 0;
  std::string result;
  for (unsigned char c : bytes) {
    std::string pair =
        text(llvm::StringRef(result).take_back(), static_cast<char>(c));
    bool isSpecial =
        c == '\\' || c == '"' || llvm::is_contained({"/*", "*/", "??"}, pair);
    result += (llvm::isASCII(c) ? llvm::isPrint(c) && !isSpecial : keepsUtf8)
                  ? std::string(1, static_cast<char>(c))
                  : text("\\", c >> 6, c >> 3 & 7, c & 7);
  }
  return result;
}

std::string elementTypeOf(DType dtype) {
  DType part = partOf(dtype);
  return part == DType::Bool      ? "bool"
         : part == DType::Float32 ? "float"
         : part == DType::Float64 ? "double"
         : isHalf(part)           ? "uint16_t"
                                  : text(part, "_t");
}

/// The parameters of a function, and a line of its comment for each array.
struct Parameters {
  void add(const TensorSpec &array, bool isInput) {
    std::string name = names.add(isInput ? "in" : "out", array.name);
    arrays.push_back(
        text(isInput ? "const " : "", elementTypeOf(array.dtype), " *", name));
    std::vector<std::string> shape;
    for (auto [axis, size] : llvm::enumerate(*array.shape)) {
      shape.push_back(size == kOpenSize ? names.add(name, text("dim", axis))
                                        : text(size));
      if (size == kOpenSize)
        (isInput ? inputSizes : outputSizes)
            .push_back(text("int64_t ", isInput ? "" : "*", shape.back()));
    }
    comment += text(" *   ", name, ": \"", escaped(array.name), "\", ",
                    array.dtype, "[", llvm::join(shape, ", "), "]",
                    isComplex(array.dtype) ? ", as real and imaginary parts"
                    : isHalf(array.dtype)  ? ", as bits"
                                           : "",
                    "\n");
  }

  Identifiers names;
  std::vector<std::string> arrays, inputSizes, outputSizes;
  std::string comment;
};

std::string declarationsOf(const Function &function, const std::string &type) {
  Parameters parameters;
  for (const TensorSpec &input : function.inputs)
    parameters.add(input, /*isInput=*/true);
  for (const TensorSpec &output : function.outputs)
    parameters.add(output, /*isInput=*/false);
  auto declare = [&](const std::string &symbol, auto &first, auto &second) {
    std::string declaration = text("int ", symbol, "(", type, " *");
    for (const std::string &parameter :
         llvm::concat<std::string>(first, second))
      declaration += ",\n    " + parameter;
    return declaration + ");\n";
  };

  std::string result =
      text("\n/* The signature \"", escaped(function.signature), "\".\n",
           parameters.comment);
  for (auto [index, conditions] : llvm::enumerate(function.conditions)) {
    if (!conditions.empty())
      result += index == 0 ? " * The open sizes must meet:\n" : " * Or:\n";
    for (const std::string &condition : conditions)
      result += text(" *   ", escaped(condition), "\n");
  }
  result += " */\n" +
            declare(function.symbol, parameters.arrays, parameters.inputSizes);
  if (!function.sizesSymbol.empty())
    result +=
        "/* Gives the open sizes of its outputs. A place may be NULL. */\n" +
        declare(function.sizesSymbol, parameters.inputSizes,
                parameters.outputSizes);
  return result;
}

} // namespace

std::string headerOf(const Interface &interface) {
  std::string header = llvm::formatv(kOpening, interface.name);
  header += "/* These copy a whole variable. The keys are:\n";
  for (const TensorSpec &variable : interface.variables)
    header += text(
        " *   \"", escaped(variable.name), "\": ", toString(variable), ", ",
        numElements(*variable.shape) * sizeOf(variable.dtype), " bytes\n");
  header += llvm::formatv(kTransfers, interface.name);
  for (const Function &function : interface.functions)
    header += declarationsOf(function, interface.name);
  return header + kClosing;
}

std::string cmakeFileOf(const std::string &name, const std::string &archive) {
  return llvm::formatv(kCMake, name, archive);
}

} // namespace statelift::native
