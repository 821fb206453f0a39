// The scales of an 8-bit product's tile.
shared vec4 rowScales[TILE_M / 4u], columnScales[TILE_N / 4u];
const uint SCALE_TURNS = CEIL_DIV((TILE_M > TILE_N ? TILE_M : TILE_N) / 4u, THREADS);

// Both loads start before either is stored.
void stageScales(Tile tile) {
  EACH(turn, SCALE_TURNS) {
    uint index = turn * THREADS + gl_LocalInvocationIndex;
    vec4 ofRows = loadRowScales(tile.row / 4u + index % (TILE_M / 4u));
    vec4 ofColumns = loadColumnScales(tile.column / 4u + index % (TILE_N / 4u));
    if (index < TILE_M / 4u) rowScales[index] = ofRows;
    if (index < TILE_N / 4u) columnScales[index] = ofColumns;
  }
}
