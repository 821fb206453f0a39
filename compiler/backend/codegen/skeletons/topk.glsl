// The K best of a row, or of one of its PARTS, in one pass, with the online maximum and sum of a softmax.
//
// A candidate is a key and a column. Threads offer those that beat the K-th best so far to a list in shared memory,
// which is sorted and cut when it gets long. After the first chunk few pass. The order of offers varies from run to
// run, but no two candidates are equal, so the result does not.
#include "reduce_across.glsl"

// Every real candidate beats it.
const uvec2 NO_CANDIDATE = uvec2(0u, 0xffffffffu);
shared uvec2 candidates[CAPACITY];
shared uint offered, lastBusyRound;

bool beats(uvec2 a, uvec2 b) { return a.x > b.x || (a.x == b.x && a.y < b.y); }

// Sorts the best K of `count` candidates to the front, by counting how many beat each.
void keepBest(uint count) {
  const uint SHARE = CEIL_DIV(CAPACITY, THREADS);
  uvec2 own[SHARE];
  uint ranks[SHARE];
  EACH(i, SHARE) {
    uint place = i * THREADS + THREAD_INDEX;
    ranks[i] = K;
    if (place >= count) continue;
    own[i] = candidates[place];
    ranks[i] = 0u;
    for (uint other = 0u; other < count; ++other) ranks[i] += uint(beats(candidates[other], own[i]));
  }
  barrier();
  EACH(i, SHARE) if (ranks[i] < K) candidates[ranks[i]] = own[i];
  if (THREAD_INDEX == 0u) offered = min(count, K);
  barrier();
}

void main() {
  if (WORKGROUP_INDEX >= WORKGROUPS) return;
  uint row = WORKGROUP_INDEX / PARTS, part = WORKGROUP_INDEX % PARTS;
  uint begin = part * (LENGTH / PARTS), end = part == PARTS - 1u ? LENGTH : begin + LENGTH / PARTS;
  if (THREAD_INDEX == 0u) offered = lastBusyRound = 0u;
  barrier();

  vec2 terms = vec2(-FLOAT_MAX, 0.0);
  uvec2 threshold = NO_CANDIDATE;
  uint roundNumber = 0u;
  for (uint first = begin; first < end; first += PER_THREAD * THREADS) {
    uint own = first + THREAD_INDEX;
    Element elements[PER_THREAD];
    if (first + PER_THREAD * THREADS <= end) EACH(i, PER_THREAD) elements[i] = loadElement(row, own + i * THREADS);
    else EACH(i, PER_THREAD) elements[i] = own + i * THREADS < end ? loadElement(row, own + i * THREADS) : NO_ELEMENT;

    uint topKey = 0u;
#ifdef SUMS_ELEMENTS
    float largest = elements[0];
    EACH(i, PER_THREAD) largest = max(largest, elements[i]);
    float top = max(terms.x, largest);
    terms = vec2(top, terms.y * exp(terms.x - top));
    EACH(i, PER_THREAD) terms.y += exp(elements[i] - top);
    // max() may lose a NaN, but the sum keeps it.
    topKey = isNan(terms.y) ? 0xffffffffu : keyOf(largest);
#else
    EACH(i, PER_THREAD) topKey = max(topKey, candidateOf(elements[i], 0u).x);
#endif
    bool mayOffer = topKey >= threshold.x;
    uvec2 chunk[PER_THREAD];
    if (mayOffer)
      EACH(i, PER_THREAD)
        chunk[i] = own + i * THREADS < end ? candidateOf(elements[i], own + i * THREADS) : NO_CANDIDATE;

    // In each round a thread offers its best, so the first round already gives a high threshold.
    for (bool isBusy = true; isBusy;) {
      ++roundNumber;
      if (mayOffer) {
        uvec2 best = threshold;
        uint better = 0u;
        EACH(i, PER_THREAD) {
          better += uint(beats(chunk[i], threshold));
          if (beats(chunk[i], best)) best = chunk[i];
        }
        EACH(i, PER_THREAD) if (chunk[i].y == best.y) chunk[i] = NO_CANDIDATE;
        if (better > 0u) candidates[atomicAdd(offered, 1u)] = best;
        mayOffer = better > 1u;
        if (mayOffer) atomicMax(lastBusyRound, roundNumber);
      }
      barrier();
      uint count = offered;
      isBusy = lastBusyRound == roundNumber;
      barrier();
      if (count > CAPACITY - THREADS) {
        keepBest(count);
        threshold = candidates[K - 1u];
      }
    }
  }
  keepBest(offered);

  for (uint earlier = THREAD_INDEX; earlier < EARLIER_PARTS; earlier += THREADS)
    terms = reduce_logsumexp(terms, loadSoftmaxTerms(row, earlier));
  if (HAS_SOFTMAX) {
    REDUCE_ACROSS(terms, reduce_logsumexp, THREADS)
  }
  for (uint rank = THREAD_INDEX; rank < K; rank += THREADS) storeWinner(row, part, rank, candidates[rank], terms);
}
