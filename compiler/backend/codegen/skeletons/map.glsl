// One thread for each item: an element, a vector of them, or two vectors.
void main() {
  uint item = WORKGROUP_INDEX * THREADS + gl_LocalInvocationIndex;
  if (WORKGROUP_INDEX < WORKGROUPS && item < ITEMS) computeItem(item);
}
