#include "Serve.h"

#include "Base/Fail.h"

#include <dlfcn.h>

namespace statelift {

void runServer(const serve::Options &options) {
  // It lies beside the main library, wherever that is installed.
  Dl_info library{};
  dladdr(reinterpret_cast<void *>(&sizeOf), &library);
  std::filesystem::path path =
      std::filesystem::path(library.dli_fname).parent_path() / STATELIFT_SERVER;
  void *server = dlopen(path.c_str(), RTLD_LAZY);
  void *entry = server ? dlsym(server, "stateliftServe") : nullptr;
  if (!entry)
    fail("cannot load the server: ", dlerror(), "; install statelift again");
  reinterpret_cast<decltype(&stateliftServe)>(entry)(options);
}

} // namespace statelift
