"""`phonolid train`."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from phonolid.cli.info import MAX_DISPLAYED_CONFUSION_COUNT, format_summary
from phonolid.common.archive import check_replaceable
from phonolid.common.errors import CorpusError, InvalidArgumentError, OutputError
from phonolid.common.files import check_writable, get_file_signature, translate_write_errors
from phonolid.common.outputs import lock_output
from phonolid.inference.identifier import Identifier
from phonolid.lm.text import PronunciationError, Text
from phonolid.training.trainer import Report, train

PRETRAINED_MODEL_NAME = "ready"


def run_command(args: Namespace) -> int:
    texts = _collect_texts(args)
    tiers = _collect_tiers(args.tier)
    check_writable(args.output.resolve().parent)
    check_replaceable(args.output, Identifier)
    initial_signature = get_file_signature(args.output)
    # The lock covers loading the --add-to model, so that concurrent additions to one model are applied in turn.
    with lock_output(args.output, log_waiting=True):
        if get_file_signature(args.output) != initial_signature and not _is_adding_in_place(args):
            raise OutputError(
                f"{args.output}: another run has just written this model, so it will not be replaced. "
                f"Choose another name, or use --add-to {args.output} to add to it."
            )
        model, report = _train_model(args, texts, tiers)
        with translate_write_errors(args.output):
            model.save(args.output)
    _print_report(report, only_new_languages=args.add_to == PRETRAINED_MODEL_NAME)
    print(f"Written: {args.output}")
    return 0


def _train_model(args: Namespace, texts: dict[str, Text], tiers: dict[str, str]) -> tuple[Identifier, Report]:
    try:
        return train(
            args.audio,
            text=texts,
            add_to=args.add_to,
            languages=args.languages,
            tiers=tiers or None,
            recognisers=args.recogniser,
            neural=args.weights or ("base" if args.neural else None),
            allow_commands=args.allow_commands,
            jobs=args.jobs,
        )
    except PronunciationError as error:
        language = error.language
        raise CorpusError(
            f"{error} Use --voice {language}=VOICE, --lexicon {language}=FILE, or --phonemic {language}."
        ) from error


def _is_adding_in_place(args: Namespace) -> bool:
    return args.add_to not in (None, PRETRAINED_MODEL_NAME) and Path(args.add_to).resolve() == args.output.resolve()


def _collect_texts(args: Namespace) -> dict[str, Text]:
    """Combine the options --text, --voice, --lexicon and --phonemic by language."""
    voices = dict(args.voice)
    lexicons = dict(args.lexicon)
    texts: dict[str, Text] = {}
    for language, file in args.text:
        if language in texts:
            raise InvalidArgumentError(f'--text is given twice for "{language}". Concatenate its texts into one file.')
        texts[language] = Text(file, voices.get(language), lexicons.get(language), language in args.phonemic)
    languages_without_text = sorted({*voices, *lexicons, *args.phonemic} - texts.keys())
    if languages_without_text:
        language = languages_without_text[0]
        raise InvalidArgumentError(
            f'"{language}" has a --voice, --lexicon or --phonemic option, but no text. Add --text {language}=FILE.'
        )
    return texts


def _collect_tiers(pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    tiers: dict[str, str] = {}
    for tier_name, language in pairs:
        if tiers.setdefault(tier_name, language) != language:
            raise InvalidArgumentError(
                f'--tier gives the tier "{tier_name}" two languages, "{tiers[tier_name]}" and "{language}". Keep one.'
            )
    return tiers


def _print_report(report: Report, *, only_new_languages: bool) -> None:
    print(format_summary(report.summary, report.learnt if only_new_languages else None))
    if report.one_speaker:
        print(
            f"These languages are treated as having one speaker each: {', '.join(report.one_speaker)}. "
            "If they have more, give each speaker a directory."
        )
    elif error := report.error_percent:
        mean_chunk_seconds = sum(report.speech_seconds.values()) / report.pieces
        print(
            f"Cross-validated error: {error.value:.1f}% ({error.low:.1f}–{error.high:.1f}) on {report.pieces} chunks "
            f"with {mean_chunk_seconds:.1f} s of speech each."
        )
    if report.confused:
        confusions = report.confused[:MAX_DISPLAYED_CONFUSION_COUNT]
        descriptions = (
            f"{reference} identified as {predicted} ({count})" for reference, predicted, count in confusions
        )
        print(f"Most confused, of {report.pieces} cross-validated chunks:", ", ".join(descriptions))
