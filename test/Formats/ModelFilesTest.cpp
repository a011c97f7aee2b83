#include "Formats/ModelFiles.h"

#include "Helpers/ScratchFolder.h"

#include <gtest/gtest.h>

namespace statelift {
namespace {

class RecordedFile : public testing::ScratchFolder {
protected:
  void SetUp() override {
    ScratchFolder::SetUp();
    files = std::make_unique<ModelFiles>(folder);
    files->record(file("words", "old"));
  }

  std::string read() {
    std::string contents;
    files->read("words", [&](StringRef bytes) { contents = bytes; });
    return contents;
  }
  void reject() {
    EXPECT_THROW(files->read("words", [](StringRef) { fail("no"); }), Error);
  }

  std::unique_ptr<ModelFiles> files;
};

TEST_F(RecordedFile, MayBeRepairedIfItWasOnlyEverRejected) {
  reject();
  file("words", "new");
  EXPECT_EQ(read(), "new");
}

TEST_F(RecordedFile, MustNotChangeOnceItHasBeenUsed) {
  EXPECT_EQ(read(), "old");
  reject();
  file("words", "new");
  EXPECT_THROW(read(), Error);
}

} // namespace
} // namespace statelift
