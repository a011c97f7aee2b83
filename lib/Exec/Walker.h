#pragma once

#include "Exec/BoundListing.h"

namespace statelift::exec {

/// Interprets a listing, for one call at a time. It keeps the addresses of all
/// operands in one array from call to call, so that an instruction costs little
/// more than an indirect call.
class Walker {
public:
  /// The listing must outlive the walker.
  explicit Walker(const Listing &listing);

  /// Sets the listing's numbers, the kernels and the arena up for a call.
  /// Returns false if they were so already.
  bool bind(std::span<const int64_t> openSizes);
  /// Returns the size of the arena that the bound call needs.
  int64_t arenaBytes() const { return layout.bytes(); }

  /// The instruction of the check that has ended a call, or null. It is not
  /// thrown, since throwing allocates.
  using Failed = const Instruction *;

  /// `addresses` and the other exceptions are those of Executable::run.
  [[nodiscard]] Failed run(std::span<void *const> addresses, std::byte *arena,
                           const CallOptions &options);
  /// These read the check's witnesses, so the arena must be as `run` left it.
  std::string messageOf(const Instruction &failed) const;
  [[noreturn]] void failCheck(const Instruction &failed) const;
  /// Frees the derived results that the last call had to compute for itself.
  void freeUncachedResults() noexcept { uncached.clear(); }

private:
  struct LoopContext;

  /// An operand whose address changes, and the index that it is found by.
  struct Relocation {
    size_t operand;
    size_t index;
  };
  struct DerivationState {
    DerivedSlot slot;
    std::vector<DerivedSource> sources;
    /// The operands that are its results.
    std::vector<Relocation> uses;
  };

  Failed walk(std::span<const Instruction> block);
  Failed execute(const Instruction &instruction);
  void callKernel(const Instruction &call) const;
  Failed callLoop(const Instruction &call);
  void callLibrary(const Instruction &call);
  Failed runTogether(std::span<const Instruction> loops);
  Failed runLoop(const Instruction &loop);
  void derive(const Instruction &instruction);
  DerivedSource sourceAt(size_t operand) const;
  bool isCancelled() const;

  BoundListing bound;
  const Listing &listing = bound.get();
  ArenaLayout layout{listing.temporaries};
  /// The open sizes that all is set up for, if `isBound`.
  std::vector<int64_t> boundSizes;
  bool isBound = false;
  std::vector<void *> operands;
  std::vector<Relocation> operandsInArena;
  std::vector<Relocation> operandsOfCaller;
  /// The arena that the operands point into.
  std::byte *currentArena = nullptr;
  std::vector<std::unique_ptr<LibraryKernel>> kernels;
  std::vector<DerivationState> derivations;

  // The rest belongs to the call that is running.
  const CallOptions *options = nullptr;
  uint64_t callId = 0;
  /// For each derived result, what is derived from it in turn, or null if the
  /// result is not cached.
  std::vector<DerivedValues *> derivedFromResult;
  std::vector<DerivedResults> uncached;
  bool isDeriving = false;
};

} // namespace statelift::exec
