#pragma once

namespace hlx {

/// The optimizers that get an entry of their own. `update`, for AdamW and SGD, is always there.
struct Optimizers {
  bool adamw8 = false;
  bool muon = false;
};

} // namespace hlx
