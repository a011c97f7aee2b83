#pragma once

#include "Exec/Image.h"
#include "Standalone/SharedResults.h"

namespace statelift::standalone {

/// What the compiler has linked in beside the runtime.
struct Contents {
  const uint8_t *image;
  const void *const *data;
  const exec::EntryPoint *routines;
};

/// What all the handles of a library share. Only its cache ever changes.
class Program {
public:
  /// Returns the program that other handles have, or else reads it. Returns
  /// null if this processor cannot run it.
  static std::shared_ptr<Program> share(const Contents &contents);

  Program(exec::Image image, size_t generation, const Contents &contents);

  /// Returns null if there is no such key.
  const exec::Image::Variable *find(std::string_view key) const;

  /// Each variant has only its code for this processor, which is complete.
  exec::Image image;
  std::vector<std::shared_ptr<exec::Constant>> data;
  std::optional<SharedResults> results;
  /// The most that the fixed-shape calls of one handle may allocate.
  size_t heapBytes = 0;

private:
  std::vector<std::pair<std::string_view, const exec::Image::Variable *>> byKey;
};

} // namespace statelift::standalone
