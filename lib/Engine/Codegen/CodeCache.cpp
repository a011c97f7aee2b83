#include "Engine/Codegen/CodeCache.h"

#include "Base/Machine.h"
#include "Engine/Codegen/DiskCache.h"
#include "Engine/Codegen/NativeCode.h"
#include "llvm/Target/TargetMachine.h"

#include <future>
#include <list>
#include <mutex>

namespace statelift::engine {
namespace {

using exec::LoadedRoutine;

constexpr size_t kMaxCachedRoutines = 2048;
/// What a routine costs LLVM beyond its operations, in operations.
constexpr double kRoutineOverhead = 30;
/// The smallest batch takes about as long to compile as to set up. The largest
/// bounds the memory that LLVM takes.
constexpr double kMinBatchSize = 150;
constexpr double kMaxBatchSize = 10000;

/// An LRU cache of routines. An executable keeps its own alive after eviction.
class RecentRoutines {
public:
  LoadedRoutine find(StringRef key) {
    std::scoped_lock lock(mutex);
    auto found = positions.find(key);
    if (found == positions.end()) {
      ++misses;
      return {};
    }
    entries.splice(entries.begin(), entries, found->second);
    return found->second->second;
  }

  void add(StringRef key, const LoadedRoutine &routine) {
    std::scoped_lock lock(mutex);
    if (positions.contains(key))
      return;
    entries.emplace_front(key, routine);
    positions[entries.front().first] = entries.begin();
    if (entries.size() > kMaxCachedRoutines) {
      positions.erase(entries.back().first);
      entries.pop_back();
    }
  }

  std::atomic<int64_t> misses = 0;

private:
  using Entries = std::list<std::pair<std::string, LoadedRoutine>>;

  std::mutex mutex;
  Entries entries;
  DenseMap<StringRef, Entries::iterator> positions;
};

RecentRoutines &recentRoutines() {
  // Never destroyed, since other threads may outlast the static destructors.
  static auto *recent = new RecentRoutines;
  return *recent;
}

/// Routines that are compiled as one module.
struct Batch {
  std::vector<const Routine *> routines;
  double size = 0;
  std::string key;
  std::optional<std::string> object;
};

/// Splits the routines into batches: the largest first, each into the smallest
/// batch so far. Batches are the keys of the disk cache, so they must not
/// depend on the number of threads.
std::vector<Batch> splitIntoBatches(std::vector<const Routine *> routines) {
  double total = 0;
  for (const Routine *routine : routines)
    total += routine->size + kRoutineOverhead;
  double count =
      std::max(std::min<double>(usableCores(), total / kMinBatchSize),
               std::ceil(total / kMaxBatchSize));
  std::vector<Batch> batches(
      std::min(static_cast<size_t>(count), routines.size()));
  std::ranges::sort(routines, {}, [](const Routine *routine) {
    return std::pair(-routine->size, routine);
  });
  for (const Routine *routine : routines) {
    Batch &batch = *std::ranges::min_element(batches, {}, &Batch::size);
    batch.routines.push_back(routine);
    batch.size += routine->size + kRoutineOverhead;
    batch.key += std::to_string(routine->key.size()) + ':' + routine->key;
  }
  return batches;
}

/// Compiles on threads of its own that end, so that the process can fork
/// afterwards.
void compile(ArrayRef<Batch *> batches, int threads,
             function_ref<std::string(const Batch &, ModuleOp)> objectOf) {
  std::atomic<size_t> next = 0;
  auto work = [&] {
    for (size_t index = next++; index < batches.size(); index = next++) {
      Batch &batch = *batches[index];
      MLIRContext context(MLIRContext::Threading::DISABLED);
      batch.object = objectOf(batch, *emitRoutines(&context, batch.routines));
    }
  };
  // Where no thread can be started, this one does all the work.
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min<size_t>(threads, batches.size()))
    helpers.push_back(
        std::async(std::launch::async | std::launch::deferred, work));
  work();
  for (std::future<void> &helper : helpers)
    helper.get();
}

} // namespace

std::vector<LoadedRoutine> loadRoutines(ArrayRef<Routine> routines,
                                        int threads) {
  std::vector<LoadedRoutine> loaded;
  std::vector<const Routine *> missing;
  for (const Routine &routine : routines)
    if (!loaded.emplace_back(recentRoutines().find(routine.key)).entry)
      missing.push_back(&routine);
  if (missing.empty())
    return loaded;

  std::vector<Batch> batches = splitIntoBatches(std::move(missing));
  std::vector<Batch *> uncompiled;
  for (Batch &batch : batches) {
    batch.object = readFromDiskCache(batch.key);
    if (!batch.object)
      uncompiled.push_back(&batch);
  }
  compile(uncompiled, threads, [](const Batch &batch, ModuleOp loops) {
    std::string object = compileForHost(loops);
    writeToDiskCache(batch.key, object);
    return object;
  });

  for (const Batch &batch : batches) {
    auto code = std::make_shared<const NativeCode>(*batch.object);
    for (auto [index, routine] : llvm::enumerate(batch.routines)) {
      LoadedRoutine &result = loaded[routine - routines.data()];
      result = {reinterpret_cast<exec::EntryPoint>(
                    code->addressOf(routineName(index))),
                code};
      recentRoutines().add(routine->key, result);
    }
  }
  return loaded;
}

std::vector<std::string> compileRoutines(ArrayRef<Routine> routines,
                                         const Processor &processor,
                                         StringRef prefix, int threads) {
  auto all = llvm::make_pointer_range(routines);
  std::vector<Batch> batches = splitIntoBatches({all.begin(), all.end()});
  compile(llvm::to_vector(llvm::make_pointer_range(batches)), threads,
          [&](const Batch &batch, ModuleOp loops) {
            for (auto [index, routine] : llvm::enumerate(batch.routines)) {
              auto function =
                  loops.lookupSymbol<LLVM::LLVMFuncOp>(routineName(index));
              function.setName(prefix.str() +
                               std::to_string(routine - routines.data()));
              function.setTuneCpu(processor.tuning);
            }
            return compileFor(*processor.makeMachine(), loops);
          });
  std::vector<std::string> objects;
  for (Batch &batch : batches)
    objects.push_back(std::move(*batch.object));
  return objects;
}

int64_t numRoutinesMissed() { return recentRoutines().misses; }

} // namespace statelift::engine
