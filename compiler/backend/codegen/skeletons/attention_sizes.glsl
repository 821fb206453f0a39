// The sizes of attention's configuration. They are specialization constants, so one module serves every device profile.
layout(constant_id = 5) const uint WORKGROUPS = 1;
layout(constant_id = 6) const uint OWN = 32;
layout(constant_id = 7) const uint OTHER = 16;
layout(constant_id = 8) const bool FEW_REGISTERS = false;
layout(constant_id = 9) const uint BAND = 1;
layout(constant_id = 10) const uint PIECES = 1;
