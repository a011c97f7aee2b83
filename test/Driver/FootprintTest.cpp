#include "Driver/Footprint.h"

#include "Driver/Module.h"
#include "Helpers/ModelFile.h"

#include <gtest/gtest.h>

namespace statelift::testing {
namespace {

constexpr auto kModel = R"(
!x = tensor<f32>

func.func @check(%x: !x, %ok: tensor<i1>) -> !x {
  "tf.Assert"(%ok, %x) : (tensor<i1>, !x) -> ()
  %y = "tf.CheckNumerics"(%x) {message = "x"} : (!x) -> !x
  return %y : !x
}

func.func @print(%text: tensor<!tf_type.string>) {
  "tf.PrintV2"(%text) : (tensor<!tf_type.string>) -> ()
  return
}

func.func @trace(%x: !x) -> !x {
  %y = "tf.Print"(%x, %x) : (!x, !x) -> !x
  return %y : !x
})";

TEST(Footprint, CountsPrintingAsAnOutsideEffectButNotChecks) {
  Module module(ModelFile(kModel).path, {});
  auto hasOutsideEffects = [&](std::string_view name) {
    return footprintOf(*module.signature(name).compiled().normalized(),
                       module.schema.variables)
        .hasOutsideEffects;
  };
  EXPECT_FALSE(hasOutsideEffects("check"));
  EXPECT_TRUE(hasOutsideEffects("print"));
  EXPECT_TRUE(hasOutsideEffects("trace"));
}

} // namespace
} // namespace statelift::testing
