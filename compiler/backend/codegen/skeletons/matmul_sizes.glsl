// The sizes of a product's configuration. They are specialization constants, so one module serves every device profile.
layout(constant_id = 5) const uint WORKGROUPS = 1;
layout(constant_id = 6) const uint TILE_M = 128;
layout(constant_id = 7) const uint TILE_N = 128;
layout(constant_id = 8) const uint TILE_K = 32;
layout(constant_id = 9) const uint STAGES = 2;
layout(constant_id = 10) const uint BAND = 1;
// Only on subgroup matrices.
layout(constant_id = 11) const uint SUBGROUPS_ACROSS = 2;
layout(constant_id = 12) const uint SHARED_PACKS = 1024;
layout(constant_id = 13) const uint HALVES = 1;
layout(constant_id = 14) const uint STRIP_MATRICES = 1;
layout(constant_id = 15) const uint INT8_K = 32;
