#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <gtest/gtest.h>

namespace statelift::testing {

/// A fixture that gives each test an empty temporary folder.
class ScratchFolder : public ::testing::Test {
protected:
  void SetUp() override {
    std::string name =
        std::filesystem::temp_directory_path() / "statelift-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    folder = name;
  }
  void TearDown() override { std::filesystem::remove_all(folder); }

  /// Writes a file in the folder, and returns its path.
  std::filesystem::path file(const std::string &name,
                             std::string_view contents) const {
    std::ofstream(folder / name) << contents;
    return folder / name;
  }

  std::filesystem::path folder;
};

} // namespace statelift::testing
