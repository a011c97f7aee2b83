#include "Standalone/Reserve.h"

#include <algorithm>

namespace statelift::standalone {
namespace {

using namespace exec;

/// For messages, and the small things that have no term of their own.
constexpr size_t kBaseBytes = 256 << 10;
/// For the blocks that kernels size by the caches, and not by their operands.
constexpr size_t kKernelScratchBytes = 16 << 20;
/// For the bookkeeping of one array or one kernel.
constexpr size_t kItemBytes = 4 << 10;
/// A weight may be packed with padding, once for each stride of a transposed
/// convolution's edges, and be examined.
constexpr size_t kCopiesPerWeight = 8;
/// Transforms, sorts and factorizations work on padded and widened copies.
constexpr size_t kCopiesPerOperand = 32;
/// A variable has its value, a snapshot, and a log that grows by doubling.
constexpr size_t kCopiesPerVariable = 6;

class Estimate {
public:
  void add(const Listing &listing, std::span<const Instruction> block) {
    for (const Instruction &instruction : block) {
      if (instruction.kind == Instruction::Kind::Library)
        addLibraryCall(listing, instruction);
      if (instruction.kind == Instruction::Kind::Derive) {
        const Derivation &derivation = listing.derivations[instruction.index];
        derived += 2 * derivation.recipe.size() + kItemBytes +
                   2 * sizeof(uint64_t) * derivation.numSources;
        for (int64_t bytes : derivation.resultBytes)
          derived += 2 * bytes + kItemBytes;
      }
      for (const std::vector<Instruction> &inner : instruction.blocks)
        add(listing, inner);
    }
  }

  size_t derived = 0, scratch = 0;

private:
  void addLibraryCall(const Listing &listing, const Instruction &instruction) {
    const LibraryCall &call = listing.libraryCalls[instruction.index];
    if (std::holds_alternative<SaveAll>(call) ||
        std::holds_alternative<SaveWindows>(call))
      return;
    bool isProduct = std::holds_alternative<Contraction>(call) ||
                     std::holds_alternative<Depthwise>(call) ||
                     std::holds_alternative<Winograd>(call);
    size_t all = 0;
    for (const Buffer &buffer : operandsOf(listing, instruction)) {
      bool isTemporary = buffer.home == Buffer::Home::Arena;
      size_t bytes = isTemporary ? listing.temporaries[buffer.position].bytes
                                 : buffer.bytes;
      all += bytes;
      if (isProduct && !isTemporary)
        derived += kCopiesPerWeight * (bytes + kItemBytes);
    }
    if (scratch == 0)
      scratch = kKernelScratchBytes;
    scratch += (isProduct ? 2 : kCopiesPerOperand) * all + kItemBytes;
  }

  /// An instruction's operands end where the next one's begin.
  std::span<const Buffer> operandsOf(const Listing &listing,
                                     const Instruction &instruction) {
    if (std::exchange(indexed, &listing) != &listing) {
      starts.assign(1, listing.operands.size());
      addStarts(listing.instructions);
      std::ranges::sort(starts);
    }
    size_t end = *std::ranges::upper_bound(starts, instruction.operands);
    return std::span(listing.operands)
        .subspan(instruction.operands, end - instruction.operands);
  }

  void addStarts(std::span<const Instruction> block) {
    for (const Instruction &instruction : block) {
      starts.push_back(instruction.operands);
      for (const std::vector<Instruction> &inner : instruction.blocks)
        addStarts(inner);
    }
  }

  const Listing *indexed = nullptr;
  std::vector<size_t> starts;
};

} // namespace

Reserve reserveFor(const Image &image) {
  Estimate all, fixed;
  size_t own = kBaseBytes;
  std::vector<int64_t> registers;
  for (const Image::Signature &signature : image.signatures) {
    for (const Image::Variant &variant : signature.variants) {
      const Listing &listing = variant.codes.front().listing;
      all.add(listing, listing.instructions);
      if (signature.numOpenSizes == 0)
        fixed.add(listing, listing.instructions);
    }
    if (signature.numOpenSizes != 0)
      continue;
    for (auto [kind, index] : signature.arguments)
      if (kind == Image::Argument::Kind::WrittenVariable)
        own +=
            kCopiesPerVariable * image.dataBytes[image.variables[index].data] +
            kItemBytes;
    // An input is copied if an output overlaps it.
    const Image::Variant &only = signature.variants.front();
    only.sizes.run({}, registers);
    for (size_t input = 0; input < signature.numInputs; ++input)
      own += 2 * registers[only.arrayBytes[input]] + kItemBytes;
  }
  return {kBaseBytes + all.derived, own + fixed.derived + fixed.scratch};
}

} // namespace statelift::standalone
