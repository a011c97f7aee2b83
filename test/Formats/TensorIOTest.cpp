#include "statelift/TensorIO.h"
#include "Formats/Files.h"
#include "Helpers/ScratchFolder.h"
#include "Text/Llvm.h"
#include "llvm/Support/Endian.h"
#include "llvm/Support/JSON.h"

#include <gtest/gtest.h>

namespace statelift {
namespace {

using namespace std::string_literals;
using llvm::StringRef;

/// The message of the Error that `action` throws.
std::string errorOf(llvm::function_ref<void()> action) {
  try {
    action();
  } catch (const Error &error) {
    return error.what();
  }
  return "no error";
}

#define EXPECT_REFUSED(expression, reason)                                     \
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, reason,                          \
                      errorOf([&] { expression; }))

Tensor tensorOf(std::string_view json, DType dtype) {
  return convertFaithfully(parseTensor(json), dtype);
}

/// A .npy file of version 1.
std::string npy(StringRef descr, StringRef shape, StringRef elements,
                bool columnMajor = false) {
  std::string header =
      text("{'descr': '", descr,
           "', 'fortran_order': ", columnMajor ? "True" : "False",
           ", 'shape': (", shape, ")}\n");
  return text("\x93NUMPY\1\0"s, static_cast<char>(header.size()), '\0', header,
              elements);
}

class TensorFiles : public testing::ScratchFolder {
protected:
  void SetUp() override {
    ScratchFolder::SetUp();
    path = folder / "tensors";
  }

  const std::filesystem::path &holding(StringRef bytes) {
    writeFile(path, [&](llvm::raw_ostream &os) { os << bytes; });
    return path;
  }
  std::string contents() { return readFile(path)->getBuffer().str(); }

  std::filesystem::path path;
};

TEST_F(TensorFiles, NpzKeepsEveryDTypeThatNumpyHas) {
  NamedTensors written{{"scalar", parseTensor("2.5")},
                       {"empty", parseTensor("[[], []]")}};
  for (int index = 0; index != kNumDTypes; ++index)
    if (auto dtype = static_cast<DType>(index);
        dtype != DType::BFloat16 && dtype != DType::String)
      written[text("a/", dtype)] = tensorOf("[[1, 0, 1], [0, 0, 1]]", dtype);
  writeNpz(path, written);
  NamedTensors read = readNpz(path);
  ASSERT_EQ(read.size(), written.size());
  for (const auto &[name, tensor] : written) {
    EXPECT_EQ(read[name].dtype(), tensor.dtype()) << name;
    EXPECT_EQ(read[name].shape(), tensor.shape()) << name;
    EXPECT_EQ(read[name].bytes(), tensor.bytes()) << name;
  }
}

TEST_F(TensorFiles, NpzMayHoldNothing) {
  writeNpz(path, {});
  EXPECT_TRUE(readNpz(path).empty());
}

TEST_F(TensorFiles, NpzCutShortAnywhereIsRefused) {
  writeNpz(path, {{"x", parseTensor("[1, 2]")}});
  std::string bytes = contents();
  for (size_t size = 0; size != bytes.size(); ++size)
    EXPECT_THROW(readNpz(holding(bytes.substr(0, size))), Error) << size;
}

TEST_F(TensorFiles, NpzWidensBFloat16) {
  writeNpz(path, {{"x", tensorOf("[1.5, -2.25]", DType::BFloat16)}});
  Tensor read = readNpz(path)["x"];
  EXPECT_EQ(read.dtype(), DType::Float32);
  EXPECT_EQ(formatTensor(read), "[1.5, -2.25]");
}

TEST_F(TensorFiles, NpzWithAChangedElementIsRefused) {
  writeNpz(path, {{"x", tensorOf("[81, 82, 83, 84]", DType::UInt8)}});
  std::string bytes = contents();
  bytes.at(bytes.find("QRST")) = 'q';
  EXPECT_REFUSED(readNpz(holding(bytes)), "CRC");
}

TEST_F(TensorFiles, NpyMayBeBigEndianAndColumnMajor) {
  std::string bytes = npy(">i2", "2, 3", "\0\1\0\4\0\2\0\5\0\3\0\6"s, true);
  EXPECT_EQ(formatTensor(readNpy(holding(bytes))), "[[1, 2, 3], [4, 5, 6]]");
}

TEST_F(TensorFiles, NpyCutShortAnywhereIsRefused) {
  std::string bytes = npy("|u1", "4,", "\1\2\3\4");
  for (size_t size = 0; size != bytes.size(); ++size)
    EXPECT_THROW(readNpy(holding(bytes.substr(0, size))), Error) << size;
}

TEST_F(TensorFiles, NpyWithABadHeaderIsRefused) {
  EXPECT_REFUSED(readNpy(holding(npy("|O", "1,", "x"))), "pickled");
  EXPECT_REFUSED(readNpy(holding(npy("<V4", "1,", "text"))), "not supported");
  EXPECT_REFUSED(readNpy(holding(npy("|u1", "one,", "x"))), "damaged");
  for (StringRef shape : {"-1,", "4294967296, 4294967296"})
    EXPECT_THROW(readNpy(holding(npy("|u1", shape, "x"))), Error);
}

TEST_F(TensorFiles, SafetensorsPutsTheWidestFirst) {
  Tensor narrow = tensorOf("[1, 2, 3]", DType::UInt8);
  Tensor wide = tensorOf("[4]", DType::Complex128);
  writeSafetensors(path, {{"narrow", narrow}, {"wide", wide}});
  std::string bytes = contents();
  uint64_t length = llvm::support::endian::read64le(bytes.data());
  EXPECT_EQ(length % 8, 0U);
  EXPECT_EQ(text(llvm::cantFail(llvm::json::parse(bytes.substr(8, length)))),
            R"({"narrow":{"data_offsets":[16,19],"dtype":"U8","shape":[3]},)"
            R"("wide":{"data_offsets":[0,16],"dtype":"F64","shape":[1,2]}})");
  EXPECT_EQ(bytes.substr(8 + length), text(wide.bytes(), narrow.bytes()));
}

TEST(TensorText, PrintsWhatItParsed) {
  for (std::string_view json : {"7", "[[1, 2], [3, -4]]", "[0.5, -1.25]", "[]",
                                "[18446744073709551615]"})
    EXPECT_EQ(formatTensor(parseTensor(json)), json);
}

TEST(TensorText, LeavesOutTheMiddleOfALongList) {
  Tensor tensor(DType::Int32, {100});
  for (int64_t index = 0; index != tensor.size(); ++index)
    tensor.set(index, index);
  EXPECT_EQ(formatTensor(tensor), "[0, 1, 2, ..., 97, 98, 99]");
}

TEST(TensorText, CutsOffManyShortLists) {
  Tensor tensor(DType::UInt8, Shape(20, 2));
  std::ranges::fill(tensor.as<uint8_t>(), 0);
  std::string shown = formatTensor(tensor);
  EXPECT_LT(shown.size(), 20000U);
  EXPECT_TRUE(shown.ends_with(", ...]"));
}

TEST(TensorText, RefusesWhatIsNoTensor) {
  EXPECT_REFUSED(parseTensor("[[1], [2, 3]]"), "differ in length");
  EXPECT_REFUSED(parseTensor("[1, [2]]"), "differ in length");
  EXPECT_REFUSED(parseTensor("[null]"), "not a number");
  EXPECT_REFUSED(parseTensor("[1,"), "a closing ']' is missing");
  EXPECT_REFUSED(parseTensor(std::string(100000, '[')), "nested too deeply");
}

} // namespace
} // namespace statelift
