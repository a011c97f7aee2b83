#include "Inputs.h"

#include <algorithm>
#include <cstring>
#include <fstream>

namespace statelift {
namespace {

/// What numpy.savez calls the first array that it is given with no name.
constexpr std::string_view kFirstUnnamed = "arr_0";

Tensor readOrParse(const std::string &value, bool wantsStrings) {
  if (value.ends_with(".npy"))
    return readNpy(value);
  std::error_code ignored;
  bool isFile = std::filesystem::is_regular_file(value, ignored);
  if (wantsStrings && value.find_first_of("\"'[") != 0)
    return isFile ? readNpy(value) : Tensor(DType::String, {}, &value).clone();
  // A stray file named 1 must not change what 1 means.
  try {
    return parseTensor(value);
  } catch (const Error &) {
    if (!isFile)
      throw;
  }
  return readNpy(value);
}

/// Reads to the end, since the file may be a pipe.
std::string readBytes(const std::string &path) {
  constexpr size_t kMaxBytes = size_t{1} << 31;
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  char chunk[1 << 16];
  while (file.read(chunk, sizeof(chunk)).gcount() > 0) {
    if (bytes.size() + file.gcount() > kMaxBytes)
      throw Error("'" + path + "' is beyond the limit of 2 GiB");
    bytes.append(chunk, file.gcount());
  }
  if (!file.eof())
    throw Error("cannot read '" + path + "': " + std::strerror(errno));
  return bytes;
}

/// Returns the bytes of the files in a `list` such as "@a.jpg,@b.jpg". They run
/// along the input's first axis, if it has one.
Tensor readFiles(const TensorSpec &input, const std::string &list) try {
  if (input.dtype != DType::String)
    throw Error("it is " + toString(input) +
                ", and only an input of strings takes a file's bytes; "
                "give it a .npy file, with no @");
  std::vector<std::string> files;
  for (size_t start = 0, end = 0; end != list.npos; start = end + 1) {
    end = list.find(",@", start);
    files.push_back(readBytes(list.substr(start + 1, end - start - 1)));
  }
  Shape shape(input.shape ? input.shape->size() : 0, 1);
  if (files.size() > 1 && shape.empty())
    shape.push_back(1);
  if (!shape.empty())
    shape.front() = std::ssize(files);
  Tensor tensor(DType::String, shape);
  std::ranges::move(files, tensor.strings().begin());
  return tensor;
} catch (const Error &error) {
  throw Error("the input '" + input.name + "': " + error.what(), error.kind());
}

/// Returns the input that an array in a .npz file is meant for.
const TensorSpec &inputFor(const Signature &signature,
                           const std::string &array) {
  const std::vector<TensorSpec> &inputs = signature.inputs();
  if (!array.starts_with("arr_") || inputs.empty() ||
      std::ranges::count(inputs, array, &TensorSpec::name) != 0)
    return inputs[signature.indexOf(array)];
  if (inputs.size() == 1 && array == kFirstUnnamed)
    return inputs.front();
  std::string keywords;
  for (const TensorSpec &input : inputs)
    keywords += ", " + input.name + "=...";
  throw Error(
      "it was saved without a name; name each input, as in numpy.savez(file" +
      keywords + ")");
}

} // namespace

Tensor parseValue(const std::string &input, const std::string &value,
                  bool wantsStrings) {
  std::string place = "the input '" + input + "': ";
  if (value.ends_with(".npz"))
    throw Error(place + "'" + value +
                "' is a .npz archive of arrays by name; give it to --inputs, "
                "or give this input a .npy file");
  try {
    return readOrParse(value, wantsStrings);
  } catch (const Error &error) {
    throw Error(place + error.what() +
                    (wantsStrings
                         ? "; to pass it as one string, put it in double "
                           "quotes, as in --input '" +
                               input + "=\"text\"'"
                         : ""),
                error.kind());
  }
}

NamedTensors gatherInputs(const Signature &signature, const std::string &file,
                          const std::map<std::string, std::string> &values) {
  NamedTensors tensors;
  for (const auto &[input, value] : values) {
    const TensorSpec &spec = signature.inputs()[signature.indexOf(input)];
    tensors[input] =
        value.starts_with('@')
            ? readFiles(spec, value)
            : parseValue(input, value, spec.dtype == DType::String);
  }
  if (file.empty())
    return tensors;

  // A small file may unpack to gigabytes, so shapes are checked first.
  auto isWanted = [&](const std::string &array, const Shape &shape) {
    const TensorSpec &input = inputFor(signature, array);
    if (values.contains(input.name))
      return false;
    if (!input.admits(shape))
      throw Error("the input '" + input.name + "' must be " + toString(input) +
                  ", but the array would be " +
                  toString({array, input.dtype, shape}));
    return true;
  };
  for (const auto &[array, tensor] : readNpz(file, isWanted))
    if (const std::string &input = inputFor(signature, array).name;
        !tensors.emplace(input, tensor).second)
      throw Error("'" + file + "' has two arrays for the input '" + input +
                  "'; save one");
  return tensors;
}

} // namespace statelift
