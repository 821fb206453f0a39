// One thread for each item: an element, or a vector of them.
void main() {
  uint item = WORKGROUP_INDEX * THREADS + gl_LocalInvocationIndex;
  if (WORKGROUP_INDEX < WORKGROUPS && item < ITEMS) computeItem(item);
}
