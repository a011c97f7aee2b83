// A compile blocks only the calls that need it. To hold a signature's context
// stands for a compile that takes as long as the test likes. These tests also
// run under ThreadSanitizer.

#include "Driver/Module.h"
#include "Helpers/Ledger.h"
#include "Helpers/ModelFile.h"

#include <gtest/gtest.h>

namespace statelift::testing {
namespace {

using namespace std::chrono_literals;

class SlowCompile : public ::testing::TestWithParam<const char *> {
protected:
  SlowCompile() {
    for (const char *key : {"a", "b"})
      state.assign(module.schema.variables.get(key), rowOf(4, 0));
  }

  int32_t call(std::string_view name, const std::vector<Tensor> &inputs = {}) {
    Module::Use use(module);
    std::array<Tensor, 1> outputs;
    module.signature(name)
        .initialized(use.cancellation)
        .call(state, inputs, outputs, use.cancellation);
    return outputs[0].as<int32_t>()[0];
  }

  Module module{ModelFile(kLedger).path, {}};
  State state{module.schema};
};

TEST_P(SlowCompile, HoldsUpNoOtherCallOnTheSameState) {
  const char *name = GetParam();
  call(name, {rowOf(1, 1)});
  std::unique_lock context = module.signature(name).compiled().lockContext();
  auto newShape =
      std::async(std::launch::async, [&] { return call(name, {rowOf(2, 1)}); });
  EXPECT_EQ(newShape.wait_for(100ms), std::future_status::timeout);

  auto others = std::async(std::launch::async, [&] {
    // This signature has yet to be compiled, and the next has its code.
    EXPECT_EQ(call("total"), 0);
    call(name, {rowOf(1, 1)});
  });
  EXPECT_EQ(others.wait_for(60s), std::future_status::ready);
  context.unlock();
  others.get();
  newShape.get();

  // The call that had to start again has counted once.
  EXPECT_EQ(state.read(module.schema.variables.get("a")).tensor.bytes(),
            rowOf(4, 3).bytes());
  EXPECT_EQ(call("total"), 0);
}

INSTANTIATE_TEST_SUITE_P(WholeAndSplit, SlowCompile,
                         ::testing::Values("move", "move_on_host"));

} // namespace
} // namespace statelift::testing
