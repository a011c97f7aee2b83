#include "Standalone/Program.h"

#include "Exec/Serialization.h"
#include "Standalone/Reserve.h"

#include <algorithm>
#include <mutex>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

namespace statelift::standalone {
namespace {

using exec::Image;

exec::CpuFeatures featuresOfThisProcessor() {
  exec::CpuFeatures present = 0;
#if defined(__x86_64__)
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0, savedState = 0;
  if (__get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_OSXSAVE) != 0)
    asm volatile("xgetbv" : "=a"(savedState), "=d"(edx) : "c"(0));
  for (size_t index = 0; index < std::size(exec::kX86Features); ++index) {
    const exec::X86Feature &feature = exec::kX86Features[index];
    if (__get_cpuid_count(feature.leaf, 0, &eax, &ebx, &ecx, &edx) &&
        (feature.savedState & ~savedState) == 0)
      present |=
          ((feature.reported == feature.Ebx ? ebx : ecx) >> feature.bit & 1)
          << index;
  }
#endif
  return present;
}

} // namespace

std::shared_ptr<Program> Program::share(const Contents &contents) {
  static constinit std::mutex mutex;
  static constinit std::weak_ptr<Program> current;
  std::scoped_lock lock(mutex);
  if (auto known = current.lock())
    return known;

  auto image = exec::deserialize<Image>(contents.image);
  auto fitting = std::ranges::find_if(
      image.generations, [present = featuresOfThisProcessor()](auto needed) {
        return (needed & ~present) == 0;
      });
  if (fitting == image.generations.end())
    return nullptr;
  size_t generation = fitting - image.generations.begin();
  auto program =
      std::make_shared<Program>(std::move(image), generation, contents);
  current = program;
  return program;
}

Program::Program(Image read, size_t generation, const Contents &contents)
    : image(std::move(read)) {
  for (int64_t bytes : image.dataBytes) {
    auto piece = std::make_shared<exec::Constant>();
    piece->storage = Tensor(DType::UInt8, {bytes}, contents.data[data.size()]);
    SharedResults::markUnchanging(piece->derived);
    data.push_back(std::move(piece));
  }
  for (Image::Signature &signature : image.signatures)
    for (Image::Variant &variant : signature.variants) {
      std::vector<Image::Code> &codes = variant.codes;
      std::swap(codes[std::min(generation, codes.size() - 1)], codes.front());
      codes.resize(1);
      auto &[listing, firstRoutine, constants] = codes.front();
      for (size_t index = 0; index < listing.routines.size(); ++index)
        listing.routines[index].entry = contents.routines[firstRoutine + index];
      for (size_t index = 0; index < constants.size(); ++index)
        listing.constants[index] = data[constants[index]];
    }
  for (const Image::Variable &variable : image.variables)
    for (const std::string &key : variable.keys)
      byKey.emplace_back(key, &variable);
  std::ranges::sort(byKey);

  Reserve reserve = reserveFor(image);
  results.emplace(reserve.shared);
  heapBytes = reserve.ofEachHandle;
}

const Image::Variable *Program::find(std::string_view key) const {
  auto found = std::ranges::lower_bound(
      byKey, key, {}, [](const auto &entry) { return entry.first; });
  return found != byKey.end() && found->first == key ? found->second : nullptr;
}

} // namespace statelift::standalone
