// Neighbouring threads take neighbouring columns, or vectors of them, and THREADS_DOWN threads share each.
void main() {
  const uint ACROSS = THREADS / THREADS_DOWN;
  uint item = WORKGROUP_INDEX * ACROSS + gl_LocalInvocationIndex % ACROSS, down = gl_LocalInvocationIndex / ACROSS;
  reduceColumn(min(item, ITEMS - 1u), down, item < ITEMS && down == 0u);
}
