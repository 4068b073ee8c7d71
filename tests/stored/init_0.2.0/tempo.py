# tempo.py
"""Score languages by their phones a frame."""

import numpy as np

from phonolid.corpus.task import Task
from phonolid.decoding.archive import read_decodings
from phonolid.systems.scores import Scores, SplitScores
from phonolid_recipe.stage import Stage


def main(args, out):
    task = Task.read(args.data, args.languages)
    for split in task.splits:
        found = read_decodings(args.decodings, split.name)
        tempo = np.array([len(found[u.id].spoken) / max(1, found[u.id].frames) for u in task.utterances])
        usual = [tempo[split.train & (task.labels == n)].mean() for n in range(len(task.languages))]
        scores = Scores.of_stream(-((tempo[:, None] - usual) ** 2), np.ones(len(tempo)))
        SplitScores(scores, split.held_out).write(out, split.name)


Stage(__doc__, "--decodings --language data").run(main)
