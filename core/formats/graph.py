"""Builds an ONNX graph from arithmetic on its values."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

_OPSETS = {"": 20, "ai.onnx.ml": 3}  # 20 is the first that can split and match text
_IR_VERSION = 9


@dataclass(frozen=True)
class Value:
    graph: "Graph"
    name: str

    def op(self, operator: str, *others: Any, **attributes: Any) -> "Value":
        return self.graph.op(operator, self, *others, **attributes)

    def cast(self, kind: int) -> "Value":
        return self.op("Cast", to=kind)

    def __add__(self, other: Any) -> "Value":
        return self.op("Add", other)

    def __sub__(self, other: Any) -> "Value":
        return self.op("Sub", other)

    def __mul__(self, other: Any) -> "Value":
        return self.op("Mul", other)

    def __truediv__(self, other: Any) -> "Value":
        return self.op("Div", other)

    def __matmul__(self, other: Any) -> "Value":
        return self.op("MatMul", other)


class Graph:
    def __init__(self, taken: list[str]) -> None:
        """No inner value gets a name that is `taken`."""
        self._prefix = "_"
        while any(name.startswith(self._prefix) for name in taken):
            self._prefix += "_"
        self._inputs: list[ValueInfoProto] = []
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def input(self, name: str, kind: int, meaning: str) -> Value:
        self._inputs.append(helper.make_tensor_value_info(name, kind, ["n", 1], meaning))
        return Value(self, name)

    def op(self, operator: str, *operands: Any, outputs: int = 1, **attributes: Any) -> Value:
        """Its first output. Operands that are no values become constants: float64, unless arrays."""
        if "axes" in attributes:  # operators take them as a last operand
            operands = (*operands, np.array(attributes.pop("axes")))
        names = [each.name if isinstance(each, Value) else self._constant(each) for each in operands]
        result = f"{self._prefix}{operator}{len(self._nodes)}"
        unused = [f"{result}.{number}" for number in range(1, outputs)]
        self._nodes.append(helper.make_node(operator, names, [result, *unused], **attributes))
        return Value(self, result)

    def model(self, name: str, result: Value, meaning: str) -> ModelProto:
        nodes = [*self._nodes, helper.make_node("Identity", [result.name], [name])]
        output = helper.make_tensor_value_info(name, TensorProto.DOUBLE, ["n", 1], meaning)
        return helper.make_model(
            helper.make_graph(nodes, "rsvr", self._inputs, [output], self._constants),
            producer_name="rsvr",
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        )

    def _constant(self, value: Any) -> str:
        name = f"{self._prefix}constant{len(self._constants)}"
        array = value if isinstance(value, np.ndarray) else np.array(value, dtype=float)
        self._constants.append(numpy_helper.from_array(array, name))
        return name
