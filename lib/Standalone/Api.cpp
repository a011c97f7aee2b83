// What the functions of a library's header lead to. Export/Native/Stubs.cpp
// writes those. No exception leaves here, and a null handle is a failure.

#include "Standalone/Handle.h"

#include <cstdlib>

using namespace statelift::standalone;

namespace {

constinit std::atomic<const char *> whyNoHandle = "the handle is NULL";

int statusOf(bool hasSucceeded) { return hasSucceeded ? 0 : 1; }

} // namespace

extern "C" {

Handle *stateliftCreate(const Contents *contents) noexcept {
  try {
    if (std::shared_ptr<Program> program = Program::share(*contents))
      return new Handle(std::move(program));
    whyNoHandle = "this processor lacks instructions that the library uses; "
                  "compile it again with an older --cpu";
  } catch (const std::exception &) {
    whyNoHandle = "there is not enough memory";
  }
  return nullptr;
}

void stateliftDestroy(Handle *handle) noexcept { delete handle; }

const char *stateliftError(const Handle *handle) noexcept {
  return handle ? handle->error() : whyNoHandle.load();
}

int stateliftSet(Handle *handle, const char *key, const void *data,
                 size_t bytes) noexcept {
  return statusOf(handle && handle->set(key, data, bytes));
}

int stateliftGet(Handle *handle, const char *key, void *data,
                 size_t bytes) noexcept {
  return statusOf(handle && handle->get(key, data, bytes));
}

int stateliftSetThreads(Handle *handle, int count) noexcept {
  return statusOf(handle && handle->setThreads(count));
}

int stateliftCall(Handle *handle, size_t signature, void *const *arrays,
                  const int64_t *sizes) noexcept {
  return statusOf(handle && handle->call(signature, arrays, sizes));
}

int stateliftOutputSizes(Handle *handle, size_t signature, void *const *places,
                         const int64_t *sizes) noexcept {
  return statusOf(handle && handle->outputSizes(signature, places, sizes));
}

/// Stands in for each kernel that the model's listings do not call.
void stateliftLeftOut() noexcept { std::abort(); }

} // extern "C"
