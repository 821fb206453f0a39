#pragma once

#include "runtime/train/Trainer.h"

namespace hlx::train {

/// Whether a model that computes its own loss shifts its labels, as those of `transformers` do and nanoGPT does not.
/// Shifting twice or not at all would still train, but the wrong thing. Such a model ignores each row's first label.
/// The plan must be one that text can feed, and the session must have `lossEntry`.
Result<bool> modelShiftsLabels(Trainer &trainer, const char *lossEntry, const data::Notify &notify);

} // namespace hlx::train
