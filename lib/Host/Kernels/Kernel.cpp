#include "Host/Kernels/Kernel.h"

namespace statelift::host {

Datum &KernelCall::input(int64_t index) const {
  require(-numInputs() <= index && index < numInputs(),
          "it has too few inputs");
  return inputs[index < 0 ? index + numInputs() : index];
}

const Tensor &KernelCall::operator[](int64_t index) const {
  auto *tensor = std::get_if<Tensor>(&input(index));
  require(tensor, "input ", index, " is a handle, a list or an optional, ",
          "but must be a tensor");
  return *tensor;
}

std::span<const std::string> KernelCall::strings(int64_t index) const {
  const Tensor &tensor = (*this)[index];
  require(tensor.dtype() == DType::String, "input ", index, " is ",
          tensor.dtype(), ", but must be strings");
  return tensor.strings();
}

const std::string &KernelCall::string(int64_t index) const {
  requireRanks({0}, index);
  return strings(index).front();
}

Shape KernelCall::integers(int64_t index) const {
  const Tensor &tensor = (*this)[index];
  require(isInteger(tensor.dtype()), "input ", index, " is ", tensor.dtype(),
          ", but must be integers");
  if (tensor.dtype() == DType::Int32)
    return {tensor.as<int32_t>().begin(), tensor.as<int32_t>().end()};
  Tensor wide = convertFaithfully(tensor, DType::Int64);
  std::span<int64_t> values = wide.as<int64_t>();
  return {values.begin(), values.end()};
}

int64_t KernelCall::integer(int64_t index) const {
  require((*this)[index].size() == 1, "input ", index, " has shape ",
          (*this)[index].shape(), ", but must be a scalar");
  return integers(index).front();
}

void KernelCall::requireRanks(std::initializer_list<RankRange> ranks,
                              int64_t first) const {
  int64_t index = first < 0 ? first + numInputs() : first;
  for (RankRange range : ranks) {
    if (const Shape &shape = (*this)[index].shape();
        !range.contains(shape.size()))
      range.refuse(text("input ", index), shape);
    ++index;
  }
}

Tensor integerTensor(DType dtype, Shape shape, ArrayRef<int64_t> values) {
  Tensor wide(DType::Int64, std::move(shape), values.data());
  require(wide.size() == std::ssize(values), values.size(),
          " integers do not fill the shape ", wide.shape());
  return dtype == DType::Int64 ? wide.clone() : convertFaithfully(wide, dtype);
}

Tensor integerVector(ArrayRef<int64_t> values, DType dtype) {
  return integerTensor(dtype, {std::ssize(values)}, values);
}

Tensor stringTensor(Shape shape, std::vector<std::string> values) {
  Tensor tensor(DType::String, std::move(shape));
  require(tensor.size() == std::ssize(values), values.size(),
          " strings do not fill the shape ", tensor.shape());
  std::ranges::move(values, tensor.strings().begin());
  return tensor;
}

Tensor stringVector(ArrayRef<StringRef> values) {
  Tensor tensor(DType::String, {std::ssize(values)});
  for (auto [string, value] : llvm::zip(tensor.strings(), values))
    string += value;
  return tensor;
}

Tensor zeros(DType dtype, Shape shape) {
  Tensor tensor(dtype, std::move(shape));
  if (dtype != DType::String)
    std::fill_n(tensor.data(), tensor.byteSize(), std::byte{0});
  return tensor;
}

Tensor reshaped(const Tensor &tensor, Shape shape) {
  require(numElements(shape) == tensor.size(), "a tensor of shape ",
          tensor.shape(), " cannot take the shape ", shape);
  return {tensor.dtype(), std::move(shape), tensor.data(),
          std::make_shared<Tensor>(tensor)};
}

void copyElements(const Tensor &from, int64_t fromIndex, const Tensor &to,
                  int64_t toIndex, int64_t count) {
  require(from.dtype() == to.dtype(), "it is given ", from.dtype(),
          " where it needs ", to.dtype());
  size_t size = sizeOf(from.dtype());
  if (from.dtype() == DType::String)
    std::copy_n(from.strings().begin() + fromIndex, count,
                to.strings().begin() + toIndex);
  else
    std::copy_n(from.data() + fromIndex * size, count * size,
                to.data() + toIndex * size);
}

void repeatElements(const Tensor &from, const Tensor &to, int64_t toIndex,
                    int64_t count) {
  // What is filled doubles in each step.
  int64_t filled = std::min(from.size(), count);
  copyElements(from, 0, to, toIndex, filled);
  for (; 0 < filled && filled < count; filled *= 2)
    copyElements(to, toIndex, to, toIndex + filled,
                 std::min(filled, count - filled));
}

} // namespace statelift::host
