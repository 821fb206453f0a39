// The part of the operands that a tile of the result needs: the batch of A, the batch of B, and where its range of K
// begins and ends. In a grouped product, group `g` reaches from loadGroupBound(g) to loadGroupBound(g + 1).
uvec4 operandRangeOf(uint batch, uint firstRow) {
#if defined(GROUPS_OF_ROWS)
  // Each group of rows meets its own B. Rows past the last group get an empty range, and so zeros.
  uint group = 0u;
  for (uint other = 0u; other < GROUPS; ++other) group += uint(uint(loadGroupBound(other + 1u)) <= firstRow);
  return group < GROUPS ? uvec4(0u, group, 0u, K) : uvec4(0u);
#elif defined(GROUPS_OF_DEPTH)
  // Each batch of the result sums over one group of K. Even wrong bounds stay aligned and inside the operands.
  uvec2 bounds = uvec2(loadGroupBound(batch), loadGroupBound(batch + 1u));
  return uvec4(0u, 0u, min(bounds / GROUP_ALIGNMENT * GROUP_ALIGNMENT, K));
#else
  return uvec4(batch, batch, 0u, K);
#endif
}
