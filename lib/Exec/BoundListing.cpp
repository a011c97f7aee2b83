#include "Exec/BoundListing.h"

#include "Exec/Executable.h"

namespace statelift::exec {

BoundListing::BoundListing(const Listing &original) : original(original) {
  const std::vector<OpenNumber> &open = original.openNumbers;
  if (open.empty())
    return;
  size_t position = 0;
  visitSizes(copy.emplace(original), [&](int64_t &number) {
    if (places.size() < open.size() && open[places.size()].position == position)
      places.push_back(&number);
    ++position;
  });
}

void BoundListing::bind(std::span<const int64_t> openSizes) {
  if (places.empty())
    return;
  if (!original.sizeProgram.run(openSizes, registers))
    throw FormulaOverflow();
  for (size_t index = 0; index < places.size(); ++index)
    *places[index] = registers[original.openNumbers[index].source];
}

} // namespace statelift::exec
