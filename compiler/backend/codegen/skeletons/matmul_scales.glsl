// The scales of an 8-bit product's tile. They are fetched before the first barrier, so the epilogue waits for no load.
shared vec4 rowScales[TILE_M / 4u], columnScales[TILE_N / 4u];

void stageScales(Tile tile) {
  for (uint i = gl_LocalInvocationIndex; i < TILE_M / 4u; i += THREADS) rowScales[i] = loadRowScales(tile.row / 4u + i);
  for (uint i = gl_LocalInvocationIndex; i < TILE_N / 4u; i += THREADS)
    columnScales[i] = loadColumnScales(tile.column / 4u + i);
}
