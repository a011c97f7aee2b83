// Hashing strings. Trained weights depend on every bit of these.

#include "Host/Kernels/Strings/Hashes.h"

#include "Host/Kernels/Strings/Common.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SipHash.h"

#include <cstring>
#include <farmhash.h>

namespace statelift::host {
namespace {

static_assert(std::endian::native == std::endian::little);

template <typename Hash>
HostKernel toBuckets(Setup &s, Hash hash) {
  int64_t buckets = s.intAttr("num_buckets");
  require(buckets > 0, "it has ", buckets, " buckets, but needs at least one");
  return [=](KernelCall &c) {
    return mapStrings(
        c, [&](StringRef string) -> int64_t { return hash(string) % buckets; });
  };
}

HostKernel toKeyedBuckets(Setup &s) {
  return toBuckets(s, [key = s.intsAttr("key")](StringRef bytes) {
    return sipHash(bytes, key);
  });
}

/// Hashes the bytes of each row. In a row of strings, each string is first
/// replaced by its own hash.
Data fingerprint(KernelCall &c) {
  require(c.string(1) == "farmhash64", "its method is ", excerpt(c.string(1)),
          ", but must be \"farmhash64\"");
  Tensor data = c[0];
  require(!data.shape().empty(), "its input must have a batch dimension");
  int64_t rows = data.shape().front();
  if (data.dtype() == DType::String) {
    data = std::get<Tensor>(mapStrings(c, farmHash).front());
    if (data.size() == rows)
      return {Tensor(DType::UInt8, {rows, 8}, data.data()).clone()};
  }
  Tensor result(DType::UInt8, {rows, 8});
  for (int64_t row = 0; row < rows; ++row) {
    size_t size = data.byteSize() / rows;
    uint64_t hash = farmHash(data.bytes().substr(row * size, size));
    std::memcpy(result.data() + row * 8, &hash, 8);
  }
  return {result};
}

} // namespace

uint64_t farmHash(StringRef bytes) {
  return util::Fingerprint64(bytes.data(), bytes.size());
}

uint64_t sipHash(StringRef bytes, ArrayRef<int64_t> key) {
  require(key.size() == 2, "its key must be two integers");
  uint8_t keyBytes[16];
  uint8_t hash[8];
  std::memcpy(keyBytes, key.data(), sizeof keyBytes);
  llvm::getSipHash_2_4_64(llvm::arrayRefFromStringRef(bytes), keyBytes, hash);
  return std::bit_cast<uint64_t>(hash);
}

void addHashKernels(KernelTable &ops) {
  ops.add("StringToHashBucket",
          [](Setup &s) { return toBuckets(s, murmurHash); });
  ops.add("StringToHashBucketFast",
          [](Setup &s) { return toBuckets(s, farmHash); });
  ops.add("StringToHashBucketStrong", toKeyedBuckets);
  ops.addPlain("Fingerprint", fingerprint);
}

} // namespace statelift::host
