#pragma once

#include "Engine/Codegen/Processor.h"
#include "Exec/Image.h"
#include "Export/Native/Linker.h"
#include "Export/Native/SizeDomain.h"
#include "Export/Native/Stubs.h"
#include "Export/Signature.h"

#include <deque>

namespace statelift::native {

/// Compiles signatures, and gathers all that a library holds of the model.
class ImageBuilder {
public:
  /// The snapshot must outlive this. Every function throws Error.
  ImageBuilder(State &snapshot, ArrayRef<const Variable *> variables,
               ArrayRef<engine::Processor> processors, int threads);

  /// Returns the signature's function, which has no symbols yet.
  Function add(ModuleSignature &signature, const BundleOptions &options);

  exec::Image image;
  Symbols symbols;
  std::vector<LinkJob::Data> data;
  std::vector<std::string> objects;

private:
  /// A signature that is being compiled.
  struct Draft {
    ModuleSignature &source;
    const BundleOptions &options;
    Function function;
    exec::Image::Signature compiled;
    /// These get a domain wherever the model takes them: usual sizes, and empty
    /// batches.
    std::vector<Shape> expected;
    /// The samples of other domains that the model may have.
    std::deque<Shape> neighbours;
    /// What one lowering is taken to cost, and how many there have been.
    size_t opsPerLowering = 0, numLowerings = 0;

    bool hasCode(const Shape &sizes) const;
  };

  /// Returns the index of the new piece of data.
  size_t addData(const Tensor &tensor);
  void requireLinkable() const;
  /// Adds the domain that has `samples`, with its variants. Without them it is
  /// the first, which also decides the function's arrays.
  void addDomain(Draft &draft, const std::optional<Shape> &samples);
  /// Adds the domains of the expected sizes and, if the signature is small,
  /// of neighbours.
  void addOtherDomains(Draft &draft);
  void addArguments(const LoweredSignature &lowered, Draft &draft) const;
  void addVariant(const LoweredSignature &lowered, Draft &draft);

  State &snapshot;
  ArrayRef<engine::Processor> processors;
  int threads;
  DenseMap<const Variable *, size_t> indexOfVariable;
  /// The keys keep the constants' bytes alive.
  std::map<std::shared_ptr<exec::Constant>, size_t> dataOfConstant;
  int64_t storedBytes = 0;
};

} // namespace statelift::native
