// A pool of worker threads, shared by the whole process.
#pragma once

#include <functional>

#include "tmbpy/api.hpp"

namespace tmbpy {

// Calls job(task, worker) for every task in [0, task_count), where worker < threads tells concurrent calls
// apart. If the pool is busy, the caller does all the tasks itself. The first exception is thrown again here.
// Waking workers costs microseconds, so pass one thread for small jobs.
void parallel_for(Index task_count, int threads, const std::function<void(Index task, int worker)>& job);

}  // namespace tmbpy
