#include "base/memory.hpp"

#include <algorithm>
#include <atomic>
#include <ctime>
#include <fstream>
#include <sstream>
#include <vector>

#include "base/system.hpp"
#include "tmbpy/error.hpp"

namespace tmbpy {
namespace {

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

// Empty if the file cannot be read.
std::string read(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

// mountinfo writes a space as \040.
std::string unescaped(std::string path) {
  for (std::size_t k = 0; (k = path.find('\\', k)) != path.npos; ++k)
    path.replace(k, 4, 1, static_cast<char>(std::strtol(path.substr(k + 1, 3).c_str(), nullptr, 8)));
  return path;
}

// "max", -1 and a missing file all mean that there is no limit.
void tighten(double& limit, const std::string& amount_and_period) {
  std::istringstream stream(amount_and_period);
  double amount = 0, period = 0;
  if (stream >> amount && amount > 0) limit = std::min(limit, stream >> period ? amount / period : amount);
}

void tighten(Quota& quota, const std::string& group) {
  tighten(quota.bytes, read(group + "/memory.max"));
  tighten(quota.bytes, read(group + "/memory.limit_in_bytes"));
  tighten(quota.processors, read(group + "/cpu.max"));
  tighten(quota.processors, read(group + "/cpu.cfs_quota_us") + " " + read(group + "/cpu.cfs_period_us"));
}

}  // namespace

Quota read_quota(const std::string& root) {
  Quota quota;
  const std::vector<std::string> groups = split(read(root + "/proc/self/cgroup"), '\n');
  for (const std::string& line : split(read(root + "/proc/self/mountinfo"), '\n')) {
    // id, parent, device, the group at the mount point, the mount point, ..., "-", type, source, options
    const std::vector<std::string> fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string& type = fields.end()[-3];
    if (type != "cgroup" && type != "cgroup2") continue;
    const std::string top = fields[3] == "/" ? "" : unescaped(fields[3]), mount = root + unescaped(fields[4]);

    for (const std::string& group : groups) {
      // id:controllers:path, where version 2 names no controllers
      const std::size_t first = group.find(':') + 1, last = group.find(':', first);
      if (last == group.npos) continue;
      const std::string controllers = "," + group.substr(first, last - first) + ",";
      const bool is_here =
          type == "cgroup2" ? first == last : ("," + fields.back() + ",").find(controllers) != group.npos;
      const std::string path = group.substr(last + 1) + "/";
      if (!is_here || path.rfind(top + "/", 0) != 0) continue;
      std::string folder = mount;
      for (const std::string& step : split(path.substr(top.size()), '/'))
        tighten(quota, folder += "/" + step);
      // Version 1 also tells of the ancestors that a container cannot see.
      const std::string counts = read(folder + "/memory.stat"), name = "hierarchical_memory_limit";
      for (const std::string& count : split(counts, '\n')) {
        if (count.rfind(name, 0) == 0) tighten(quota.bytes, count.substr(name.size()));
      }
    }
  }
  return quota;
}

// A scheduler may move a running process. There is no lock, which a fork could leave held.
Quota current_quota() {
  static std::atomic<std::time_t> read_at{0};
  static std::atomic<double> bytes{HUGE_VAL}, processors{HUGE_VAL};
  if (const std::time_t now = std::time(nullptr); now != read_at) {
    const Quota quota = read_quota("");
    bytes = quota.bytes;
    processors = quota.processors;
    read_at = now;
  }
  return {bytes, processors};
}

void require_memory(double bytes, const std::string& what) {
  constexpr double always_fits = 1e7;  // and is not worth reading the limits for
  if (bytes < always_fits) return;
  const double limit = std::min(os::memory_limit(), current_quota().bytes);
  if (bytes > limit) {
    fail(ErrorKind::memory, "%s would need %.1f GB of memory, and there are %.1f GB", what.c_str(),
         bytes / 1e9, limit / 1e9);
  }
}

}  // namespace tmbpy
