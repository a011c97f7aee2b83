// The kinds of errors, as a user of the public headers sees them.
// test_error_kinds.py has many more causes for each.

#include "Helpers/ScratchFolder.h"
#include "statelift/statelift.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace statelift {
namespace {

namespace fs = std::filesystem;

constexpr const char *kModel = R"(
!int = tensor<i32>
!text = tensor<!tf_type.string>
func.func @divide(%x: !int) -> !int {
  %y = "tf.FloorDiv"(%x, %x) : (!int, !int) -> !int
  return %y : !int
}
func.func @parse(%x: !text) -> tensor<f32> {
  %y = "tf.StringToNumber"(%x) : (!text) -> tensor<f32>
  return %y : tensor<f32>
}
func.func @read(%x: !text) -> !text {
  %y = "tf.ReadFile"(%x) : (!text) -> !text
  return %y : !text
}
func.func @spin(%again: tensor<i1>) -> tensor<f32> {
  %start = "tf.Const"() {value = dense<0.5> : tensor<f32>} : () -> tensor<f32>
  %y = "tf.WhileRegion"(%start) ({
  ^bb0(%x: tensor<f32>):
    "tf.Yield"(%again) : (tensor<i1>) -> ()
  }, {
  ^bb0(%x: tensor<f32>):
    %next = "tf.Cos"(%x) : (tensor<f32>) -> tensor<f32>
    "tf.Yield"(%next) : (tensor<f32>) -> ()
  }) {is_stateless = false} : (tensor<f32>) -> tensor<f32>
  return %y : tensor<f32>
})";

struct Cause {
  /// Words from the message, which show that the error is the one intended.
  const char *words;
  std::function<void()> provoke;
};

class ErrorKinds : public testing::ScratchFolder {
protected:
  static void load(const fs::path &path) { Model model(path); }

  /// Calls a signature of kModel, and asks a call that lasts to stop.
  void call(const std::string &name, std::string_view input) {
    Model model(file("model.mlir", kModel),
                {.shouldStop = [] { return true; }});
    model.signature(name).call({{"arg0", parseTensor(input)}});
  }

  static void expectKind(ErrorKind kind, const std::vector<Cause> &causes) {
    using namespace ::testing;
    for (const Cause &cause : causes)
      EXPECT_THAT(
          cause.provoke,
          Throws<Error>(AllOf(Property(&Error::what, HasSubstr(cause.words)),
                              Property(&Error::kind, kind))));
  }
};

TEST_F(ErrorKinds, BadInput) {
  expectKind(
      ErrorKind::BadInput,
      {{"no model at", [&] { load(folder / "absent"); }},
       {"no signature", [&] { call("absent", "1"); }},
       {"must be int32", [&] { call("divide", "[1, 2]"); }},
       {"is not a number", [] { parseTensor("one"); }},
       {"No such file", [&] { readNpy(folder / "absent.npy"); }},
       {"a .npz archive", [&] { readNpy(file("a.npy", "PK\3\4")); }},
       {"cannot write", [&] { writeNpz(folder / "absent/a.npz", {}); }}});
}

TEST_F(ErrorKinds, FailedCheck) {
  expectKind(ErrorKind::FailedCheck,
             {{"zero", [&] { call("divide", "0"); }},
              {"is not a number", [&] { call("parse", "'one'"); }}});
}

TEST_F(ErrorKinds, Unsupported) {
  NamedTensors endsInNul{{"x", parseTensor(R"("a\u0000")")}};
  expectKind(
      ErrorKind::Unsupported,
      {{"ReadFile", [&] { call("read", "'name'"); }},
       {"ONNX", [&] { load(file("a.onnx", "x")); }},
       {"pickled", [&] { readNpy(file("a.npy", "\x80\x04")); }},
       {"ends in a NUL", [&] { writeNpz(folder / "a.npz", endsInNul); }}});
}

TEST_F(ErrorKinds, DamagedFile) {
  expectKind(
      ErrorKind::DamagedFile,
      {{"is damaged", [&] { load(file("saved_model.pb", "\xFF\xFF")); }},
       {"a.mlir:1", [&] { load(file("a.mlir", "func.func @main(")); }},
       {"cut short", [&] { readNpy(file("a.npy", "\x93NUMPY\1")); }},
       {"cut short", [&] { readNpz(file("a.npz", "PK\3\4")); }},
       {"cut short", [&] { readSafetensors(file("a.safetensors", "abc")); }}});
}

TEST_F(ErrorKinds, OutOfMemory) {
  // Its elements would take two terabytes.
  Shape huge{int64_t{1} << 36};
  expectKind(ErrorKind::OutOfMemory,
             {{"memory", [&] { Tensor strings(DType::String, huge); }}});
}

TEST_F(ErrorKinds, Cancelled) {
  expectKind(ErrorKind::Cancelled,
             {{"interrupted", [&] { call("spin", "true"); }}});
}

} // namespace
} // namespace statelift
