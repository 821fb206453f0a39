// How a program reports what only the device can find out, such as a computed index that is out of range.
#pragma once

namespace hlx {

/// Begins the name of an i32 scalar of the role State, and the rest of the name is a message. An entry that leaves
/// anything but zero in such a tensor has failed with that message.
inline constexpr const char *kCheckPrefix = "$check.";

} // namespace hlx
