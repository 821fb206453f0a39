#pragma once

#include "compiler/backend/codegen/Emitter.h"

namespace hlx {

/// The running state of one reduction, in the terms of reduce.glsl.
struct Accumulator {
  ReduceOp op;
  std::string name;

  std::string function() { return "reduce_" + stringifyEnum(op.getKind()).str(); }

  void declare(Emitter &emitter, bool isVector) {
    name = emitter.newName();
    bool real = isFloat(op);
    const char *identities[] = {"0", "1", real ? "INFINITY" : "0x7fffffff", real ? "-INFINITY" : "0x80000000",
                                "-FLOAT_MAX, 0"};
    std::string type = op.getKind() == ReduceKind::LogSumExp ? "vec2" : Expression{"", elementOf(op), isVector}.type();
    emitter.line(joined(type, " ", name, " = ", type, "(", identities[int(op.getKind())], ");"));
  }

  void add(Emitter &emitter, const std::string &value, const std::string &condition = "") {
    emitter.lineIf(condition, joined(name, " = ", function(), "(", name, ", ", value, ");"));
  }

  /// The op's result, once the state of a scalar is complete.
  Expression total(Emitter &emitter) {
    if (op.getKind() == ReduceKind::LogSumExp)
      return emitter.temporary(joined(name, ".x + hlx_log(", name, ".y)"), elementOf(op), false);
    return {name, elementOf(op)};
  }
};

} // namespace hlx
