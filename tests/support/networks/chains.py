"""Random small ONNX models, whose layers may tie them to a batch of 1."""

import math

import numpy as np
from onnx import TensorProto, helper, numpy_helper

SHAPE = (1, 4, 6)


class Chain:
    """Adds random layers, knowing only the shape at batch 1."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.nodes, self.constants = [], []
        self.end, self.shape = "x", SHAPE
        self.inputs = {"x": (TensorProto.FLOAT, SHAPE)}
        for _ in range(self.random.integers(1, 5)):
            self.pick(self.steps())()
            # Its sums tell every position apart, so that no wrong order can go unseen.
            self.add("Mul", self.numbers(self.shape[-1:]) + 3)

    def steps(self):
        steps = [self.reshape, self.transpose, self.softmax, self.reduce, self.dense]
        return [*steps, self.reshape, self.concat, self.slice, self.squeeze]

    def pick(self, items):
        return items[self.random.integers(len(items))]

    def numbers(self, shape):
        return self.random.uniform(-1, 1, shape).astype(np.float32)

    def add(self, op, *arrays, **attributes):
        name = f"{op}{len(self.nodes)}"
        inputs = [f"{name}/{index}" for index in range(len(arrays))]
        self.constants += map(numpy_helper.from_array, map(np.asarray, arrays), inputs)
        self.nodes.append(helper.make_node(op, [self.end, *inputs], [name], name, **attributes))
        self.end = name

    def resized(self, axis, size):
        self.shape = (*self.shape[:axis], size, *self.shape[axis + 1 :])

    def axis(self):
        return int(self.random.integers(len(self.shape)))

    def reshape(self):
        total = math.prod(self.shape)
        last = self.pick([n for n in range(2, total + 1) if total % n == 0] or [1])
        self.shape = self.pick([(1, total // last, last), (1, total), (total // last, last)])
        target = list(self.shape)
        if self.random.random() < 0.8:
            target[self.pick([0, 0, -1])] = -1
        self.add("Reshape", target)

    def transpose(self):
        order = self.random.permutation(len(self.shape)).tolist()
        self.add("Transpose", perm=order)
        self.shape = tuple(self.shape[axis] for axis in order)

    def softmax(self):
        self.add("Softmax", axis=self.axis())

    def reduce(self):
        self.add("ReduceMean", [axis := self.axis()])
        self.resized(axis, 1)

    def dense(self):
        self.add("MatMul", self.numbers((self.shape[-1], 4)))
        self.resized(len(self.shape) - 1, 4)

    def concat(self):
        self.add("Concat", self.numbers(self.shape), axis=len(self.shape) - 1)
        self.resized(len(self.shape) - 1, 2 * self.shape[-1])

    def slice(self):
        axis = self.axis()
        self.add("Slice", [0], [size := (self.shape[axis] + 1) // 2], [axis])
        self.resized(axis, size)

    def squeeze(self):
        if self.shape[0] == 1 and 1 not in self.shape[1:]:
            self.add("Squeeze")
            self.add("Softmax", axis=0)
            self.add("Unsqueeze", [0])

    def model(self, batch):
        inputs = [
            helper.make_tensor_value_info(name, kind, shape and (batch, *shape[1:]))
            for name, (kind, shape) in self.inputs.items()
        ]
        y = helper.make_tensor_value_info(self.end, TensorProto.FLOAT, None)
        graph = helper.make_graph(self.nodes, "chain", inputs, [y], self.constants)
        opset = helper.make_opsetid("", 18)
        return helper.make_model(graph, ir_version=9, opset_imports=[opset]).SerializeToString()
