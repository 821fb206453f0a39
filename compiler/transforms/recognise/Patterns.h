// The rewrites of the pass. Each builds a replacement for an op's first result, or returns null.
#pragma once

#include "compiler/ir/Builder.h"

namespace hlx::patterns {

/// A score at or below this is a mask: beside a usual score, its exponential is zero.
inline constexpr double kMaskedScore = -1e4;

Value recogniseProduct(Builder &b, BinaryOp root);
Value dropSoftmaxShift(Builder &b, SoftmaxOp softmax);
Value stabiliseLog(Builder &b, UnaryOp op);
Value recogniseExpm1(Builder &b, BinaryOp op);
Value dropNanGuard(SelectOp guard);
Value recogniseAttention(Builder &b, MatmulOp root);
Value tidyAttention(Builder &b, AttentionOp attention);

/// Moves the band of each attention's mask into its `ahead` and `behind`.
void extractBands(EntryOp entry);

} // namespace hlx::patterns
