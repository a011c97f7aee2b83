#include "Driver/Code.h"

#include "Base/Memory.h"

namespace statelift {
namespace {

bool hasElements(const Tensor &tensor, const Tensor &wanted) {
  return tensor && tensor.bytes() == wanted.bytes();
}

bool bindElements(const Tensor &tensor, const Code::Argument &argument,
                  std::vector<int64_t> &open) {
  if (argument.isElementOpen.empty() || !tensor)
    return hasElements(tensor, argument.value);
  for (int64_t index = 0; index < tensor.size(); ++index)
    if (argument.isElementOpen[index])
      open.push_back(std::get<int64_t>(tensor.get(index)));
    else if (tensor.get(index) != argument.value.get(index))
      return false;
  return true;
}

int64_t lastOf(const Tensor &tensor) {
  return std::get<int64_t>(tensor.get(tensor.size() - 1));
}

bool bindLast(const Tensor &tensor, const Code::Argument &argument,
              std::vector<int64_t> &open) {
  // The guard on an open length has not been checked yet.
  if (!tensor || tensor.size() == 0)
    return false;
  if (argument.isLastOpen)
    open.push_back(lastOf(tensor));
  return argument.isLastOpen || lastOf(tensor) == argument.last;
}

bool bindArgument(const Operand &operand, const Code::Argument &argument,
                  std::vector<int64_t> &open) {
  const Tensor *tensor = operand.tensor;
  // A variable that has no value is passed as an empty tensor.
  if (!tensor)
    return argument.shape == Shape{0} && !argument.value &&
           argument.dtype == operand.variable->spec.dtype;
  if (tensor->dtype() != argument.dtype ||
      tensor->shape().size() != argument.shape.size() ||
      argument.isUnwritten != (operand.derived != nullptr))
    return false;
  for (auto [size, wanted] : llvm::zip(tensor->shape(), argument.shape))
    if (wanted == kOpenSize)
      open.push_back(size);
    else if (size != wanted)
      return false;
  if (argument.last)
    return bindLast(*tensor, argument, open);
  return !argument.value || bindElements(*tensor, argument, open);
}

} // namespace

Shape Code::Result::shapeFor(const BoundSizes &sizes) const {
  Shape shape = sample;
  for (auto [dimension, source] : open)
    shape[dimension] = sizes.registers[source];
  return shape;
}

bool Code::bind(ArrayRef<Operand> operands, BoundSizes &sizes) const {
  sizes.open.clear();
  for (auto [operand, argument] : llvm::zip(operands, arguments))
    if (!bindArgument(operand, argument, sizes.open))
      return false;
  return sizes.open.empty() || program.run(sizes.open, sizes.registers);
}

void Code::restrictTo(ArrayRef<Operand> operands) {
  for (auto [operand, argument] : llvm::zip(operands, arguments)) {
    if (operand.tensor)
      argument.shape = operand.tensor->shape();
    if (!std::exchange(argument.isElementOpen, {}).empty())
      argument.value = operand.tensor->clone();
    if (std::exchange(argument.isLastOpen, false))
      argument.last = lastOf(*operand.tensor);
  }
}

void Code::requireMemoryForResults(const BoundSizes &sizes) const {
  uint64_t bytes = 0;
  for (const std::optional<Result> &result : results)
    bytes += result
                 ? numElements(result->shapeFor(sizes)) * sizeOf(result->dtype)
                 : 0;
  requireMemory(bytes, 1, "the ", bytes, " bytes of its results");
}

bool Code::repeats(const exec::WrongGuess &wrong) const {
  return llvm::any_of(guesses, [&](const Guess &guess) {
    return guess.site == wrong.guess.site && guess.size != wrong.actual;
  });
}

bool Code::wasGuessedFrom(ArrayRef<Operand> operands) const {
  return llvm::all_of(llvm::zip(operands, samples), [](auto pair) {
    auto [operand, sample] = pair;
    return !operand.tensor ||
           (operand.tensor->shape() == sample.shape() &&
            (!sample || hasElements(*operand.tensor, sample)));
  });
}

} // namespace statelift
