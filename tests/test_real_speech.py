"""Accuracy on Common Voice. PHONOLID_SPEECH is a directory with the layout that conf/commonvoice.yaml describes."""

import json
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import phonolid
from phonolid.audio import read_audio
from phonolid.common.constants import SAMPLE_RATE
from phonolid.common.tables import read_tsv
from phonolid.corpus import open_corpus
from phonolid.corpus.splits import assign_fold_subsets

pytestmark = pytest.mark.skipif("PHONOLID_SPEECH" not in os.environ, reason="PHONOLID_SPEECH is not set")


def measure_utterance_error_percent(build_target, tmp_path, target, experiment_yaml):
    (tmp_path / "x.yaml").write_text(experiment_yaml)
    results_directory = build_target(
        target, corpus="commonvoice", root=os.environ["PHONOLID_SPEECH"], experiment="x.yaml"
    )
    return float(read_tsv(results_directory / f"{target}.tsv")[0]["error_percent"])


def load_utterances(*languages):
    return open_corpus(Path(os.environ["PHONOLID_SPEECH"], "sample"), languages=languages)


def test_vector_system_separates_basque_and_spanish(build_target, tmp_path):
    experiment_yaml = "{study: identifier, task: basque_spanish}"
    assert measure_utterance_error_percent(build_target, tmp_path, "run_vector", experiment_yaml) <= 14


def test_single_flat_start_recogniser_is_no_worse_than_kaldi(build_target, tmp_path):
    """With a single Kaldi monophone recogniser, the error rate on the eleven languages is 69% to 72%."""
    rows = dict.fromkeys(["PPRLM, whisper", "PPRLM, whisper, lattices, fusion"], False)  # They need a download.
    experiment = {"study": "eleven_languages", "recognisers": ["en"], "tables": {"run_pprlm": {"rows": rows}}}
    experiment_yaml = json.dumps(experiment)
    assert measure_utterance_error_percent(build_target, tmp_path, "run_pprlm", experiment_yaml) <= 69


def test_audit_finds_mislabelled_utterances_in_single_language_corpus():
    mislabelled = [replace(utterance, language="id") for utterance in load_utterances("nl", "th")[::40]]
    findings = phonolid.audit(load_utterances("id") + mislabelled)
    assert sum(finding.utterance in mislabelled for finding in findings[:10]) >= 4


def test_long_recordings_are_rejected_in_most_out_of_set_languages_and_no_enrolled_one():
    enrolled_languages = ("cs", "id", "nl")
    out_of_set_languages = ("ar", "lg", "th")
    utterances = assign_fold_subsets(load_utterances(*enrolled_languages, *out_of_set_languages), 3)
    training_utterances = [
        utterance for utterance in utterances if utterance.language in enrolled_languages and utterance.part != "fold0"
    ]
    model, _ = phonolid.train(training_utterances)

    def count_rejections(language):
        """Identify three recordings of ten test clips each, and count those without a language."""
        clips = [
            read_audio(Path(utterance.audio), SAMPLE_RATE)
            for utterance in utterances
            if utterance.language == language and utterance.part == "fold0"
        ]
        results = [model.identify(np.concatenate(clips[start : start + 10]), SAMPLE_RATE) for start in (0, 10, 20)]
        return sum(result.language is None for result in results)

    assert sum(map(count_rejections, enrolled_languages)) == 0
    assert sum(map(count_rejections, out_of_set_languages)) >= 7


def test_one_speaker_per_language_gives_accurate_and_calibrated_model():
    languages = ("cs", "lg", "th")
    utterances = load_utterances(*languages)
    training_speakers = set()
    for language in languages:
        speaker_counts = Counter(utterance.speaker for utterance in utterances if utterance.language == language)
        training_speakers.add(max(speaker_counts, key=speaker_counts.get))
    model, _ = phonolid.train([utterance for utterance in utterances if utterance.speaker in training_speakers])

    test_utterances = [utterance for utterance in utterances if utterance.speaker not in training_speakers]
    results = list(model.identify_many(utterance.audio for utterance in test_utterances))
    correct_mask = np.array(
        [result.language == utterance.language for result, utterance in zip(results, test_utterances, strict=True)]
    )
    confident_mask = np.array([result.probabilities.get(result.language, 0) >= 0.9 for result in results])
    assert correct_mask.mean() > 0.8
    assert confident_mask.mean() > 0.3
    assert correct_mask[confident_mask].mean() > 0.95
