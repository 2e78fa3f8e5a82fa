#include "base/memory.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>

#include "base/quota.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {

void require_memory(double bytes, const std::string& what) {
  constexpr double always_fits = 1e7;  // and is not worth reading the limits for
  if (bytes < always_fits) return;
  const double installed =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  rlimit address_space;
  getrlimit(RLIMIT_AS, &address_space);
  const double limit =
      std::min({installed, current_quota().bytes, static_cast<double>(address_space.rlim_cur)});
  if (bytes > limit) {
    fail(ErrorKind::memory, "%s would need %.1f GB of memory, and there are %.1f GB", what.c_str(),
         bytes / 1e9, limit / 1e9);
  }
}

}  // namespace tmbpy
