"""Small LiteRT models, made for the tests."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter


class Flatbuffer:
    """Adds operators to a model whose input is tensor 0. Arrays among their inputs become constants."""

    def __init__(self, shape, dtype=np.int8, scale=0.05, zero_point=3):
        self.model, self.graph = schema.ModelT(), schema.SubGraphT()
        self.model.version, self.model.subgraphs = 3, [self.graph]
        self.model.buffers, self.model.operatorCodes = [schema.BufferT()], []
        self.graph.tensors, self.graph.operators = [], []
        self.graph.inputs = [self.tensor((1, *shape), dtype, scale, zero_point)]

    def tensor(self, shape, dtype=np.int8, scale=None, zero_point=0, axis=0):
        tensor = schema.TensorT()
        tensor.name, tensor.shape = f"t{len(self.graph.tensors)}", list(shape)
        tensor.type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        if scale is not None and dtype != np.float32:
            given = tensor.quantization = schema.QuantizationParametersT()
            given.scale, given.quantizedDimension = np.float32(scale).ravel().tolist(), axis
            given.zeroPoint = [zero_point] * len(given.scale)
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def constant(self, array, *quantisation):
        index, buffer = self.tensor(array.shape, array.dtype, *quantisation), schema.BufferT()
        buffer.data, self.graph.tensors[index].buffer = list(array.tobytes()), len(self.model.buffers)
        self.model.buffers.append(buffer)
        return index

    def add(self, operator, inputs, outputs, kind=None, **options):
        """Add an operator with options of the schema's class `kind`, and return its outputs."""
        code, node = schema.OperatorCodeT(), schema.OperatorT()
        code.builtinCode = getattr(schema.BuiltinOperator, operator)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        node.opcodeIndex, node.outputs = len(self.model.operatorCodes), np.ravel(outputs).tolist()
        node.inputs = [self.constant(each) if isinstance(each, np.ndarray) else each for each in inputs]
        if kind:
            node.builtinOptionsType = getattr(schema.BuiltinOptions, f"{kind}Options")
            node.builtinOptions = getattr(schema, f"{kind}OptionsT")()
            assert set(options) <= set(vars(node.builtinOptions))
            vars(node.builtinOptions).update(options)
        self.model.operatorCodes.append(code)
        self.graph.operators.append(node)
        return outputs

    def save(self, path, outputs=None):
        self.graph.outputs = outputs or self.graph.operators[-1].outputs
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        path.write_bytes(builder.Output())
        return path


def run_litert(path, batch):
    """Every output by name, from the default interpreter, an image at a time."""
    interpreter = Interpreter(str(path), num_threads=1)
    interpreter.allocate_tensors()
    outputs = {each["name"]: (each["index"], []) for each in interpreter.get_output_details()}
    for image in batch:
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], image[None])
        interpreter.invoke()
        for index, results in outputs.values():
            results.append(interpreter.get_tensor(index))
    return {name: np.concatenate(results) for name, (_, results) in outputs.items()}
