// The C++ side of the traits that Interfaces.td explains.
#pragma once

#include "mlir/IR/OpDefinition.h"

namespace hlx::trait {

template <typename Op>
class Elementwise : public mlir::OpTrait::TraitBase<Op, Elementwise> {};

template <typename Op>
class Composite : public mlir::OpTrait::TraitBase<Op, Composite> {};

template <typename Op>
class NoGradient : public mlir::OpTrait::TraitBase<Op, NoGradient> {};

} // namespace hlx::trait
