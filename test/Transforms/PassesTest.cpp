// A pass must not change what a random program returns, or leaves in its
// variables.

#include "Transforms/Passes.h"
#include "Base/Fail.h"
#include "Dialect/Executor/Ops.h"
#include "Helpers/Interpreter.h"
#include "Helpers/RandomProgram.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

#include <gtest/gtest.h>

namespace statelift::testing {
namespace {

std::string print(ModuleOp module) {
  std::string printed;
  llvm::raw_string_ostream os(printed);
  module->print(os, OpPrintingFlags().assumeVerified());
  return printed;
}

template <typename... Ops>
bool contains(Operation *root) {
  return root
      ->walk([](Operation *op) {
        return isa<Ops...>(op) ? WalkResult::interrupt()
                               : WalkResult::advance();
      })
      .wasInterrupted();
}

/// Also looks in the functions that `root` calls, at any depth.
bool accessesVariables(Operation *root) {
  bool found = contains<tf::ReadVariableOp, tf::AssignVariableOp>(root);
  root->walk([&](Operation *op) {
    op->getAttrDictionary().walk([&](FlatSymbolRefAttr callee) {
      found = found || accessesVariables(
                           SymbolTable::lookupNearestSymbolFrom(op, callee));
    });
  });
  return found;
}

void requireLifted(ModuleOp module) {
  bool stays = false;
  module.walk(
      [&](device::ClusterOp cluster) { stays |= accessesVariables(cluster); });
  require(!stays, "a variable is still accessed in a cluster");
}

void requireFunctionalOpsGone(ModuleOp module) {
  require(!contains<tf::IfOp, tf::CaseOp, tf::WhileOp>(module),
          "functional control flow is left");
}

void requireLegalized(ModuleOp module) {
  requireFunctionalOpsGone(module);
  require(
      !contains<tf::IfRegionOp, tf::CaseRegionOp, tf::WhileRegionOp>(module),
      "TensorFlow's control flow is left");
}

struct Property {
  ProgramOptions programs;
  /// Brings a program to the form that `passes` need.
  std::string preparation;
  std::string passes;
  /// Throws unless the passes left what they promise.
  void (*postcondition)(ModuleOp) = [](ModuleOp) {};
};

class Passes : public ::testing::Test {
protected:
  static void SetUpTestSuite() {
    registerStateliftPasses();
    registerPipelines();
  }

  Passes() {
    DialectRegistry registry;
    registerDialects(registry);
    context.appendDialectRegistry(registry);
  }

  void check(const Property &property) {
    unsigned changed = 0;
    for (unsigned seed : llvm::seq(numSeeds())) {
      std::string program = randomProgram(seed, property.programs);
      try {
        changed += checkProgram(program, property);
      } catch (const std::exception &error) {
        FAIL() << "seed " << seed << ": " << error.what() << "\n" << program;
      }
    }
    EXPECT_GT(changed, numSeeds() / 2) << "too few programs test the passes";
  }

private:
  /// Returns whether the passes changed the program.
  bool checkProgram(const std::string &program, const Property &property) {
    auto module = parseSourceString<ModuleOp>(program, &context);
    require(bool(module), "the program does not parse");
    std::vector<int32_t> expected = interpret(*module, 0);
    run(property.preparation, *module);
    std::string before = print(*module);
    run(property.passes, *module);
    property.postcondition(*module);
    for (unsigned schedule : llvm::seq(property.programs.graphs ? 3U : 1U)) {
      std::vector<int32_t> actual = interpret(*module, schedule);
      require(actual == expected, "the result and the variables were ",
              ::testing::PrintToString(expected), ", and became ",
              ::testing::PrintToString(actual));
    }
    return print(*module) != before;
  }

  void run(const std::string &pipeline, ModuleOp module) {
    PassManager passes(&context);
    require(succeeded(parsePassPipeline(pipeline, passes)) &&
                succeeded(passes.run(module)),
            pipeline, " failed");
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
};

TEST_F(Passes, LiftingEmptiesClustersOfVariables) {
  check({.programs = {.clusters = true, .liftable = true},
         .passes = "tf-resource-op-lifting{strict}",
         .postcondition = requireLifted});
}

TEST_F(Passes, LiftingIsSafeBesideHandlesThatMayAlias) {
  check({.programs = {.clusters = true}, .passes = "tf-resource-op-lifting"});
}

TEST_F(Passes, LegalizingKeepsMeaning) {
  check({.passes = "xla-legalize-tf-control-flow",
         .postcondition = requireLegalized});
}

TEST_F(Passes, LegalizingToTuplesKeepsMeaning) {
  check({.passes = "xla-legalize-tf-control-flow{tuples}",
         .postcondition = requireLegalized});
}

TEST_F(Passes, MergingCrossesNoInterferingAccess) {
  check({.programs = {.executes = true},
         .passes = "tf-tpu-merge-variables-with-execute"});
}

TEST_F(Passes, ChainsOrderOverlappingTrips) {
  check({.programs = {.graphs = true},
         .preparation = "tf-executor-break-up-islands",
         .passes = "tf-executor-convert-control-to-data-outputs"});
}

TEST_F(Passes, BrokenUpIslandsKeepTheOrderOfEffects) {
  check({.programs = {.executes = true, .graphs = true},
         .passes = "tf-executor-break-up-islands"});
}

TEST_F(Passes, RegionFormsKeepMeaning) {
  check({.passes = "tf-functional-control-flow-to-regions",
         .postcondition = requireFunctionalOpsGone});
}

TEST_F(Passes, OutliningKeepsMeaning) {
  check({.programs = {.clusters = true},
         .passes = "tf-device-cluster-outlining"});
}

TEST_F(Passes, PruningKeepsMeaning) {
  check({.preparation = "statelift-inline", .passes = "statelift-prune"});
}

TEST_F(Passes, TheBridgeAsAWholeKeepsMeaning) {
  check({.programs = {.liftable = true},
         .preparation = "statelift-normalize",
         .passes = "statelift-bridge",
         .postcondition = requireLegalized});
}

} // namespace
} // namespace statelift::testing
