#include "runtime/support/Parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <system_error>
#include <thread>
#include <vector>

namespace hlx {

void parallelFor(size_t count, const std::function<void(size_t)> &body) {
  std::atomic<size_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
  auto work = [&] {
    try {
      for (size_t index = next++; index < count && !failed; index = next++)
        body(index);
    } catch (...) {
      if (!failed.exchange(true))
        failure = std::current_exception();
    }
  };

  size_t threadCount = count > 1 ? std::min<size_t>({count, std::thread::hardware_concurrency(), 32}) : 1;
  std::vector<std::thread> helpers;
  helpers.reserve(threadCount);
  while (helpers.size() + 1 < threadCount) {
    try {
      helpers.emplace_back(work);
    } catch (const std::system_error &) {
      break; // The threads that did start do all the work.
    }
  }
  work();
  for (std::thread &helper : helpers)
    helper.join();
  if (failure)
    std::rethrow_exception(failure);
}

} // namespace hlx
