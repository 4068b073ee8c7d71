"""Training from text. The speech is synthetic, so these tests show function and not accuracy."""

import math
import random
import unicodedata
from dataclasses import replace
from pathlib import Path

import pytest

import phonolid
from demo_grammar import Grammar
from phonolid import Identifier, PhonolidError, Text
from phonolid.backend.plda_backend import PldaBackend
from phonolid.common.constants import SAMPLE_RATE
from phonolid.encoders.speech_chunk import SpeechChunk
from phonolid.frontend.segmentation import segment_audio
from phonolid.lm.articulation import encode_ipa_letters
from phonolid.lm.text import encode_ipa_sentences
from phonolid.training import text_enrolment

DEMO_DIRECTORY = Path(__file__).parents[1] / "data/demo"


@pytest.fixture(scope="module")
def text_paths(tmp_path_factory):
    paths = {language: tmp_path_factory.mktemp("text") / f"{language}.txt" for language in ("eu", "es", "fr")}
    for language, path in paths.items():
        sentences = Grammar.read(DEMO_DIRECTORY / f"{language}.yaml").generate_sentences(
            "spontaneous", 60, random.Random(1)
        )
        path.write_text("\n".join(sentences), encoding="utf-8")
    return paths


@pytest.fixture(scope="module")
def text_model(text_paths):
    return phonolid.train(text=text_paths)[0]


def test_ngram_scores_favour_the_spoken_language(text_model, held_out_speech):
    for language, samples in held_out_speech.items():
        explanation = phonolid.explain(samples[: 15 * SAMPLE_RATE], SAMPLE_RATE, model=text_model)
        assert explanation.best == language
        assert explanation.margin_terms["text"] > 0


def test_text_terms_of_an_explanation_equal_the_change_in_the_margin(text_model, held_out_speech):
    samples = held_out_speech["eu"][: 12 * SAMPLE_RATE]
    # Equal cohort scores give both languages the same offset.
    backend = replace(
        text_model.backend, texts=tuple(replace(text, cohort_score=0) for text in text_model.backend.texts)
    )
    with_text = replace(text_model, backend=backend)
    without_text = replace(text_model, backend=replace(backend, calibration=replace(backend.calibration, scale=0)))
    explanation = phonolid.explain(samples, SAMPLE_RATE, model=with_text, languages=["eu", "es"])
    probabilities = without_text.identify(samples, SAMPLE_RATE, languages=["eu", "es"]).probabilities
    margin_without_text = math.log(probabilities[explanation.best] / probabilities[explanation.runner_up])
    assert explanation.margin - margin_without_text == pytest.approx(explanation.margin_terms["text"], abs=0.02)
    trigram = next(ngram for ngram in explanation.ngrams if ngram.source == "text")
    start, end = trigram.occurrences[0]
    assert trigram.phones == tuple(phone.name for phone in explanation.phones if start <= phone.start < end)


def test_window_scores_add_up_to_the_score_of_the_chunk(text_model, clips):
    chunk = SpeechChunk(next(segment_audio([clips[0].samples], SAMPLE_RATE)), text_model.acoustic_model)
    middle_frame = chunk.frame_count // 2
    windows = [chunk.full_window, slice(0, middle_frame), slice(middle_frame, chunk.frame_count)]
    speech_frame_counts = [[chunk.network_output.non_silence_posteriors[window].sum()] for window in windows]
    scores_per_second = text_model.extractor.text_encoder.encode(chunk, windows)["scores"]
    whole, first_half, second_half = scores_per_second * speech_frame_counts
    assert first_half + second_half == pytest.approx(whole, rel=1e-3)
    assert first_half != pytest.approx(second_half, rel=1e-3)


def test_stored_model_is_extended_without_the_shipped_recogniser(
    text_model, text_paths, held_out_speech, tmp_path, monkeypatch
):
    phonolid.train(text={"fr": text_paths["fr"]})[0].save(tmp_path / "model")
    monkeypatch.delattr(text_enrolment, "load_archive")
    extended, _ = phonolid.train(text={name: text_paths[name] for name in ("eu", "es")}, add_to=tmp_path / "model")
    samples = held_out_speech["es"][: 3 * SAMPLE_RATE]
    expected = text_model.identify(samples, SAMPLE_RATE).probabilities
    assert extended.identify(samples, SAMPLE_RATE).probabilities == pytest.approx(expected, rel=1e-2)


def test_more_text_of_a_language_is_appended(text_model, text_paths):
    extended, _ = phonolid.train(text={"Spanish": text_paths["es"]}, add_to=text_model)
    es_count, eu_count, fr_count = (text.phone_count for text in text_model.backend.texts)
    assert [text.phone_count for text in extended.backend.texts] == [2 * es_count, eu_count, fr_count]


def test_audio_model_with_text_for_another_language_identifies_and_audits(
    text_paths, audio_directories, held_out_speech
):
    model, _ = phonolid.train(audio_directories["test"], languages=["eu"], text={"fr": text_paths["fr"]})
    assert model.identify(held_out_speech["fr"], SAMPLE_RATE).language == "fr"
    assert model.identify(held_out_speech["eu"], SAMPLE_RATE).language == "eu"
    findings = phonolid.audit(audio_directories["test"], model=model, languages=["eu"])
    assert max(finding.suspicion for finding in findings) < 0.5


def test_phonemic_word_that_spells_the_name_of_the_blank_is_read_as_phones(text_model, write_test_file):
    encoder = text_model.extractor.text_encoder
    sentences = Text(write_test_file(b"sil gas\n" * 40), phonemic=True).transcribe_sentences("x")
    phone_ids = text_enrolment.convert_text_to_ids(sentences[:1], encoder)
    assert [encoder.phones[phone_id] for phone_id in phone_ids] == list("silɡas")


def test_model_without_text_has_no_text_encoder(model):
    assert model.extractor.text_encoder is None
    assert type(model.backend) is PldaBackend


def test_languages_are_trained_from_text_alone_and_speech_can_be_added(
    run_command, text_paths, held_out_speech, audio_directories, tmp_path
):
    options = [f"--text={language}={path}" for language, path in text_paths.items()]
    assert "recordings" in run_command("train", *options, "-o", tmp_path / "model")[1]
    text_model = Identifier.load(tmp_path / "model")
    for language, samples in held_out_speech.items():
        probabilities = text_model.identify(samples, SAMPLE_RATE).probabilities
        assert max(probabilities, key=probabilities.get) == language
    mixed_model, report = phonolid.train(audio_directories["train"], languages=["eu"], add_to=text_model)
    data_types = [(language.minutes > 0, language.letters > 0) for language in report.summary.languages]
    assert data_types == [(False, True), (True, True), (False, True)]
    text_verdict = text_model.verify(held_out_speech["eu"], SAMPLE_RATE, language="eu")
    assert mixed_model.verify(held_out_speech["eu"], SAMPLE_RATE, language="eu").probability > text_verdict.probability


def test_text_and_audio_under_equivalent_names_are_one_language(text_paths, audio_directories):
    model, report = phonolid.train(audio_directories["test"], text={"Spanish": text_paths["es"]})
    assert model.languages == ("es", "eu", "fr")
    assert report.summary.languages[0].letters > 0


def test_language_without_an_espeak_voice_needs_a_pronunciation_option(run_command, text_paths, tmp_path):
    arguments = ["train", f"--text=Mixtec={text_paths['eu']}", "-o", tmp_path / "model"]
    status, _, error_output = run_command(*arguments)
    assert status == 1
    assert '"Mixtec"' in error_output
    assert "--phonemic" in error_output
    assert run_command(*arguments, "--phonemic", "Mixtec")[0] == 0
    assert run_command(*arguments, "--voice", "Mixtec=eu")[0] == 0
    assert "--text mixtek=" in run_command(*arguments, "--phonemic", "mixtek")[2]


def test_phonemic_spelling_and_a_lexicon_give_the_same_letters(write_test_file):
    text_path = write_test_file(b"Shaya, ng'ombe chupa!\n" * 20, "text")
    lexicon_path = write_test_file("shaya ʃ a j a\nng'ombe ŋ ʔ o m b e\nchupa tʃ u p a\n".encode(), "lexicon")
    expected = encode_ipa_letters("#" + "ʃajaŋʔombetʃupa#" * 20)
    assert encode_ipa_sentences(Text(text_path, phonemic=True).transcribe_sentences("x")) == expected
    assert encode_ipa_sentences(Text(text_path, lexicon=lexicon_path).transcribe_sentences("x")) == expected


def test_windows_text_with_decomposed_accents_gives_the_same_letters(write_test_file, text_paths):
    text = text_paths["fr"].read_text(encoding="utf-8")
    windows_bytes = unicodedata.normalize("NFD", text).replace("\n", " \r\n\r\n").encode("utf-8-sig")
    expected = Text(text_paths["fr"]).transcribe_sentences("fr")
    assert Text(write_test_file(windows_bytes)).transcribe_sentences("fr") == expected


@pytest.mark.parametrize(
    ("content", "phonemic", "lexicon", "expected_message"),
    [
        (b"kaixo\n", False, None, "7 IPA letters"),
        ("añorga\n".encode("latin-1") * 99, False, None, "UTF-8"),
        ("привет мир\n".encode() * 99, True, None, "not IPA"),
        (b"hello world\n" * 99, False, b"hello HH AH0 L OW1\nworld W ER1 L D\n", "not IPA"),
        (b"hello big world\n" * 99, False, b"hello h e l o\n", "99 of the 297 words"),
    ],
    ids=["too short", "latin-1", "cyrillic", "arpabet", "low coverage"],
)
def test_text_that_cannot_be_pronounced_is_rejected(write_test_file, content, phonemic, lexicon, expected_message):
    lexicon_path = write_test_file(lexicon, "lexicon") if lexicon else None
    with pytest.raises(PhonolidError, match=expected_message):
        phonolid.train(text={"eu": Text(write_test_file(content), lexicon=lexicon_path, phonemic=phonemic)})
