"""Checks the results in test/onnx/graphs.txt against ONNX Runtime. With --update it rewrites them."""

import math
import re
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

GRAPHS = Path(__file__).resolve().parents[1] / "onnx" / "graphs.txt"
LINE = re.compile(r"(?P<source>(?:opset (?P<opset>\d+) )?(?P<graph>\(.*\}))(?: -> (?P<shape>\[.*\]) (?P<sum>\S+))?")


def evaluate(opset, graph):
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> main {graph}')
    inputs = {}
    for index, port in enumerate(model.graph.input):
        tensor = port.type.tensor_type
        shape = [dim.dim_value for dim in tensor.shape.dim]
        values = np.sin(1.7 * np.arange(math.prod(shape)) + 2.3 * index + 0.5).reshape(shape)
        inputs[port.name] = values.astype(onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type))
    model.graph.output[0].ClearField("type")
    try:
        (result,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)
    except NoKernel:
        (result,) = ReferenceEvaluator(model).run(None, inputs)
    return str(list(result.shape)), float(result.ravel() @ np.cos(np.arange(result.size)))


def main():
    onnxruntime.set_default_logger_severity(4)
    lines, stale = [], 0
    for line in GRAPHS.read_text().splitlines():
        if match := LINE.fullmatch(line):
            _, equals, later = match["graph"].partition(" = (")
            shape, total = evaluate(23, "(" + later) if equals else evaluate(match["opset"] or 23, match["graph"])
            if shape != match["shape"] or not math.isclose(total, float(match["sum"]), rel_tol=1e-5, abs_tol=1e-5):
                line = f"{match['source']} -> {shape} {total:.7g}"
                stale += 1
        lines.append(line)
    print(f"{stale} results differ from ONNX Runtime's")
    if sys.argv[1:] == ["--update"]:
        GRAPHS.write_text("\n".join(lines) + "\n")
        return 0
    return 1 if stale else 0


if __name__ == "__main__":
    sys.exit(main())
