#include "runtime/text/jinja/Sandbox.h"

namespace hlx::jinja {
namespace {

constexpr uint64_t kBudgetBytes = 1 << 30;
constexpr uint64_t kBytesOfAStep = 128, kStepsOfAnObject = 4;
constexpr int kMaxNesting = 400;

thread_local Sandbox *current = nullptr;
thread_local uint64_t bytesLeft = 0;
thread_local int nesting = 0;

} // namespace

Sandbox::Sandbox() {
  current = this;
  bytesLeft = kBudgetBytes;
}

Sandbox::~Sandbox() { current = nullptr; }

Object &Sandbox::keep(std::unique_ptr<Object> object) {
  spendSteps(kStepsOfAnObject);
  return *current->objects.emplace_back(std::move(object));
}

void spendBytes(uint64_t count, uint64_t times) {
  if (!current)
    return;
  if (__builtin_mul_overflow(count, times, &count) || count > bytesLeft)
    fail("the template takes too much work: the limit is 1 GiB of text, or ", kBudgetBytes / kBytesOfAStep, " steps");
  bytesLeft -= count;
}

void spendSteps(uint64_t count) { spendBytes(count, kBytesOfAStep); }

Nesting::Nesting() {
  if (nesting == kMaxNesting)
    fail("the template nests or recurses more than ", kMaxNesting, " levels deep");
  ++nesting;
}

Nesting::~Nesting() { --nesting; }

} // namespace hlx::jinja
