"""Training an identifier from untranscribed audio, from text, or from both."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from phonolid.backend.enrolment import EnrolmentSet
from phonolid.common.arguments import check_positive_integer, convert_path, make_argument_error
from phonolid.common.errors import CorpusError, InvalidArgumentError
from phonolid.common.language_codes import merge_language_names
from phonolid.common.parallel import map_in_order
from phonolid.common.progress import logger
from phonolid.corpus.fields import normalise_nfc
from phonolid.encoders.interface import SpeechEncoder
from phonolid.inference.identifier import Identifier
from phonolid.inference.summary import summarise
from phonolid.lm.text import Text
from phonolid.training.corpus_embedding import Corpus, embed_corpus, read_corpus
from phonolid.training.cross_validation import calibrate_temperature, score_held_out_trials, select_validation_rows
from phonolid.training.embedding_table import EmbeddingTable
from phonolid.training.model_setup import fit_missing_transforms, make_empty_model, open_base_model
from phonolid.training.report import Report, make_report
lazy from phonolid.training.text_enrolment import check_text_support, enrol_texts

# This many speakers of each language are stored separately, so that more of their speech can be added exactly.
MAX_SEPARATE_SPEAKER_COUNT = 20


def train(
    audio: Corpus | None = None,
    *,
    text: Mapping[str, str | Path | Text] | None = None,
    add_to: Identifier | str | Path | None = None,
    languages: Sequence[str] | None = None,
    recognisers: Sequence[str | Path] = (),
    neural: str | None = None,
    encoders: Sequence[SpeechEncoder | str] = (),
    tiers: Mapping[str, str] | None = None,
    allow_commands: bool = False,
    jobs: int | None = None,
) -> tuple[Identifier, Report]:
    """Train an identifier.

    Args:
        audio: A corpus: `<language>/[<speaker>/]*` directories, a Kaldi directory, a manifest, annotated recordings,
            another supported layout, or a list of utterances.
        text: By language, a file of sentences, or a `Text` that also says how they are pronounced.
        add_to: A model, a model file or "ready". Its languages are kept, and equivalent names add to them.
        languages: The only languages of `audio` to use.
        recognisers: Recogniser files to use in place of the shipped ones.
        neural: Adds the neural encoder with these weights: "tiny", "base", "small" or a directory.
        encoders: Custom encoders to add, as instances or registered names.
        tiers: For annotated recordings, the language of each transcript tier, by tier name.
        allow_commands: Whether to run the shell commands of a Kaldi wav.scp.
        jobs: The number of cores. The default is all. It does not affect the result.

    Returns:
        The model, which is not yet saved, and the report.

    Raises:
        InvalidArgumentError: If the arguments are invalid or contradict each other.
        CorpusError: If the corpus or a text cannot be used.
        TrainingError: If a language has too little speech.
    """
    check_positive_integer("jobs", jobs)
    for name, mapping in (("text", text), ("tiers", tiers)):
        if mapping is not None and not (isinstance(mapping, Mapping) and all(isinstance(key, str) for key in mapping)):
            raise make_argument_error(name, "a dictionary with string keys", mapping)
    if neural:
        neural = neural if isinstance(neural, str) else str(convert_path("neural", neural))
    if audio is None and not text:
        raise InvalidArgumentError("There is nothing to train on. Give audio, text or both.")
    if add_to is None:
        model = make_empty_model(recognisers, neural, encoders)
    elif recognisers or encoders:
        raise InvalidArgumentError(
            "A model that is added to keeps its own recognisers and encoders. "
            "Omit that option, or train on all the audio again."
        )
    else:
        model = open_base_model(add_to, neural)

    if text:
        check_text_support(model)
    texts = dict(map_in_order(_transcribe_text, list((text or {}).items()), jobs))
    utterances = [] if audio is None else read_corpus(audio, languages, tiers=tiers, known_languages=model.languages)
    final_names = _resolve_language_names([*(utterance.language for utterance in utterances), *texts], model)
    utterances = [replace(utterance, language=final_names[utterance.language]) for utterance in utterances]
    new_languages = sorted(set(final_names.values()))
    named_texts = [(final_names[name], sentences) for name, sentences in texts.items()]
    text_model = enrol_texts(model, named_texts) if texts else model
    if not utterances:
        model = _finalise_model(text_model, text_model.get_plda_backend().enrolments)
        return model, Report(summarise(model), new_languages, {}, [])

    # The earlier back end shows whether the model is new, in which case it takes the bandwidth of the corpus.
    model, table = embed_corpus(replace(text_model, backend=model.backend), utterances, allow_commands, jobs)
    model = replace(model, backend=text_model.backend)
    rows = np.arange(len(table))
    model, table = fit_missing_transforms(model, table, rows)
    model, validation_rows, llrs = enrol_and_cross_validate(model, table, rows, jobs)
    return model, make_report(model, table, new_languages, validation_rows, llrs)


def enrol_and_cross_validate(
    model: Identifier, table: EmbeddingTable, rows: np.ndarray, jobs: int | None = 1
) -> tuple[Identifier, np.ndarray, np.ndarray]:
    """Add the speech in `rows` of `table` to `model`. If the model had no languages, also calibrate it.

    Returns:
        The new model, the rows that were cross-validated, and their held-out LLRs, shape (row_count, language_count).
    """
    base_backend = model.get_plda_backend()
    trained = _finalise_model(model, base_backend.enrolments + table.enrol_rows(base_backend.subsystem_slices, rows))
    validation_rows = select_validation_rows(table, rows)
    if len(trained.languages) < 2:
        return trained, validation_rows[:0], np.empty((0, 1))
    backend = trained.get_plda_backend()
    trials = list(validation_rows[:, None])
    llrs = score_held_out_trials(backend.get_scorer(), base_backend.enrolments, table, rows, trials, jobs)
    if model.languages:
        return trained, validation_rows, llrs
    backend, temperature = calibrate_temperature(backend, table, validation_rows, llrs)
    return replace(trained, backend=backend), validation_rows, llrs / temperature


def _finalise_model(model: Identifier, enrolments: EnrolmentSet) -> Identifier:
    """Return `model` with `enrolments` in their stored form, and without the data that only augmentation needs."""
    backend = replace(model.get_plda_backend(), enrolments=enrolments.pool_speakers(MAX_SEPARATE_SPEAKER_COUNT))
    return Identifier(replace(model.acoustic_model, rir_noise_bank=None), model.extractor, backend)


def _transcribe_text(item: tuple[str, str | Path | Text]) -> tuple[str, list[list[str]]]:
    """Return the normalised name of a language, and the phones of each sentence of its text."""
    language, source = item
    text = source if isinstance(source, Text) else Text(convert_path(f'text["{language}"]', source))
    return normalise_nfc(language), text.transcribe_sentences(normalise_nfc(language))


def _resolve_language_names(names: Sequence[str], model: Identifier) -> dict[str, str]:
    """Map each of `names` to the one name that its language has in the trained model.

    Raises:
        CorpusError: If two languages would have names that differ only by case.
    """
    final_names = merge_language_names(names, model.languages)
    for name, final_name in sorted(final_names.items()):
        if final_name in model.languages:
            logger.info('"%s" adds to the model\'s language %s.', name, final_name)
    spellings: dict[str, str] = {}
    for name in dict.fromkeys([*model.languages, *final_names.values()]):
        first_spelling = spellings.setdefault(name.casefold(), name)
        if first_spelling != name:
            raise CorpusError(
                f'The languages "{first_spelling}" and "{name}" differ only by case. '
                "Give them one name, or two distinct ones."
            )
    return final_names
