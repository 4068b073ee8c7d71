"""Training from audio. The speech is synthetic, so these tests show function and not accuracy."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import soxr

import phonolid
import reference
from fixture_corpora import write_audio, write_fixture_corpus
from phonolid import Identifier
from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.augmentation import effects
from phonolid.backend.enrolment import SPEAKER_COUNT
from phonolid.common.archive import load_archive, save_archive
from phonolid.common.constants import SAMPLE_RATE
from phonolid.inference.pretrained import PretrainedBackend


def compute_error_rate(model, clips):
    return np.mean([model.identify(clip.samples, SAMPLE_RATE).language != clip.language for clip in clips])


def select_basque_and_french(clips, subset):
    return [clip for clip in clips if clip.part == subset and clip.language != "es"]


def apply_telephone_channel(clips, language):
    def simulate_call(samples):
        return soxr.resample(
            effects.simulate_telephone(soxr.resample(samples, SAMPLE_RATE, 8000), 8000), 8000, SAMPLE_RATE
        )

    return [replace(clip, samples=simulate_call(clip.samples)) if clip.language == language else clip for clip in clips]


def test_channel_is_not_learnt_as_the_language(clips, tmp_path):
    training_clips = apply_telephone_channel(select_basque_and_french(clips, "train"), "eu")
    model, _ = phonolid.train(write_fixture_corpus("folders", tmp_path, training_clips))
    assert compute_error_rate(model, apply_telephone_channel(select_basque_and_french(clips, "test"), "fr")) < 0.15
    assert model.acoustic_model.cutoff_hz < 4000


def test_full_band_is_kept_if_every_language_has_it(model):
    assert model.acoustic_model.cutoff_hz is None


def test_long_recording_without_speaker_names_counts_as_one_speaker(clips, tmp_path):
    for language, language_clips in (("eu", clips[:42]), ("fr", clips[84:102])):
        (tmp_path / language).mkdir()
        samples = np.concatenate([clip.samples for clip in language_clips if clip.part == "train"])
        write_audio(tmp_path / language / "recording.wav", samples)
    model, report = phonolid.train(tmp_path)
    assert report.one_speaker == ["eu", "fr"]
    assert json.loads(json.dumps(report.to_dict()))["pieces"] == report.pieces > 15
    assert compute_error_rate(model, select_basque_and_french(clips, "test")) < 0.3


def test_model_does_not_depend_on_the_core_count(audio_directories, tmp_path):
    for jobs in (1, 2):
        model, _ = phonolid.train(audio_directories["test"], jobs=jobs)
        model.save(tmp_path / str(jobs))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


def test_custom_recogniser_replaces_the_shipped_ones(audio_directories, held_out_speech, tmp_path):
    path = tmp_path / "recogniser"
    save_archive(path, reference.make_random_recogniser(("sil", "a", "b", "c"), np.random.default_rng(0), dimension=39))
    model, _ = phonolid.train(audio_directories["test"], recognisers=[path])
    assert model.backend.enrolments.means.shape == (3, 4 * 4)
    assert model.identify(held_out_speech["es"], SAMPLE_RATE).probabilities["es"] > 1 / 3
    assert {phone.name for phone in phonolid.phones(held_out_speech["es"], SAMPLE_RATE, recogniser=path)} <= {
        "a",
        "b",
        "c",
    }


def test_adding_a_language_approximates_training_on_all(model, audio_directories, held_out_speech, tmp_path):
    base_model, _ = phonolid.train(audio_directories["train"], languages=["eu", "fr"])
    base_model.save(tmp_path / "base")
    extended_model, _ = phonolid.train(audio_directories["train"], languages=["es"], add_to=tmp_path / "base")
    actual = extended_model.backend.get_scorer()
    expected = model.backend.get_scorer()
    np.testing.assert_allclose(actual.statistics.speaker_counts, expected.statistics.speaker_counts)
    assert (actual.directions[0] * expected.directions[0]).sum(axis=1).min() > 0.9
    assert extended_model.identify(held_out_speech["es"], SAMPLE_RATE).language == "es"


def test_new_speakers_lower_the_predicted_error_and_a_known_speaker_is_counted_once(model_path, audio_directories):
    first_model, first_report = phonolid.train(audio_directories["test"])
    _, repeated_report = phonolid.train(audio_directories["test"], add_to=first_model)
    _, extended_report = phonolid.train(audio_directories["test"], add_to=model_path)
    summaries = [report.summary for report in (first_report, repeated_report, extended_report)]
    assert [summary.languages[0].speakers for summary in summaries] == [1, 1, 6]
    assert first_report.one_speaker == ["es", "eu", "fr"]
    assert summaries[0].error_percent > summaries[1].error_percent > summaries[2].error_percent


def test_equivalent_names_add_to_the_languages_of_any_model(model, audio_directories, tmp_path):
    shutil.copytree(audio_directories["test"] / "es", tmp_path / "spa")
    shutil.copytree(audio_directories["test"] / "fr", tmp_path / "French")
    extended_model, report = phonolid.train(tmp_path, add_to=model)
    assert extended_model.languages == ("es", "eu", "fr")
    assert [language.speakers for language in report.summary.languages] == [6, 5, 6]


def test_users_languages_are_added_to_the_pretrained_model(run_command, clips, held_out_speech, tmp_path):
    audio = write_fixture_corpus("folders", tmp_path / "audio", select_basque_and_french(clips, "train"))
    (audio / "eu").rename(audio / "Robot")
    (audio / "fr").rename(audio / "French")
    run_command("train", audio, "--add-to", "ready", "-o", tmp_path / "model")
    model = Identifier.load(tmp_path / "model")
    pretrained = phonolid.ready_model()

    def count_french_speakers(identifier):
        return identifier.backend.enrolments.sum_by_language(SPEAKER_COUNT)[identifier.get_language_index("fr")]

    assert set(model.languages) == {*pretrained.languages, "Robot"}
    assert count_french_speakers(model) == count_french_speakers(pretrained) + 5
    assert model.identify(held_out_speech["eu"], SAMPLE_RATE).language == "Robot"
    french_path = write_audio(tmp_path / "french.wav", held_out_speech["fr"])
    assert "fr (French)" in run_command("identify", "-m", tmp_path / "model", french_path)[1]


def test_ready_target_builds_a_pretrained_model_with_standard_codes(clips, build_target, tmp_path):
    names_by_corpus = {"tuning": {"eu": "eu", "fr": "fr-CA"}, "rest": {"es": "Spanish", "fr": "ht"}}
    for corpus_name, names in names_by_corpus.items():
        renamed_clips = [
            replace(clip, language=names[clip.language], text="") for clip in clips[::2] if clip.language in names
        ]
        write_fixture_corpus("folders", tmp_path / corpus_name, renamed_clips)
    sources = {name: [{"path": name}] for name in names_by_corpus}
    settings = {"title": "x", "folds": 3, "root": str(tmp_path), "tasks": {}, "more_speech": sources}
    Path("conf/x.yaml").write_text(json.dumps(settings))
    results_directory = build_target("ready", corpus="x", ready="{background: [rest], weights: none}")
    pretrained = load_archive(next(results_directory.parent.glob("05_ready/enrolled/*.phonolid")), PretrainedBackend)
    model = pretrained.make_identifier(AcousticModel.load_shipped(), neural=False)
    assert model.languages == ("es", "eu", "fr", "ht")
    basque = np.concatenate([clip.samples for clip in clips[1:12:2]])
    assert model.identify(basque, SAMPLE_RATE, languages=["eu", "fr"]).language == "eu"
