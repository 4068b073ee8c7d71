"""Training gives the same bits on any processor."""

import os
import subprocess
import sys

import numpy as np
import pytest

TRAINING_SCRIPT = """
import sys, zlib
import numpy as np
from phonolid.acoustic.alignment import insert_optional_silence
from phonolid.acoustic.mmi import train_mmi
from phonolid.acoustic.semi_tied import initialise_semi_tied_model
from phonolid.acoustic.statistics import TranscribedUtterance
from phonolid.acoustic.training import ViterbiTrainer, make_flat_start_model
from phonolid.frontend.features import Mfcc

features = {name: Mfcc()(samples) for name, samples in np.load(sys.argv[1]).items()}
transcript = insert_optional_silence([[1, 2], [3, 1, 2]] * 3)
utterances = [TranscribedUtterance(name, transcript, len(frames)) for name, frames in features.items()]
trainer = ViterbiTrainer(utterances, features, 4)
recogniser = trainer.train_model(make_flat_start_model(Mfcc(), ["sil", "a", "b", "c"]))
recogniser = trainer.train_model(initialise_semi_tied_model(recogniser, utterances, features))
recogniser = train_mmi(recogniser, utterances, features, 1)
print(zlib.crc32(recogniser.gmms.means.data))
"""
AVX2_ENVIRONMENT = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+fma", "OPENBLAS_CORETYPE": "Sandybridge"}


@pytest.mark.skipif(not np._core._multiarray_umath.__cpu_features__.get("FMA3"), reason="needs x86 with AVX2")
def test_other_vector_instructions_and_blas_kernels_train_the_same_model(clips, tmp_path):
    np.savez(tmp_path / "speech.npz", *(clip.samples for clip in clips[:30]))
    command = [sys.executable, "-c", TRAINING_SCRIPT, tmp_path / "speech.npz"]
    assert subprocess.check_output(command) == subprocess.check_output(command, env=os.environ | AVX2_ENVIRONMENT)
