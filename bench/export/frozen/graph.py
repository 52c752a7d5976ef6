"""A frozen graph, and TensorFlow's own results for it."""

from dataclasses import dataclass

import tensorflow as tf

from bench.models import Arrays

SEED = 0


@dataclass(frozen=True)
class FrozenGraph:
    data: bytes  # A serialised GraphDef.
    inputs: Arrays
    outputs: list[str]

    def run(self) -> Arrays:
        """Runs the bytes that are saved, so the results also vouch for the freezing."""
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            tf.import_graph_def(tf.compat.v1.GraphDef.FromString(self.data), name="")
            feeds = {f"{name}:0": array for name, array in self.inputs.items()}
            return dict(session.run({name: f"{name}:0" for name in self.outputs}, feeds))
