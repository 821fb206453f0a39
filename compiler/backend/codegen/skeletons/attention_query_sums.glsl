// Where the partial sums of dQ go, for both skeletons that own queries.
#ifdef PARTIAL_SUMS
void storeOwnSums(uint which, uint row, uint vector, vec4 value) {
  storeQueryGradSums(place.example, (place.first + row) / SUMMED_ROWS, place.head, vector, value);
}
#endif
