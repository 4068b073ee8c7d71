"""Feature extraction, GMM-HMM training and phone decoding, compared with Kaldi at the same model size."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from kaldi_baseline import KaldiBaseline, find_or_install_kaldi
from phonolid.acoustic.recogniser import Recogniser
from phonolid.acoustic.training import make_transcribed_utterances
from phonolid.common.archive import load_archive, save_archive
from phonolid.corpus import Utterance
from phonolid.corpus.task import Task
from phonolid.decoding.archive import read_decodings
from phonolid.decoding.constrained import ConstrainedDecoder
from phonolid.decoding.tuning import DecoderTuner, compute_phone_error_rate
from phonolid.frontend.store import FeatureStore
from phonolid.lm.ngram import NGramCounts
from phonolid.lm.sequences import UnitInventory
from phonolid.systems.phonotactics import PhonotacticModel
from timing import Measurement, TableRow, make_table_row, measure_interleaved, measure_phonolid
from wav_data import write_wav_data_directory

# The candidates for Kaldi's settings. They are tuned on the test set, which favours Kaldi.
KALDI_INSERTION_PENALTIES = (2, 2.5, 3, 3.5, 4)
KALDI_NGRAM_ACOUSTIC_SCALES = (0.12, 0.16, 0.2, 0.27)
KALDI_BEAMS = (2, 2.5, 3, 3.5, 4, 5, 6, 8, 11)
KALDI_TUNING_BEAM = 6  # Used while the penalty or the acoustic scale is tuned.
KALDI_LOOP_ACOUSTIC_SCALE = 0.2
# Kaldi gets the narrowest beam whose phone error rate is within this many percentage points of its best.
MAX_KALDI_ERROR_INCREASE = 0.5
# phonolid gets the narrowest of these beams whose phone error rate is no higher than Kaldi's.
PHONOLID_BEAMS = (5, 6, 7, 8, 10, 12, 14, 17, 20, 24)
TRIGRAM_FILENAME = "trigram.arpa"


@dataclass(frozen=True)
class DecodingComparison:
    """Decodes the test set with either toolkit, and measures the cost and the phone error rate."""

    kaldi: KaldiBaseline
    work_directory: Path
    phones: Sequence[str]
    test_utterances: Sequence[Utterance]

    def run_phonolid(self, *ngram_arguments: object) -> Measurement:
        """Decode with a free phone loop or, given an ARPA filename, an LM weight and a beam, under that n-gram."""
        measurement = measure_phonolid(self.work_directory, "decode", "test", *ngram_arguments)
        decodings = read_decodings([self.work_directory], "all")
        hypotheses = [
            [self.phones[phone_id] for phone_id in decodings[utterance.id].spoken] for utterance in self.test_utterances
        ]
        return self._add_error_rate(measurement, hypotheses)

    def run_kaldi(self, beam: float, acoustic_scale: float) -> Measurement:
        """Decode with Kaldi's most recently built graph."""
        measurement, hypotheses_by_id = self.kaldi.decode("test", beam, acoustic_scale)
        hypotheses = [hypotheses_by_id.get(utterance.id, []) for utterance in self.test_utterances]
        return self._add_error_rate(measurement, hypotheses)

    def tune_kaldi_beam(self, acoustic_scale: float) -> tuple[float, float]:
        """Return the narrowest beam within MAX_KALDI_ERROR_INCREASE of the best, and its phone error rate."""
        error_rates = {beam: _get_error_rate(self.run_kaldi(beam, acoustic_scale)) for beam in KALDI_BEAMS}
        max_error_rate = min(error_rates.values()) + MAX_KALDI_ERROR_INCREASE
        return next((beam, error_rate) for beam, error_rate in error_rates.items() if error_rate <= max_error_rate)

    def _add_error_rate(self, measurement: Measurement, hypotheses: Sequence[Sequence[str]]) -> Measurement:
        references = [[phone for word in utterance.words for phone in word] for utterance in self.test_utterances]
        return replace(measurement, error_percent=compute_phone_error_rate(references, hypotheses))


def _get_error_rate(measurement: Measurement) -> float:
    assert measurement.error_percent is not None
    return measurement.error_percent


def compare_phone_loops(comparison: DecodingComparison) -> tuple[Measurement, Measurement, float]:
    """Tune Kaldi's free phone loop, and return phonolid's measurement, Kaldi's measurement and Kaldi's beam."""

    def evaluate_penalty(insertion_penalty: float) -> float:
        comparison.kaldi.build_phone_loop_graph(insertion_penalty)
        return _get_error_rate(comparison.run_kaldi(KALDI_TUNING_BEAM, KALDI_LOOP_ACOUSTIC_SCALE))

    comparison.kaldi.build_phone_loop_graph(min(KALDI_INSERTION_PENALTIES, key=evaluate_penalty))
    kaldi_beam, _ = comparison.tune_kaldi_beam(KALDI_LOOP_ACOUSTIC_SCALE)
    run_kaldi = partial(comparison.run_kaldi, kaldi_beam, KALDI_LOOP_ACOUSTIC_SCALE)
    phonolid_result, kaldi_result = measure_interleaved(comparison.run_phonolid, run_kaldi)
    return phonolid_result, kaldi_result, kaldi_beam


def compare_trigram_decoding(
    comparison: DecodingComparison, lm_weight: float, default_beam: float, audio_seconds: float
) -> Iterator[TableRow]:
    """Yield the rows for decoding under TRIGRAM_FILENAME, at a beam that matches Kaldi's error and at the default."""
    comparison.kaldi.build_ngram_graph(TRIGRAM_FILENAME)
    acoustic_scale = min(
        KALDI_NGRAM_ACOUSTIC_SCALES, key=lambda scale: _get_error_rate(comparison.run_kaldi(KALDI_TUNING_BEAM, scale))
    )
    kaldi_beam, kaldi_error_rate = comparison.tune_kaldi_beam(acoustic_scale)
    run_kaldi = partial(comparison.run_kaldi, kaldi_beam, acoustic_scale)
    run_phonolid = partial(comparison.run_phonolid, TRIGRAM_FILENAME, lm_weight)
    matching_beams = (beam for beam in PHONOLID_BEAMS if _get_error_rate(run_phonolid(beam)) <= kaldi_error_rate)
    beams = {"constrained_decode": next(matching_beams, default_beam), "constrained_decode_default_beam": default_beam}
    for task, beam in beams.items():
        phonolid_result, kaldi_result = measure_interleaved(partial(run_phonolid, beam), run_kaldi)
        note = f"Kaldi at beam {kaldi_beam}; we at {beam:g}"
        yield make_table_row(task, audio_seconds, phonolid_result, kaldi_result, note)


def benchmark_against_kaldi(
    training_task: Task, test_task: Task, work_directory: Path, args: Namespace
) -> Iterator[TableRow]:
    """Train a recogniser on `training_task` with each toolkit, decode `test_task`, and yield the table's rows."""
    (split,) = training_task.splits
    subsets = {
        "train": training_task.select_utterances(split.train),
        "dev": training_task.select_utterances(split.held_out),
        "test": test_task.utterances,
    }
    audio_seconds = {}
    for subset, utterances in subsets.items():
        subsets[subset] = [utterance for utterance in utterances if utterance.phones]
        audio_seconds[subset] = write_wav_data_directory(work_directory / subset, subsets[subset])
        measure_phonolid(work_directory, "features", subset)

    phonolid_training = measure_phonolid(work_directory, "train", "train")
    trained = replace(load_archive(work_directory / "trained.phonolid", Recogniser), frame_step=args.frame_step)
    phones = trained.phones
    gaussian_count = len(trained.gmms.means)
    dev_features = FeatureStore([work_directory / "dev"])
    dev_utterances = make_transcribed_utterances(subsets["dev"], phones, dev_features.frame_counts)
    recogniser, _ = DecoderTuner(trained, dev_utterances, dev_features).tune_penalty()
    save_archive(work_directory / "tuned.phonolid", recogniser)

    kaldi = KaldiBaseline(find_or_install_kaldi(args.peers.absolute() / "kaldi"), work_directory, phones)
    phonolid_features, kaldi_features = measure_interleaved(
        partial(measure_phonolid, work_directory, "features", "train"), partial(kaldi.compute_features, "train")
    )
    yield make_table_row("features", audio_seconds["train"], phonolid_features, kaldi_features, "Kaldi")

    kaldi.compute_features("test")
    kaldi_training = kaldi.train_model("train", subsets["train"], gaussian_count)
    comparison = DecodingComparison(kaldi, work_directory, phones, subsets["test"])
    phonolid_loop, kaldi_loop, kaldi_beam = compare_phone_loops(comparison)
    yield make_table_row(
        "train",
        audio_seconds["train"],
        replace(phonolid_training, error_percent=phonolid_loop.error_percent),
        replace(kaldi_training, error_percent=kaldi_loop.error_percent),
        f"Kaldi; {gaussian_count} Gaussians",
    )
    note = f"Kaldi at beam {kaldi_beam}; we have no beam"
    yield make_table_row("decode", audio_seconds["test"], phonolid_loop, kaldi_loop, note)

    training_frame_counts = FeatureStore([work_directory / "train"]).frame_counts
    training_utterances = make_transcribed_utterances(subsets["train"], phones, training_frame_counts)
    trigram_counts = NGramCounts([utterance.non_silence_phones for utterance in training_utterances], phones, 3)
    trigram = PhonotacticModel(UnitInventory(phones), trigram_counts.pooled_model)
    trigram.write(work_directory / TRIGRAM_FILENAME)
    tuner = DecoderTuner(recogniser, dev_utterances, dev_features)
    lm_weight, _ = tuner.tune_lm_weight(ConstrainedDecoder(recogniser, trigram.graph, args.beam))
    yield from compare_trigram_decoding(comparison, lm_weight, args.beam, audio_seconds["test"])
