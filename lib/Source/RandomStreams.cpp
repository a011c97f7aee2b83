// TensorFlow keeps a stream in each kernel, and makes kernels after it has
// copied functions into their callers. So two calls of a function with a seeded
// op draw the same numbers. With no seed, nothing shows whether they share a
// stream.

#include "Source/RandomStreams.h"

#include "Analysis/CallGraph.h"
#include "Base/Limits.h"
#include "Catalog/OpTraits.h"
#include "Dialect/Statelift/Ops.h"
#include "Dialect/TF/ControlFlow.h"
#include "Text/Llvm.h"
#include "mlir/IR/IRMapping.h"

#include <cstdlib>

namespace statelift {
namespace {

constexpr StringLiteral kStreams = "_rng/";
constexpr char kSiteMark = '@';

uint64_t seedOf(Operation *op, StringRef name) {
  auto seed = op->getAttrOfType<IntegerAttr>(name);
  return seed ? seed.getValue().getLimitedValue() : 0;
}

/// To TensorFlow, two zeros mean that the op has no seed.
bool isSeeded(Operation *op) {
  return hasTrait(tf::opName(op), tf::Trait::DrawsFromStream) &&
         (seedOf(op, "seed") != 0 || seedOf(op, "seed2") != 0);
}

/// A stream is the two halves of Philox's counter, and its key. They are held
/// in words of 32 bits, which is all that JAX keeps by default.
constexpr int64_t kStreamWords = 6;

Tensor startOfStream(uint64_t seed, uint64_t seed2) {
  if (seed == 0 && seed2 == 0) {
    // Unlike a std::random_device, this costs little to start, and every fork
    // starts its streams anew.
    arc4random_buf(&seed, sizeof seed);
    arc4random_buf(&seed2, sizeof seed2);
  }
  return streamOf({0, seed2, seed});
}

void addStream(Operation *op, const std::string &key, Variables &variables) {
  variables.add({.key = key,
                 .spec = {key, DType::UInt32, Shape{kStreamWords}},
                 .fetch =
                     [seed = seedOf(op, "seed"), seed2 = seedOf(op, "seed2")] {
                       return startOfStream(seed, seed2);
                     },
                 .startsAtRandom = !isSeeded(op)});
  OpBuilder builder(op);
  auto held =
      RankedTensorType::get(kStreamWords, builder.getIntegerType(32, false));
  auto handle = tf::VarHandleOp::create(
      builder, op->getLoc(), tf::handleTo(held), builder.getStringAttr(""),
      builder.getStringAttr(key));
  handle->setAttr(kInitialized, builder.getUnitAttr());
  op->insertOperands(0, handle.getResource());
}

using Keys = MapVector<Operation *, std::string>;

/// Copies each function that reaches a seeded op, for each way to reach it.
class SiteSeparator {
public:
  /// `keys` maps each of the module's random ops to its stream's key. The
  /// copies are added to it.
  SiteSeparator(ModuleOp module, const CallSites &sites, Keys &keys)
      : calls(module), sites(sites), keys(keys) {}

  void run() {
    for (func::FuncOp function : calls.calleesFirst()) {
      noteIfSeeded(function);
      if (function.isPublic())
        instanceOf(function, {});
    }
    while (!pending.empty())
      visit(pending.pop_back_val());
    // The calls are redirected last, so that every copy is of an unchanged
    // function.
    for (const auto &[op, callees] : redirections)
      calls.redirect(op, callees);
    // A function that is now run only through its copies needs no streams.
    keys.remove_if([&](const auto &entry) {
      auto function = entry.first->template getParentOfType<func::FuncOp>();
      return copied.contains(function) && !instances.contains({function, ""});
    });
  }

private:
  struct Path {
    /// The suffix of the keys of the streams that it reaches. It is empty if
    /// this is the only path to them.
    std::string suffix;
    /// The name of its first call.
    std::optional<std::string> root;
  };

  struct Instance {
    func::FuncOp original;
    Path path;
    /// Maps the original's ops to the copy's. It is empty if there is no copy.
    IRMapping mapping;
  };

  /// A recursive function is skipped, since it has endless call sites, and the
  /// inliner will refuse it.
  void noteIfSeeded(func::FuncOp function) {
    if (calls.recursionFrom(function))
      return;
    function.walk([&](Operation *op) {
      if (isSeeded(op) || callsSeeded(op))
        seeded.insert(function);
    });
  }

  bool callsSeeded(Operation *op) const {
    return tf::isFunctional(op) &&
           llvm::any_of(calls.calleesOf(op), [&](func::FuncOp callee) {
             return seeded.contains(callee);
           });
  }

  func::FuncOp instanceOf(func::FuncOp function, const Path &path) {
    auto [entry, isNew] =
        instances.try_emplace({function, path.suffix}, function);
    if (!isNew || !seeded.contains(function))
      return entry->second;
    Instance &instance = pending.emplace_back(function, path);
    if (!path.suffix.empty()) {
      entry->second = calls.clone(function, "_site", instance.mapping);
      copied.insert(function);
      // A long name costs as much as many ops do.
      numCopiedOps += std::ssize(path.suffix) / kNameBytesPerOp +
                      std::ssize(instance.mapping.getOperationMap());
      require(numCopiedOps <= kMaxInlinedOps, ErrorKind::Unsupported,
              "inlining the calls takes more than the limit of ",
              kMaxInlinedOps, " ops; write repeated calls as a loop");
    }
    return entry->second;
  }

  Path pathTo(Operation *call, size_t index, Path path) const {
    SmallVector<func::FuncOp, 2> callees = calls.calleesOf(call);
    std::string name = sites.nameOf(call);
    if (!path.root)
      path.root = name;
    if (sites.isShared(callees[index]))
      path.suffix +=
          text(kSiteMark, name, callees.size() > 1 ? text(":", index) : "");
    // All the calls of such a function within one signature share its kernels.
    if (!path.suffix.empty() && !sites.isInlined(callees[index]))
      path.suffix = text(kSiteMark, *path.root);
    return path;
  }

  void visit(Instance instance) {
    instance.original.walk([&](Operation *op) {
      Operation *own = instance.mapping.lookupOrDefault(op);
      if (keys.contains(op)) {
        std::string key = keys[op] + (isSeeded(op) ? instance.path.suffix : "");
        keys[own] = key;
      } else if (callsSeeded(op)) {
        SmallVector<func::FuncOp, 2> callees = calls.calleesOf(op);
        for (auto [index, callee] : llvm::enumerate(callees))
          if (seeded.contains(callee))
            callee = instanceOf(callee, pathTo(op, index, instance.path));
        redirections.emplace_back(own, callees);
      }
    });
  }

  static constexpr int64_t kNameBytesPerOp = 64;

  CallGraph calls;
  const CallSites &sites;
  Keys &keys;
  DenseSet<Operation *> seeded, copied;
  /// Maps an original function and a path's suffix to the function to call.
  std::map<std::pair<Operation *, std::string>, func::FuncOp> instances;
  SmallVector<Instance, 0> pending;
  std::vector<std::pair<Operation *, SmallVector<func::FuncOp, 2>>>
      redirections;
  int64_t numCopiedOps = 0;
};

} // namespace

bool isKeyOfStream(StringRef key) { return key.starts_with(kStreams); }

Tensor streamOf(const std::array<uint64_t, 3> &parts) {
  Tensor words(DType::UInt32, {kStreamWords});
  for (int64_t i = 0; i < kStreamWords; ++i)
    words.set(i, (parts[i / 2] >> (i % 2 * 32)) & UINT32_MAX);
  return words;
}

void addRandomStreams(ModuleOp module, Variables &variables,
                      const CallSites &sites) {
  Keys keys;
  module.walk([&](Operation *op) {
    if (hasTrait(tf::opName(op), tf::Trait::DrawsFromStream))
      keys[op] = text(kStreams, sites.nameOf(op));
  });
  if (llvm::any_of(llvm::make_first_range(keys), isSeeded))
    SiteSeparator(module, sites, keys).run();
  for (const auto &[op, key] : keys)
    addStream(op, key, variables);
}

std::vector<std::string> streamsOfCallSites(const Variables &variables,
                                            StringRef key) {
  std::vector<std::string> keys;
  if (isKeyOfStream(key))
    for (const Variable *stream : variables.list(text(key, kSiteMark)))
      keys.push_back(stream->key);
  return keys;
}

} // namespace statelift
