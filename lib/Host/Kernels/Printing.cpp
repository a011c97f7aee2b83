// Printing, in TensorFlow's formats, and assertions that quote strings.

#include "Host/Kernels/Families.h"
#include "statelift/TensorIO.h"
#include "llvm/ADT/StringExtras.h"

#include <atomic>
#include <charconv>
#include <cstdio>

namespace statelift::host {
namespace {

/// Escapes as C does, but leaves bytes beyond ASCII alone.
void printEscaped(raw_ostream &os, StringRef string) {
  for (const char &byte : string) {
    if (!llvm::isASCII(byte))
      os << byte;
    else if (byte == '\'' || byte == '\r')
      os << (byte == '\r' ? "\\r" : "\\'");
    else
      os.write_escaped({&byte, 1});
  }
}

/// Prints `digits10` significant digits, or `max_digits10` if that many do not
/// read back as the same number.
template <typename Float>
std::string decimal(Float number) {
  using Limits = std::numeric_limits<Float>;
  std::array<char, 32> digits;
  auto print = [&](int precision) {
    return std::to_chars(digits.begin(), digits.end(), number,
                         std::chars_format::general, precision)
        .ptr;
  };
  char *end = print(Limits::digits10);
  Float read = 0;
  std::from_chars(digits.begin(), end, read);
  if (read != number)
    end = print(Limits::max_digits10);
  return {digits.begin(), end};
}

void printElement(raw_ostream &os, const Tensor &tensor, int64_t index) {
  DType dtype = tensor.dtype();
  if (dtype == DType::String)
    printEscaped(os, tensor.strings()[index]);
  else if (dtype == DType::Float64)
    os << decimal(std::get<double>(tensor.get(index)));
  else if (isFloat(dtype))
    os << decimal<float>(std::get<double>(tensor.get(index)));
  else
    os << toString(tensor.get(index),
                   dtype == DType::Bool ? DType::UInt8 : dtype);
}

/// Prints as numpy does, with `edge` items at each end of each dimension. A
/// negative `edge` prints all of them.
void printEdges(raw_ostream &os, const Tensor &tensor, int64_t edge,
                size_t dimension = 0, int64_t index = 0) {
  size_t rank = tensor.shape().size();
  if (dimension == rank) {
    StringRef quote = tensor.dtype() == DType::String ? "\"" : "";
    os << quote;
    printElement(os, tensor, index);
    os << quote;
    return;
  }
  std::string gap(rank - dimension - 1, '\n');
  gap.append(gap.empty() ? 1 : dimension + 1, ' ');
  int64_t size = tensor.shape()[dimension];
  // TensorFlow shows nothing of a tensor that has no elements.
  int64_t shown = tensor.size() == 0 ? 0 : edge < 0 ? size : edge;
  os << '[';
  for (int64_t i = 0; i < size; ++i) {
    if (i == shown && size - shown > shown) {
      os << gap << "...";
      if (shown == 0)
        break;
      i = size - shown;
    }
    os << (i ? gap : "");
    printEdges(os, tensor, edge, dimension + 1, index * size + i);
  }
  os << ']';
}

/// Prints as TensorFlow 1 does: the first `limit` elements, on one line.
void printStart(raw_ostream &os, const Tensor &tensor, int64_t limit,
                ArrayRef<int64_t> shape, int64_t first = 0) {
  if (shape.empty())
    return printElement(os, tensor, first);
  int64_t stride = numElements(shape.drop_front());
  bool isRow = shape.size() == 1;
  int64_t i = 0;
  for (; i < shape.front() && first + i * stride < limit; ++i) {
    os << (!isRow ? "[" : i ? " " : "");
    printStart(os, tensor, limit, shape.drop_front(), first + i * stride);
    os << (!isRow ? "]" : "");
  }
  bool isWhole = shape.size() == tensor.shape().size();
  if (isWhole ? limit < tensor.size() : isRow && i < shape.front())
    os << "...";
}

/// Writes the message in one call, so that the output of threads does not
/// interleave.
void write(std::FILE *stream, const std::string &message) {
  std::fwrite(message.data(), 1, message.size(), stream);
  std::fflush(stream);
}

HostKernel format(Setup &s) {
  StringRef placeholder = s.stringAttr("placeholder");
  require(!placeholder.empty(), "its placeholder is empty");
  SmallVector<StringRef> parts;
  s.stringAttr("template").split(parts, placeholder);
  std::vector<std::string> pieces(parts.begin(), parts.end());
  return [pieces, edge = s.intAttr("summarize")](KernelCall &c) -> Data {
    require(std::ssize(pieces) == c.numInputs() + 1, "its template has ",
            pieces.size() - 1, " placeholders for ", c.numInputs(), " inputs");
    std::string result = pieces.front();
    llvm::raw_string_ostream os(result);
    for (int64_t i = 0; i < c.numInputs(); ++i) {
      printEdges(os, c[i], edge);
      os << pieces[i + 1];
    }
    return {stringTensor({}, {result})};
  };
}

HostKernel printV2(Setup &s) {
  StringRef name = s.stringAttr("output_stream");
  require(!name.starts_with("file://"), ErrorKind::Unsupported,
          "it prints to '", name, "', but a ",
          "model may not write files; print to stdout or stderr instead");
  s.choice("output_stream",
           {"stdout", "stderr", "log(info)", "log(warning)", "log(error)"});
  return [stream = name == "stdout" ? stdout : stderr,
          end = s.stringAttr("end").str()](KernelCall &c) {
    write(stream, c.string(0) + end);
    return Data();
  };
}

HostKernel print(Setup &s) {
  return
      [message = s.stringAttr("message").str(), times = s.intAttr("first_n"),
       limit = s.intAttr("summarize"),
       runs = std::make_shared<std::atomic<int64_t>>()](KernelCall &c) -> Data {
        if (times >= 0 && (*runs)++ >= times)
          return {c.input(0)};
        std::string line = message;
        llvm::raw_string_ostream os(line);
        for (int64_t i = 1; i < c.numInputs(); ++i) {
          int64_t size = c[i].size();
          os << '[';
          printStart(os, c[i], limit < 0 ? size : std::min(limit, size),
                     c[i].shape());
          os << ']';
        }
        write(stderr, line + "\n");
        return {c.input(0)};
      };
}

/// Formats an assertion's data in the same way as compiled code does.
std::string formatAssertionData(const Tensor &data, int64_t shown) {
  if (data.dtype() == DType::String && data.shape().empty())
    return data.strings().front();
  Tensor start(data.dtype(), {std::min(shown, data.size())}, data.data());
  std::string list = formatTensor(start);
  return data.size() > shown ? list.insert(list.size() - 1, ", ...") : list;
}

HostKernel assertion(Setup &s) {
  constexpr int64_t kMaxShown = 8;
  int64_t shown = s.intAttr("summarize");
  shown = shown < 0 ? kMaxShown : std::min(shown, kMaxShown);
  return [=](KernelCall &c) -> Data {
    require(c[0].dtype() == DType::Bool && c[0].size() == 1,
            "its condition must be one bool");
    if (std::get<uint64_t>(c[0].get(0)))
      return {};
    std::string message = "assertion failed:";
    for (int64_t i = 1; i < c.numInputs(); ++i)
      message += " " + formatAssertionData(c[i], shown);
    fail(message);
  };
}

} // namespace

void addPrintingKernels(KernelTable &ops) {
  ops.add("StringFormat", format);
  ops.add("PrintV2", printV2);
  ops.add("Print", print);
  ops.add("Assert", assertion);
}

} // namespace statelift::host
