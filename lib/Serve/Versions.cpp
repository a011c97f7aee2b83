#include "Serve/Versions.h"

#include "Serve/Deadline.h"
#include "Serve/Log.h"
#include "Text/Llvm.h"
#include "llvm/Support/FileSystem.h"

#include <malloc.h>
#include <set>

namespace fs = std::filesystem;

namespace statelift::serve {
namespace {

using Folders = std::map<int64_t, fs::path, std::greater<>>;

bool isSavedModel(const fs::path &folder) {
  std::error_code absent;
  return fs::exists(folder / "saved_model.pb", absent) ||
         fs::exists(folder / "saved_model.pbtxt", absent);
}

/// Returns the numbered folders that have a graph, highest first.
Folders versionsIn(const fs::path &folder) {
  Folders versions;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error))
    if (int64_t number = 0;
        !StringRef(entry->path().filename()).getAsInteger(10, number) &&
        number >= 0 && isSavedModel(*entry))
      versions[number] = *entry;
  return versions;
}

std::string stampOf(const fs::path &folder) {
  std::set<std::string> files;
  std::error_code error, vanished;
  for (fs::recursive_directory_iterator entry(folder, error), end;
       !error && entry != end; entry.increment(error))
    files.insert(
        text(entry->path(), entry->file_size(vanished), " ",
             static_cast<int>(entry->status(vanished).permissions()), " ",
             entry->last_write_time(vanished).time_since_epoch().count()));
  return quotedList(files);
}

/// Hashes the graph, the assets, and the index that has the weights' checksums.
std::string digestOf(const fs::path &folder) {
  std::set<fs::path> files{folder / "saved_model.pb",
                           folder / "saved_model.pbtxt",
                           folder / "variables/variables.index"};
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder / "assets", error), end;
       !error && entry != end; entry.increment(error))
    files.insert(entry->path());
  std::string digest;
  for (const fs::path &file : files)
    if (fs::is_regular_file(file, error))
      if (auto hash = llvm::sys::fs::md5_contents(file.native()))
        digest += hash->digest().str();
  return digest;
}

} // namespace

void Versions::start() {
  Folders folders =
      isSavedModel(options.model) ? Folders() : versionsIn(options.model);
  isFolderOfVersions = !folders.empty();
  if (!isFolderOfVersions)
    return makeCurrent(loadVersion(1, options.model, options));
  for (const auto &[number, folder] : folders)
    if (tryToLoad(number, folder))
      return;
  fail("no version in ", fs::path(options.model), " loads");
}

void Versions::refresh() {
  if (!isFolderOfVersions)
    return;
  Folders folders = versionsIn(options.model);
  std::unique_lock lock(mutex);
  std::erase_if(candidates,
                [&](auto &entry) { return !folders.contains(entry.first); });
  size_t numFreed = std::erase_if(
      earlier, [](auto &entry) { return entry.second.expired(); });
  lock.unlock();
  // The allocator would keep all the memory of their weights.
  if (numFreed > 0)
    malloc_trim(0);
  for (const auto &[number, folder] : folders) {
    if (number == current->number)
      return reloadIfReplaced(folder);
    if (isWorthTrying(number, folder) && tryToLoad(number, folder))
      return log("version ", number, " now takes the requests");
  }
}

bool Versions::isWorthTrying(int64_t number, const fs::path &folder) {
  std::string stamp = stampOf(folder);
  std::scoped_lock lock(mutex);
  Candidate &candidate = candidates[number];
  // A vocabulary has no checksum, so a copy that is under way shows only in
  // that its files change from one look to the next.
  if (candidate.stamp == stamp)
    return candidate.error.empty();
  candidate = {stamp};
  return false;
}

void Versions::reloadIfReplaced(const fs::path &folder) {
  int64_t number = current->number;
  if (std::string stamp = stampOf(folder); stamp != currentStamp) {
    if (!isWorthTrying(number, folder))
      return;
    // The shared state must outlast a copy of the same files, or a `touch`.
    if (digestOf(folder) != currentDigest) {
      if (tryToLoad(number, folder))
        log("version ", number, " was replaced, and has been loaded again");
      return;
    }
    currentStamp = stamp;
  }
  std::scoped_lock lock(mutex);
  candidates.erase(number);
}

bool Versions::tryToLoad(int64_t number, const fs::path &folder) {
  std::string stamp = stampOf(folder);
  try {
    std::shared_ptr<Version> version = loadVersion(number, folder, options);
    std::string digest = digestOf(folder);
    require(stampOf(folder) == stamp, "its files changed while it was loading");
    makeCurrent(std::move(version));
    currentStamp = stamp;
    currentDigest = digest;
    return true;
  } catch (const Error &error) {
    if (Deadline::hasPassed())
      throw;
    log("version ", number, " is not served: ", error.what());
    std::scoped_lock lock(mutex);
    candidates[number] = {stamp, printable(error.what())};
    return false;
  }
}

void Versions::makeCurrent(std::shared_ptr<Version> version) {
  if (!current && !options.loadState.empty())
    version->shared.loadState(options.loadState);
  std::scoped_lock lock(mutex);
  candidates.erase(version->number);
  std::erase_if(earlier,
                [&](auto &entry) { return entry.first == version->number; });
  if (current && current->number != version->number)
    earlier.emplace_back(current->number, current);
  // The one that is replaced is then freed with no lock held.
  current.swap(version);
}

std::shared_ptr<Version> Versions::find(std::optional<int64_t> number) const {
  std::scoped_lock lock(mutex);
  refuseUnless(current != nullptr, Status::Unavailable,
               "the model is still loading");
  if (!number || *number == current->number)
    return current;
  for (const auto &[known, version] : earlier)
    if (known == *number)
      if (std::shared_ptr<Version> alive = version.lock())
        return alive;
  throw Failure(Status::NotFound, "version ", *number,
                " is not being served; the current one is ", current->number);
}

std::vector<Versions::Report> Versions::report() const {
  std::scoped_lock lock(mutex);
  if (!current)
    return {};
  std::vector<Report> reports{{current->number}};
  for (const auto &[number, version] : llvm::reverse(earlier))
    if (!version.expired())
      reports.push_back({number});
  for (const auto &[number, candidate] : candidates)
    if (!candidate.error.empty())
      reports.push_back({number, candidate.error});
  return reports;
}

} // namespace statelift::serve
