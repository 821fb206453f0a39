// Finds kernels that read what nothing wrote, or write outside their bindings. The validation layer sees neither.
#pragma once

#include "runtime/executor/Memory.h"

namespace hlx {

/// NaN in every floating-point type, and -1 as an integer.
inline constexpr uint32_t kPoisonWord = 0xffffffff;

/// The whole arenas around a footprint's blocks, so that the guard bytes at their ends are there too.
std::vector<ArenaRange> wholeArenas(const plan::Program &program, const Footprint &footprint);

/// Zeroes what must start as zero: every tensor but the outputs, and the parameter groups that `update` and `prepare`
/// read across.
void clearPersistentBytes(Memory &memory, const plan::Plan &plan, const Footprint &footprint,
                          std::span<const plan::Entry *const> entries);

Status checkPoison(Memory &memory, const Footprint &footprint);

} // namespace hlx
