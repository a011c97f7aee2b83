// Listings that are built by hand. The program that runs these tests links Exec
// and Base alone, so it shows that running a listing needs no compiler.

#include "Exec/Executable.h"

#include "Base/Cancellation.h"
#include "Exec/Listing.h"
#include "Exec/UndoLog.h"

#include <algorithm>
#include <future>
#include <gmock/gmock.h>
#include <random>

namespace statelift::exec {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using Floats = std::vector<float>;
using Home = Buffer::Home;
using Action = Instruction::Kind;

std::atomic<int> numDoublings = 0;

/// A routine that writes twice its second buffer to its first.
int32_t doubleFloats(void *const *buffers, const int64_t *, int64_t begin,
                     int64_t end) {
  ++numDoublings;
  for (int64_t i = begin; i < end; ++i)
    static_cast<float *>(buffers[0])[i] =
        2 * static_cast<float *>(buffers[1])[i];
  return kNoFailure;
}

Buffer ofCaller(int64_t index, int64_t bytes = 0) {
  return {Home::Caller, index, bytes};
}

/// Returns an instruction, after adding its operands to the listing.
Instruction instruction(Listing &listing, Action kind,
                        std::initializer_list<Buffer> operands,
                        int64_t size = 0) {
  Instruction made{
      .kind = kind, .operands = listing.operands.size(), .size = size};
  listing.operands.insert(listing.operands.end(), operands);
  return made;
}

void add(Listing &listing, Action kind, std::initializer_list<Buffer> operands,
         int64_t size = 0) {
  listing.instructions.push_back(instruction(listing, kind, operands, size));
}

void run(const Executable &executable, std::vector<void *> addresses,
         const CallOptions &options = {}) {
  Arenas arenas;
  executable.run(addresses, arenas, options);
}

constexpr int64_t kSide = 64;
constexpr int64_t kMatrixBytes = kSide * kSide * sizeof(float);

/// The product of a matrix of `rows` and a square one.
Contraction productOf(int64_t rows) {
  Nest nest{.axes = {{rows, {kSide, 0, kSide}},
                     {kSide, {0, 1, 1}},
                     {kSide, {1, kSide, 0}}}};
  return {.dtype = DType::Float32,
          .nests = {nest},
          .epilogue = {.channels = kSide},
          .shape = {rows, kSide}};
}

/// Computes `x @ w`, or `x @ (2 * w)` with the factor as a derived value.
class Product {
public:
  Product(int64_t rows, bool doubles)
      : rows(rows), executable(listingFor(rows, doubles)) {}

  /// Returns the first element of the result, for an `x` of ones.
  float operator()(Floats &w, DerivedValues *derived) const {
    Floats x(rows * kSide, 1);
    Floats y(rows * kSide);
    std::array<DerivedValues *, 2> all{nullptr, derived};
    run(executable, {x.data(), w.data(), y.data()}, {.derived = all});
    EXPECT_THAT(y, Each(y[0]));
    return y[0];
  }

private:
  static Listing listingFor(int64_t rows, bool doubles) {
    Listing listing{.routines = {{doubleFloats}},
                    .libraryCalls = {productOf(rows)}};
    Buffer weight = ofCaller(1, kMatrixBytes);
    if (doubles) {
      Buffer doubled{Home::Derived, 0, kMatrixBytes};
      listing.derivations = {{"double", 1, 0, {kMatrixBytes}}};
      add(listing, Action::Derive, {weight});
      listing.instructions.back().blocks = {{instruction(
          listing, Action::Kernel, {doubled, weight}, kSide * kSide)}};
      weight = doubled;
    }
    add(listing, Action::Library, {ofCaller(0), weight, ofCaller(2)});
    return listing;
  }

  int64_t rows;
  Executable executable;
};

TEST(Executable, RunsRoutinesOverConstantsAndTheArena) {
  Floats constant{1, 2, 3};
  Listing listing{.routines = {{doubleFloats}}, .temporaries = {{64}, {12}}};
  listing.constants = {internConstant(
      {reinterpret_cast<char *>(constant.data()), 3 * sizeof(float)})};
  Buffer temporary{Home::Arena, 1};
  add(listing, Action::Kernel, {temporary, {Home::Constant, 0}}, 3);
  add(listing, Action::Kernel, {temporary, temporary}, 2);
  add(listing, Action::Copy, {temporary, ofCaller(0)}, 3 * sizeof(float));
  Floats result(3);
  run(Executable(std::move(listing)), {result.data()});
  EXPECT_THAT(result, ElementsAre(4, 8, 6));
}

TEST(ArenaLayout, ReusesWhatIsDeadAtEverySize) {
  std::vector<Temporary> temporaries{
      {1, 0, 1}, {1, 1, 2}, {1, 2, 3}, {0, 3, 3}};
  ArenaLayout layout(temporaries);
  layout.place();
  EXPECT_EQ(layout.offsetOf(2), 0);
  EXPECT_EQ(layout.bytes(), 128);
  // The third no longer fits where the first was.
  temporaries[2].bytes = 65;
  temporaries[3].bytes = 128;
  layout.place();
  EXPECT_EQ(layout.offsetOf(2), 128);
  EXPECT_EQ(layout.offsetOf(3), 0);
  EXPECT_EQ(layout.bytes(), 256);
}

TEST(ArenaLayout, CentresALargeTemporaryOnADeadOne) {
  constexpr int64_t kLarge = 1 << 20;
  std::vector<Temporary> temporaries{{kLarge, 0, 0}, {kLarge / 2, 1, 1}};
  ArenaLayout layout(temporaries);
  layout.place();
  EXPECT_EQ(layout.offsetOf(1), kLarge / 4);
  EXPECT_EQ(layout.bytes(), kLarge);
}

TEST(ArenaLayout, KeepsLiveTemporariesApartInLittleRoom) {
  std::mt19937 random(1); // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<Temporary> temporaries;
    for (int64_t step = 0; step < 100; ++step)
      temporaries.push_back(
          {static_cast<int64_t>(random() % (1 << (10 + random() % 12))), step,
           step + static_cast<int64_t>(random() % 9)});
    ArenaLayout layout(temporaries);
    layout.place();
    int64_t mostLive = 0;
    for (size_t i = 0; i < temporaries.size(); ++i) {
      int64_t live = temporaries[i].bytes;
      for (size_t j = 0; j < i; ++j) {
        if (temporaries[j].lastStep < temporaries[i].firstStep)
          continue;
        live += temporaries[j].bytes;
        ASSERT_GE(std::max(layout.offsetOf(i), layout.offsetOf(j)),
                  std::min(layout.offsetOf(i) + temporaries[i].bytes,
                           layout.offsetOf(j) + temporaries[j].bytes));
      }
      ASSERT_GE(layout.offsetOf(i), 0);
      ASSERT_LE(layout.offsetOf(i) + temporaries[i].bytes, layout.bytes());
      mostLive = std::max(mostLive, live);
    }
    EXPECT_LE(layout.bytes(), 5 * mostLive / 2);
  }
}

TEST(Executable, SortsWithALibraryKernel) {
  Listing listing{.libraryCalls = {Sort{{sizeof(int32_t)}, 6, 3, 3}}};
  add(listing, Action::Library, {ofCaller(0), ofCaller(1)});
  std::vector<int32_t> keys{3, -1, 2, 9, 8, 7};
  std::vector<int32_t> sorted(6);
  run(Executable(std::move(listing)), {keys.data(), sorted.data()});
  EXPECT_THAT(sorted, ElementsAre(-1, 2, 3, 7, 8, 9));
}

TEST(Executable, AFailedCheckNamesItsWitnessAndCanBeUndone) {
  Listing listing{.routines = {{doubleFloats}},
                  .libraryCalls = {SaveAll{0}},
                  .checks = {{"{} is too large", {DType::Float32}}}};
  add(listing, Action::Library, {ofCaller(0)});
  add(listing, Action::Kernel, {ofCaller(0), ofCaller(0)}, 1);
  add(listing, Action::Check, {ofCaller(1), ofCaller(0)});
  Executable executable(std::move(listing));

  Tensor variable(DType::Float32, {});
  variable.set(0, 1.25);
  bool isFine = false;
  UndoLog log;
  log.begin(variable);
  std::array<UndoLog *, 2> logs{&log, nullptr};
  try {
    run(executable, {variable.data(), &isFine}, {.logs = logs});
    ADD_FAILURE();
  } catch (const Error &error) {
    EXPECT_STREQ(error.what(), "2.5 is too large");
    EXPECT_EQ(error.kind(), ErrorKind::FailedCheck);
  }
  log.undo();
  EXPECT_EQ(variable.as<float>()[0], 1.25);
}

TEST(Executable, AnEndlessLoopCanBeCancelled) {
  Listing listing;
  add(listing, Action::Loop, {ofCaller(0)});
  listing.instructions[0].blocks.resize(2);
  bool goesOn = true;
  std::function<bool()> shouldStop = [] { return true; };
  CancellationToken token(shouldStop);
  EXPECT_THROW(
      run(Executable(std::move(listing)), {&goesOn}, {.cancellation = &token}),
      Cancelled);
}

// Changing a weight without saying so shows which calls read its packed form.
TEST(Executable, PacksAWeightOnItsSecondUseAndForAllShapes) {
  Floats w(kSide * kSide, 1);
  DerivedValues derived;
  Product wide(30, /*doubles=*/false);
  EXPECT_EQ(wide(w, &derived), kSide);
  std::ranges::fill(w, 2);
  EXPECT_EQ(wide(w, &derived), 2 * kSide);
  std::ranges::fill(w, 3);
  EXPECT_EQ(wide(w, &derived), 2 * kSide);
  EXPECT_EQ(Product(7, /*doubles=*/false)(w, &derived), 2 * kSide);
  derived.forget();
  EXPECT_EQ(wide(w, &derived), 3 * kSide);
}

TEST(Executable, DerivesOnceForAllShapesAndAgainAfterAWrite) {
  Floats w(kSide * kSide, 1);
  DerivedValues derived;
  Product wide(30, /*doubles=*/true);
  Product narrow(7, /*doubles=*/true);
  int before = numDoublings;
  for (int value : {1, 2}) {
    derived.forget();
    std::ranges::fill(w, value);
    for (const Product *product : {&wide, &wide, &narrow, &wide})
      EXPECT_EQ((*product)(w, &derived), 2 * value * kSide);
    EXPECT_EQ(numDoublings - before, value);
  }
}

TEST(Executable, DerivesInEachCallFromAnArgumentThatMayChange) {
  Product product(30, /*doubles=*/true);
  for (int value : {1, 2, 3}) {
    Floats w(kSide * kSide, value);
    EXPECT_EQ(product(w, nullptr), 2 * value * kSide);
  }
}

TEST(Executable, CallsMeetAColdCacheAtOnce) {
  Product product(30, /*doubles=*/true);
  for (int round = 1; round <= 50; ++round) {
    Floats w(kSide * kSide, round);
    DerivedValues derived;
    std::array<std::future<void>, 4> callers;
    for (std::future<void> &caller : callers)
      caller = std::async(std::launch::async, [&] {
        for (int call = 0; call < 4; ++call)
          EXPECT_EQ(product(w, &derived), 2 * round * kSide);
      });
  }
}

} // namespace
} // namespace statelift::exec
