#include "Standalone/Handle.h"

#include "Base/FloatMode.h"
#include "Base/Text.h"
#include "Exec/Kernels/Vectors.h"
#include "Exec/ThreadTrials.h"
#include "Exec/Walker.h"
#include "statelift/Error.h"

#include <cstring>
#include <dlfcn.h>
#include <unistd.h>

// A program that lacks these loads no plug-ins, and should not have to link
// them.
#pragma weak dladdr
#pragma weak dlsym

namespace statelift::standalone {
namespace {

using exec::Image;
using Kind = Image::Argument::Kind;

/// The pool has no more.
constexpr int kMaxThreads = 256;

bool overlap(std::span<const std::byte> a, std::span<const std::byte> b) {
  std::less<> isBefore;
  return !a.empty() && !b.empty() && isBefore(a.data(), b.data() + b.size()) &&
         isBefore(b.data(), a.data() + a.size());
}

/// The pool's threads never end, so a plug-in that has started them must not be
/// unloaded from under them.
void keepThisCodeLoaded() {
  Dl_info own{};
  if (!dladdr || !dlsym ||
      dladdr(reinterpret_cast<void *>(keepThisCodeLoaded), &own) == 0)
    return;
  // A static link warns of any reference to dlopen.
  if (void *open = dlsym(RTLD_DEFAULT, "dlopen"))
    reinterpret_cast<decltype(&dlopen)>(open)(
        own.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
}

} // namespace

/// A variable, which reads the library's data until it is first written.
struct Handle::Value {
  /// Returns the handle's own copy, which is about to be written. It has the
  /// present contents only if `keepsContents`.
  Tensor &overwrite(bool keepsContents) {
    if (current != &own) {
      const Tensor &start = current->storage;
      own.storage =
          keepsContents ? start.clone() : Tensor(start.dtype(), start.shape());
      current = &own;
    }
    own.derived.forget();
    return own.storage;
  }

  exec::Constant *current = nullptr;
  exec::Constant own;
  exec::UndoLog log;
};

/// A signature, with what its calls keep between them.
struct Handle::Entry {
  explicit Entry(const Image::Signature &signature)
      : signature(signature), derived(signature.arguments.size()),
        logs(signature.arguments.size()), copies(signature.numInputs) {
    size_t numResults = signature.arrays.size() - signature.numInputs;
    for (const Image::Argument &argument : signature.arguments)
      numResults += argument.kind == Kind::WrittenVariable;
    addresses.resize(signature.arguments.size() + numResults);
    for (const Image::Variant &variant : signature.variants)
      walkers.push_back(
          std::make_unique<exec::Walker>(variant.codes.front().listing));
    walker = walkers.front().get();
  }

  bool isOpen() const { return signature.numOpenSizes != 0; }
  size_t bytesOf(size_t array) const {
    return registers[variant->arrayBytes[array]];
  }

  const Image::Signature &signature;
  /// One for each variant.
  std::vector<std::unique_ptr<exec::Walker>> walkers;
  /// Those that the last sizes chose.
  const Image::Variant *variant = &signature.variants.front();
  exec::Walker *walker;
  exec::ThreadTrials trials;
  std::vector<int64_t> registers;
  std::vector<void *> addresses;
  std::vector<exec::DerivedValues *> derived;
  std::vector<exec::UndoLog *> logs;
  /// Room for each input that an output has overlapped.
  std::vector<exec::Arena> copies;
};

Handle::Handle(std::shared_ptr<Program> shared)
    : program(std::move(shared)), heap(program->heapBytes, /*isShared=*/false),
      values(program->image.variables.size()) {
  // Its first use initializes a static, which may wait for another thread.
  exec::vectorBytes();
  Loan::prepare();
  for (size_t index = 0; index < values.size(); ++index) {
    const Image::Variable &variable = program->image.variables[index];
    values[index].current = program->data[variable.data].get();
    if (!variable.startsAtRandom)
      continue;
    Tensor &stream = values[index].overwrite(/*keepsContents=*/true);
    // If the system has no entropy, the stream is the one that was compiled in.
    std::ignore = getentropy(stream.data(), stream.byteSize());
  }
  int64_t arenaBytes = 0;
  for (const Image::Signature &signature : program->image.signatures) {
    Entry &entry = *entries.emplace_back(std::make_unique<Entry>(signature));
    if (entry.isOpen())
      continue;
    entry.variant->sizes.run({}, entry.registers);
    entry.walker->bind({});
    arenaBytes = std::max(arenaBytes, entry.walker->arenaBytes());
  }
  arena.reserve(arenaBytes);
}

Handle::~Handle() = default;

template <typename... Parts>
bool Handle::refuse(const Parts &...parts) {
  message = text(parts...);
  failure = message.c_str();
  return false;
}

bool Handle::attempt(FunctionRef<bool()> work) noexcept {
  failure = "";
  try {
    try {
      return work();
    } catch (const Error &error) {
      return refuse(error.what());
    }
  } catch (const std::exception &) {
    failure = "there is not enough memory";
    return false;
  }
}

bool Handle::bindSizes(Entry &entry, const int64_t *given) {
  const Image::Signature &signature = entry.signature;
  std::span sizes(given, signature.numOpenSizes);
  if (!entry.isOpen())
    return true;
  for (size_t index = 0; index < signature.variants.size(); ++index) {
    if (!signature.variants[index].sizes.run(sizes, entry.registers))
      continue;
    entry.variant = &signature.variants[index];
    exec::Walker *chosen = entry.walkers[index].get();
    if (std::exchange(entry.walker, chosen) != chosen)
      entry.trials = {};
    return true;
  }
  return refuse("'", signature.name, "' cannot take the sizes ", sizes,
                "; they must meet ", signature.conditions,
                ", and keep each tensor within the limits. If the model takes "
                "them, compile a library for them with --shape");
}

bool Handle::bindArrays(Entry &entry, void *const *arrays) {
  const Image::Signature &signature = entry.signature;
  size_t count = signature.arrays.size();
  auto spanOf = [&](size_t array) {
    return std::span(static_cast<const std::byte *>(arrays[array]),
                     entry.bytesOf(array));
  };
  auto overlapsOutputFrom = [&](size_t first, size_t array) {
    for (; first < count; ++first)
      if (overlap(spanOf(first), spanOf(array)))
        return true;
    return false;
  };

  for (size_t array = 0; array < count; ++array) {
    const std::string &name = signature.arrays[array];
    if (!arrays[array] && entry.bytesOf(array) != 0)
      return refuse("the array '", name, "' of '", signature.name, "' is NULL");
    if (array < signature.numInputs)
      continue;
    if (overlapsOutputFrom(array + 1, array))
      return refuse("the output '", name, "' of '", signature.name,
                    "' overlaps another; give each an array of its own");
    entry.addresses[entry.addresses.size() - count + array] = arrays[array];
  }
  for (size_t place = 0; place < signature.arguments.size(); ++place) {
    auto [kind, input] = signature.arguments[place];
    if (kind != Kind::Input)
      continue;
    void *&address = entry.addresses[place] = arrays[input];
    // The code may write an output before it has read all of the input.
    if (size_t bytes = entry.bytesOf(input);
        overlapsOutputFrom(signature.numInputs, input))
      address = std::memcpy(entry.copies[input].reserve(bytes), address, bytes);
  }
  return true;
}

void Handle::bindVariables(Entry &entry) {
  for (size_t place = 0; place < entry.logs.size(); ++place) {
    auto [kind, index] = entry.signature.arguments[place];
    if (kind == Kind::UnwrittenVariable) {
      entry.addresses[place] = values[index].current->storage.data();
      entry.derived[place] = &values[index].current->derived;
    } else if (kind == Kind::WrittenVariable) {
      Tensor &tensor = values[index].overwrite(/*keepsContents=*/true);
      entry.addresses[place] = tensor.data();
      entry.logs[place] = &values[index].log;
      values[index].log.begin(tensor);
    }
  }
}

bool Handle::run(Entry &entry, const int64_t *sizes) {
  exec::CallOptions options{.threads = threads,
                            .derived = entry.derived,
                            .openSizes = {sizes, entry.signature.numOpenSizes},
                            .logs = entry.logs};
  if (entry.walker->bind(options.openSizes))
    entry.trials = {};
  std::byte *memory = arena.reserve(entry.walker->arenaBytes());
  bindVariables(entry);
  ScopedFloatMode mode(FloatMode::flushing());
  exec::Walker::Failed failed = entry.trials.run(options, [&](auto &chosen) {
    return entry.walker->run(entry.addresses, memory, chosen);
  });
  return !failed || refuse(entry.walker->messageOf(*failed));
}

bool Handle::call(size_t signature, void *const *arrays, const int64_t *sizes) {
  Entry &entry = *entries[signature];
  // Open sizes have no bound to reserve for, and the pool of threads outlives
  // the handle.
  Loan loan(entry.isOpen() || threads > 1 ? nullptr : &heap, scratch,
            *program->results);
  bool hasSucceeded = attempt([&] {
    return bindSizes(entry, sizes) && bindArrays(entry, arrays) &&
           run(entry, sizes);
  });
  entry.walker->freeUncachedResults();
  for (exec::UndoLog *log : entry.logs)
    if (log)
      hasSucceeded ? log->end() : log->undo();
  return hasSucceeded;
}

bool Handle::outputSizes(size_t signature, void *const *places,
                         const int64_t *sizes) {
  Entry &entry = *entries[signature];
  return attempt([&] {
    if (!bindSizes(entry, sizes))
      return false;
    for (SizeProgram::Register size : entry.variant->openOutputSizes)
      if (void *place = *places++)
        *static_cast<int64_t *>(place) = entry.registers[size];
    return true;
  });
}

auto Handle::variableFor(const char *key, const void *data, size_t bytes)
    -> Value * {
  const Image::Variable *variable = key ? program->find(key) : nullptr;
  if (!variable) {
    refuse("there is no variable '", key ? key : "",
           "'; the header lists the keys");
    return nullptr;
  }
  Value &value = values[variable - program->image.variables.data()];
  if (size_t wanted = value.current->storage.byteSize(); bytes != wanted)
    refuse("the variable '", key, "' has ", wanted, " bytes, not ", bytes);
  else if (!data && bytes != 0)
    refuse("the array for the variable '", key, "' is NULL");
  else
    return &value;
  return nullptr;
}

bool Handle::set(const char *key, const void *data, size_t bytes) {
  return attempt([&] {
    Value *value = variableFor(key, data, bytes);
    if (value && bytes != 0)
      std::memcpy(value->overwrite(/*keepsContents=*/false).data(), data,
                  bytes);
    return value != nullptr;
  });
}

bool Handle::get(const char *key, void *data, size_t bytes) {
  return attempt([&] {
    Value *value = variableFor(key, data, bytes);
    if (value && bytes != 0)
      std::memcpy(data, value->current->storage.data(), bytes);
    return value != nullptr;
  });
}

bool Handle::setThreads(int count) {
  return attempt([&] {
    if (count < 1)
      return refuse("the number of threads must be 1 or more, not ", count);
    if (count > 1)
      keepThisCodeLoaded();
    threads = std::min(count, kMaxThreads);
    return true;
  });
}

} // namespace statelift::standalone
