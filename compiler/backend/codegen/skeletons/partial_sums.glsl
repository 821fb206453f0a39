// The sums down each SUMMED_ROWS rows of a result, which a subgroup takes while it stores them. There are PARTIAL_SUMS
// such sums, whose terms the store hook leaves in `columnTerms`. The threads lie along rows of SUMMED_VECTORS vectors,
// so each keeps its column from turn to turn, or if the rows are longer than the subgroup, a few in rotation.
const uint HELD_VECTORS = CEIL_DIV(SUMMED_VECTORS, SUBGROUP);
vec4 heldSums[HELD_VECTORS][PARTIAL_SUMS];

void clearPartialSums() {
  EACH(held, HELD_VECTORS) EACH(sum, PARTIAL_SUMS) heldSums[held][sum] = columnTerms[sum] = vec4(0);
}

// After each call of the store hook, which sets no terms outside the result.
void addColumnTerms(uint turn) {
  EACH(sum, PARTIAL_SUMS) {
    heldSums[turn % HELD_VECTORS][sum] += columnTerms[sum];
    columnTerms[sum] = vec4(0);
  }
}

#define EACH_HELD_SUM EACH(held, HELD_VECTORS) EACH(sum, PARTIAL_SUMS)
uint heldVector(uint held) { return held * SUBGROUP + gl_SubgroupInvocationID % SUBGROUP; }

// Leaves the subgroup's sums in the threads whose heldVector() is in the row.
void joinSumsOfThreads() {
  EACH_HELD_SUM [[unroll]] for (uint apart = SUMMED_VECTORS; apart < SUBGROUP; apart *= 2u)
    heldSums[held][sum] += subgroupShuffleXor(heldSums[held][sum], apart);
}

// Where `count` subgroups share the rows of a sum, `apart` from each other, each adds up what they all have. The sums
// pass through `staged`, of which each has `room` packs. The whole workgroup must take part.
void joinSumsOfSubgroups(uint count, uint apart, uint room) {
  uint first = gl_SubgroupID - gl_SubgroupID / apart % count * apart;
  barrier();
  EACH_HELD_SUM if (heldVector(held) < SUMMED_VECTORS)
    staged[gl_SubgroupID * room + sum * SUMMED_VECTORS + heldVector(held)] = floatBitsToUint(heldSums[held][sum]);
  barrier();
  clearPartialSums();
  for (uint other = first; other < first + count * apart; other += apart)
    EACH_HELD_SUM if (heldVector(held) < SUMMED_VECTORS)
      heldSums[held][sum] += uintBitsToFloat(staged[other * room + sum * SUMMED_VECTORS + heldVector(held)]);
  barrier();
}

#define EACH_FINISHED_VECTOR EACH(held, HELD_VECTORS) if (heldVector(held) < SUMMED_VECTORS)
