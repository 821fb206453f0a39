// How the host tells a model that a row holds several records.
#pragma once

namespace hlx::step {

/// An i32 input like `input_ids`: for each token, the index in its row of its record's first token. Attention and
/// positions start anew there. It is zero until it is set. A model without it takes one record a row.
inline constexpr const char *kRecordStarts = "$record_starts";

} // namespace hlx::step
