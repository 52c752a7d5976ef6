"""BERT-base with random weights, built and frozen as TensorFlow 1 graphs are."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from bench.export.frozen.graph import SEED, FrozenGraph

VOCABULARY = 30522
POSITIONS = 512
TOKENS = 128
WIDTH = 768
HEADS = 12
LAYERS = 12
OUTPUTS = ["last_hidden_state", "pooler_output"]


class _Bert:
    """Adds layers to the default graph. Between layers, tokens are the rows of one matrix."""

    def __init__(self, random: np.random.Generator) -> None:
        self.random = random

    def weight(self, *shape: int, mean: float = 0, deviation: float = 0.04) -> Any:
        return tf.Variable(self.random.normal(mean, deviation, shape).astype(np.float32))

    def dense(self, x: Any, width: int) -> Any:
        return tf.nn.bias_add(tf.matmul(x, self.weight(x.shape[-1], width)), self.weight(width))

    def norm(self, x: Any) -> Any:
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        shift, scale = self.weight(WIDTH), self.weight(WIDTH, mean=1)
        return tf.nn.batch_normalization(x, mean, variance, shift, scale, 1e-12)

    def embeddings(self, ids: Any, types: Any) -> Any:
        words = tf.gather(self.weight(VOCABULARY, WIDTH), tf.reshape(ids, [-1]))
        segments = tf.matmul(tf.one_hot(tf.reshape(types, [-1]), 2), self.weight(2, WIDTH))
        positions = tf.slice(self.weight(POSITIONS, WIDTH), [0, 0], [TOKENS, -1])
        tokens = tf.reshape(words + segments, [tf.shape(ids)[0], TOKENS, WIDTH])
        return tf.reshape(self.norm(tokens + positions), [-1, WIDTH])

    def attention(self, x: Any, mask: Any) -> Any:
        batch = tf.shape(mask)[0]
        heads = [batch, TOKENS, HEADS, WIDTH // HEADS]
        query, key, value = (
            tf.transpose(tf.reshape(self.dense(x, WIDTH), heads), [0, 2, 1, 3]) for _ in range(3)
        )
        scores = tf.matmul(query, key, transpose_b=True) * (1 / math.sqrt(WIDTH // HEADS))
        scores += (1 - tf.cast(mask[:, tf.newaxis, tf.newaxis, :], tf.float32)) * -10000
        context = tf.transpose(tf.matmul(tf.nn.softmax(scores), value), [0, 2, 1, 3])
        return self.dense(tf.reshape(context, [batch * TOKENS, WIDTH]), WIDTH)

    def layer(self, x: Any, mask: Any) -> Any:
        x = self.norm(x + self.attention(x, mask))
        return self.norm(x + self.dense(tf.nn.gelu(self.dense(x, 4 * WIDTH)), WIDTH))

    def build(self, ids: Any, mask: Any, types: Any) -> None:
        with tf.name_scope("embeddings"):
            x = self.embeddings(ids, types)
        for index in range(LAYERS):
            with tf.name_scope(f"layer_{index}"):
                x = self.layer(x, mask)
        states = tf.reshape(x, [-1, TOKENS, WIDTH])
        tf.identity(states, OUTPUTS[0])
        tf.tanh(self.dense(tf.squeeze(states[:, :1], 1), WIDTH), OUTPUTS[1])


def bert_base() -> FrozenGraph:
    random = np.random.default_rng(SEED)
    position = np.arange(TOKENS)[np.newaxis]
    inputs = {
        "input_ids": random.integers(0, VOCABULARY, (1, TOKENS), np.int32),
        "attention_mask": (position < TOKENS * 3 // 4).astype(np.int32),
        "token_type_ids": (position >= TOKENS // 2).astype(np.int32),
    }
    v1 = tf.compat.v1
    with tf.Graph().as_default(), v1.Session() as session:
        _Bert(random).build(*(v1.placeholder(tf.int32, [None, TOKENS], name) for name in inputs))
        session.run(v1.global_variables_initializer())
        frozen = v1.graph_util.convert_variables_to_constants(session, session.graph_def, OUTPUTS)
    return FrozenGraph(frozen.SerializeToString(), inputs, OUTPUTS)
