// What the reader and the writer of checkpoints must agree on.
#pragma once

#include "IR/Mlir.h"
#include "SavedModel/Checkpoint/SavedPart.h"
#include "SavedModel/Graph/saved_model.pb.h"

namespace statelift {

/// The paths of the index and of a data file, relative to the model's folder.
inline constexpr std::string_view kCheckpointIndex =
    "variables/variables.index";
std::string shardName(int shard, int count);

class Crc32c {
public:
  void add(StringRef bytes);
  /// The checksum covers a string's length as an integer, not as it is stored.
  void addLength(uint64_t length);
  /// The form in which LevelDB and checkpoints store a checksum.
  uint32_t masked() const { return std::rotr(~state, 15) + 0xa282ead8; }

private:
  uint32_t state = ~0U;
};

/// The key under which one slice of a partitioned tensor is stored.
std::string sliceKey(const std::string &name,
                     const proto::BundleEntry::Slice &slice);
/// Returns an empty optional unless the slice lies within a tensor of the shape
/// `whole`.
std::optional<SavedPart> partOf(const proto::BundleEntry::Slice &slice,
                                const Shape &whole);

} // namespace statelift
