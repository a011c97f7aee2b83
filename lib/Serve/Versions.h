#pragma once

#include "Serve/Loading.h"

#include <mutex>

namespace statelift::serve {

/// The versions of the model. The current one is the highest that loads. An
/// earlier one lives on while sessions or requests use it. One thread calls
/// `start` and then `refresh`, and any may call the rest.
class Versions {
public:
  struct Report {
    int64_t number;
    /// Empty for a version that is available.
    std::string error;
  };

  explicit Versions(const Options &options) : options(options) {}

  /// Loads the first version. Throws Error if none loads.
  void start();
  /// Looks at the folder, and changes to another version if it should.
  void refresh();

  /// Returns that version, or else the current one. Throws Failure.
  std::shared_ptr<Version> find(std::optional<int64_t> number = {}) const;
  /// Lists the current version first. It is empty until `start` has ended.
  std::vector<Report> report() const;

private:
  /// A numbered folder that may replace the current version.
  struct Candidate {
    /// The names, sizes and times of its files.
    std::string stamp;
    /// Why those files did not load, if they were tried.
    std::string error;
  };

  /// Returns whether the folder's files are as at the last look, and untried.
  bool isWorthTrying(int64_t number, const std::filesystem::path &folder);
  /// Loads the current version again if its folder now has another model.
  void reloadIfReplaced(const std::filesystem::path &folder);
  /// Returns whether the version is now the current one.
  bool tryToLoad(int64_t number, const std::filesystem::path &folder);
  void makeCurrent(std::shared_ptr<Version> version);

  const Options &options;
  bool isFolderOfVersions = false;
  /// What the current version's files looked like, and a hash of its contents.
  std::string currentStamp, currentDigest;
  /// Only the thread that refreshes writes what this guards.
  mutable std::mutex mutex;
  std::shared_ptr<Version> current;
  std::vector<std::pair<int64_t, std::weak_ptr<Version>>> earlier;
  std::map<int64_t, Candidate> candidates;
};

} // namespace statelift::serve
