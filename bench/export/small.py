"""Networks short enough to write out: recurrent language models, DLRM and a policy."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from bench.export.networks import Network, Sizes, well_conditioned
from bench.export.random_weights import indices, normal, seeded
from bench.models import Arrays


class UnrolledLstm(nn.Module):  # type: ignore[misc]
    """Stands in for `nn.LSTM`, but exports as separate nodes for each step."""

    def __init__(self, inputs: int, width: int, layers: int) -> None:
        super().__init__()
        self.cells = nn.ModuleList(
            nn.LSTMCell(width if n else inputs, width) for n in range(layers)
        )

    def forward(self, sequence: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        steps, last = list(sequence), []
        for layer, cell in enumerate(self.cells):
            state = tuple(part[layer] for part in states)
            for time, step in enumerate(steps):
                state = cell(step, state)
                steps[time] = state[0]
            last.append(state)
        return torch.stack(steps), [torch.stack(parts) for parts in zip(*last, strict=True)]


class WordModel(nn.Module):  # type: ignore[misc]
    """Predicts each next word, with a vocabulary of WikiText-2's size."""

    WORDS = 33278
    WIDTH = 200
    LAYERS = 2
    TOKENS = 35

    def __init__(self, cell: type[nn.Module]) -> None:
        super().__init__()
        self.embedding = nn.Embedding(self.WORDS, self.WIDTH)
        self.recurrent = cell(self.WIDTH, self.WIDTH, self.LAYERS)
        self.projection = nn.Linear(self.WIDTH, self.WORDS)

    def forward(self, tokens: Tensor, *states: Tensor) -> tuple[Tensor, ...]:
        # An LSTM's state is a pair, and a GRU's is one tensor.
        is_pair = len(states) == 2
        sequence, last = self.recurrent(self.embedding(tokens), states if is_pair else states[0])
        return self.projection(sequence), *(last if is_pair else [last])


def word_model(cell: type[nn.Module]) -> Network:
    states = ["hidden"] if cell is nn.GRU else ["hidden", "cell"]

    def make_inputs(sizes: Sizes) -> Arrays:
        shape = (WordModel.LAYERS, sizes.batch, WordModel.WIDTH)
        return {
            "tokens": indices(WordModel.WORDS, sizes.sequence or WordModel.TOKENS, sizes.batch),
            **{name: normal(*shape, stream=number) for number, name in enumerate(states)},
        }

    outputs = ["logits", *(f"next_{name}" for name in states)]
    return well_conditioned(Network(seeded(lambda: WordModel(cell)), make_inputs, outputs))


def _layers(activation: type[nn.Module], *widths: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Sequential(nn.Linear(*pair), activation()) for pair in pairwise(widths))
    )


class Dlrm(nn.Module):  # type: ignore[misc]
    """Rates a click from the dot products of all pairs of feature vectors, on Criteo's features."""

    DENSE_FEATURES = 13
    TABLES = 26
    ROWS = 10_000
    WIDTH = 64
    SAMPLES = 128

    def __init__(self) -> None:
        super().__init__()
        self.bottom = _layers(nn.ReLU, self.DENSE_FEATURES, 512, 256, self.WIDTH)
        self.tables = nn.ModuleList(nn.Embedding(self.ROWS, self.WIDTH) for _ in range(self.TABLES))
        self.rows, self.columns = torch.tril_indices(self.TABLES + 1, self.TABLES + 1, -1)
        self.top = _layers(nn.ReLU, self.WIDTH + len(self.rows), 512, 512, 256)
        self.score = nn.Linear(256, 1)

    def forward(self, dense: Tensor, sparse: Tensor) -> Tensor:
        summary = self.bottom(dense)
        embedded = [table(sparse[:, number]) for number, table in enumerate(self.tables)]
        features = torch.stack([summary, *embedded], 1)
        pairs = torch.bmm(features, features.transpose(1, 2))[:, self.rows, self.columns]
        return self.score(self.top(torch.cat([summary, pairs], 1))).sigmoid()


def dlrm() -> Network:
    def make_inputs(_: Sizes) -> Arrays:
        return {
            "dense": normal(Dlrm.SAMPLES, Dlrm.DENSE_FEATURES),
            "sparse": indices(Dlrm.ROWS, Dlrm.SAMPLES, Dlrm.TABLES),
        }

    return well_conditioned(Network(seeded(Dlrm), make_inputs, ["probability"]))


class Policy(nn.Module):  # type: ignore[misc]
    """An actor and a critic that share their hidden layers."""

    OBSERVATIONS = 256

    def __init__(self) -> None:
        super().__init__()
        self.shared = _layers(nn.Tanh, self.OBSERVATIONS, 512, 512, 512)
        self.actor = nn.Linear(512, 32)
        self.critic = nn.Linear(512, 1)

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        hidden = self.shared(observation)
        return self.actor(hidden).softmax(1), self.critic(hidden)


def policy() -> Network:
    def make_inputs(sizes: Sizes) -> Arrays:
        return {"observation": normal(sizes.batch, Policy.OBSERVATIONS)}

    return well_conditioned(Network(seeded(Policy), make_inputs, ["actions", "value"]))
