// Where the partial sums of dK and dV go, for both skeletons that own keys.
#ifdef PARTIAL_SUMS
void storeOwnSums(uint which, uint row, uint vector, vec4 value) {
  uint part = (place.first + row) / SUMMED_ROWS;
  if (which == 0u) storeKeyGradSums(place.example, part, place.head, vector, value);
  else storeValueGradSums(place.example, part, place.head, vector, value);
}
#endif
