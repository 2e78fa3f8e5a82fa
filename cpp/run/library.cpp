#include "run/library.hpp"

#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include <filesystem>
#include <map>

namespace tmbpy {
namespace {

// Overwriting a loaded file would crash the process, so this loads a copy and removes its name. A folder that
// takes no copy is read-only.
void* open_privately(const std::string& path) {
  namespace fs = std::filesystem;
  std::string copy = path + ".XXXXXX";
  const int file = mkstemp(copy.data());
  if (file < 0) return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  close(file);
  std::error_code error;
  fs::copy_file(path, copy, fs::copy_options::overwrite_existing, error);
  void* library = dlopen((error ? path : copy).c_str(), RTLD_NOW | RTLD_LOCAL);
  unlink(copy.c_str());
  return library;
}

}  // namespace

// Libraries stay loaded: recordings point to their functions, and exceptions to their types.
ModelEntry load_library(const std::string& path) {
  static std::map<std::string, ModelEntry> loaded;
  if (const auto known = loaded.find(path); known != loaded.end()) return known->second;
  Dl_info runtime;  // models link nothing, and find the runtime's symbols among the global ones
  dladdr(reinterpret_cast<void*>(&current_place), &runtime);
  dlopen(runtime.dli_fname, RTLD_NOW | RTLD_GLOBAL | RTLD_NOLOAD);
  void* library = open_privately(path);
  void* entry = library ? dlsym(library, "tmbpy_model") : nullptr;
  if (!entry) fail(ErrorKind::runtime, "the compiled model cannot be loaded: %s", dlerror());
  return loaded[path] = reinterpret_cast<ModelEntry>(entry);
}

}  // namespace tmbpy
