"""Embeds sentences with fastembed and MiniLM. Arguments: RESULTS FOLDER SENTENCE..."""

import sys

import numpy as np
from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType

NAME = "Xenova/all-MiniLM-L6-v2"

results, folder, *sentences = sys.argv[1:]
TextEmbedding.add_custom_model(
    NAME, PoolingType.MEAN, normalization=True, sources=ModelSource(hf=NAME), dim=384
)
model = TextEmbedding(NAME, specific_model_path=folder, local_files_only=True)
np.savez(results, embeddings=list(model.embed(sentences, batch_size=3)))
