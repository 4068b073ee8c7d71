"""The options of every subcommand. They are defined here so that `--help` does not import NumPy or numba."""

from argparse import ArgumentParser
from pathlib import Path

from phonolid.cli.argument_types import (
    PrintVersionAction,
    make_number_parser,
    parse_language_value,
    parse_name_list,
    parse_shard,
    parse_tier_language,
)

MIN_SPEECH_SECONDS = 0.2
MAX_SPEECH_SECONDS = 1e9
MAX_CHANNEL_NUMBER = 64
MAX_TRACK_NUMBER = 999
MAX_JOB_COUNT = 1024
MAX_TOP_COUNT = 1000
MIN_PCM_RATE = 1000
MAX_PCM_RATE = 768_000
MAX_NGRAM_COUNT = 100_000


def build_parser() -> ArgumentParser:
    """Return the parser of the `phonolid` command."""
    parser = ArgumentParser(
        "phonolid",
        description="Identify which language is spoken when in a recording, and train models for your own languages.",
        epilog="Run `phonolid COMMAND --help` to see the options of a command.",
    )
    parser.add_argument("--version", action=PrintVersionAction, nargs=0, help="Print the version and exit.")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, description, add_arguments in (
        ("identify", "Identify the language of recordings.", _add_identify_arguments),
        ("verify", "Compute the probability that recordings are in one given language.", _add_verify_arguments),
        ("explain", "Show the phone n-grams that favour a recording's best language.", _add_explain_arguments),
        ("embed", "Compute a language embedding of each recording, for clustering and search.", _add_embed_arguments),
        ("train", "Train a model from untranscribed audio, from text, or from both.", _add_train_arguments),
        ("info", "List a model's languages, their training data and their expected error.", _add_info_arguments),
        ("evaluate", "Measure a model's error on labelled audio, by trial duration.", _add_evaluate_arguments),
        ("audit", "Find the files of a corpus that are labelled with the wrong language.", _add_audit_arguments),
        ("validate", "Check a corpus, and list all of its problems.", _add_validate_arguments),
        ("phones", "Print the phones of a recording with their start and end times.", _add_phones_arguments),
        ("init", "Create a directory in which the Snakemake recipe runs.", _add_init_arguments),
        ("compare", "Compare two recipe runs or two systems with a paired significance test.", _add_compare_arguments),
    ):
        add_arguments(subparsers.add_parser(name, help=description, description=description))
    return parser


def _add_identify_arguments(parser: ArgumentParser) -> None:
    _add_batch_arguments(parser)
    _add_languages_option(parser, "Choose only among these languages, given as codes, locales or English names.")
    parser.add_argument(
        "--min-confidence",
        type=make_number_parser(float, 0, 1),
        default=0.0,
        metavar="PROBABILITY",
        help="Report no language if the probability of the best one is below this value, which is from 0 to 1.",
    )
    parser.add_argument(
        "--top",
        type=make_number_parser(int, 1, MAX_TOP_COUNT),
        metavar="K",
        help="Output the K most probable languages with their probabilities.",
    )
    parser.add_argument(
        "--annotate",
        type=Path,
        metavar="OUTPUT",
        help="Copy the input manifest to OUTPUT, with the language and the confidence added to each item.",
    )
    parser.add_argument(
        "--catalogue",
        type=Path,
        metavar="FILE.csv",
        help="Write a spreadsheet with a row for each recording and language, with its name and ISO 639-3 code.",
    )
    group = parser.add_argument_group("streaming")
    group.add_argument(
        "--stream",
        action="store_true",
        help="Read live audio from one PATH, usually -, and print the current language as JSON once a second.",
    )
    group.add_argument(
        "--rate",
        type=make_number_parser(int, MIN_PCM_RATE, MAX_PCM_RATE),
        metavar="HZ",
        help="Read the stream as raw mono little-endian 16-bit PCM with this sample rate.",
    )
    group = parser.add_argument_group(
        "timelines", "For a single recording, the options that write a timeline also accept a file name."
    )
    group.add_argument(
        "--timeline", action="store_true", help="Also print the start, end and language of each segment."
    )
    for option, file_description in (
        ("--eaf", "an ELAN file"),
        ("--textgrid", "a Praat TextGrid"),
        ("--audacity", "an Audacity label track"),
        ("--rttm", "an RTTM file"),
        ("--plot", "a PNG image"),
    ):
        group.add_argument(
            option, type=Path, metavar="DIRECTORY", help=f"Write each timeline to DIRECTORY as {file_description}."
        )
    group.add_argument(
        "--cut",
        type=Path,
        metavar="DIRECTORY",
        help="Write each segment to DIRECTORY/LANGUAGE as a WAV clip, and list the clips in a manifest.",
    )
    group.add_argument(
        "--segments",
        type=Path,
        metavar="PATH",
        help="Label the segments in PATH instead of detecting segments. PATH is an EAF, TextGrid, RTTM or Kaldi "
        "segments file, or a directory of such files named after their recordings.",
    )
    group.add_argument(
        "--tier",
        action="append",
        default=[],
        metavar="NAME",
        help="Take the segments from this tier of the --segments file. The option can be repeated.",
    )


def _add_verify_arguments(parser: ArgumentParser) -> None:
    _add_batch_arguments(parser)
    parser.add_argument(
        "--language", metavar="NAME", help="Test for this language. It is required unless the model has only one."
    )


def _add_explain_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="Explain this recording. Use - for standard input.")
    _add_model_options(parser)
    _add_languages_option(parser, "Choose only among these languages. Name two to compare exactly those.")
    parser.add_argument(
        "--ngrams",
        type=make_number_parser(int, 1, MAX_NGRAM_COUNT),
        default=10,
        metavar="N",
        help="List up to N n-grams. The default is 10.",
    )
    parser.add_argument("--json", action="store_true", help="Print JSON instead of text.")
    _add_channel_options(parser)
    _add_jobs_option(parser)


def _add_embed_arguments(parser: ArgumentParser) -> None:
    _add_batch_arguments(parser, has_output_formats=False)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE.npz",
        help="Write the embeddings to this NumPy archive instead of printing them as JSON Lines.",
    )


def _add_train_arguments(parser: ArgumentParser) -> None:
    _add_corpus_arguments(parser, is_required=False)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="MODEL", help="Write the trained model to this file."
    )
    parser.add_argument(
        "--add-to",
        metavar="MODEL",
        help='Keep the languages of this model, and add the new data to them. "ready" is the pretrained model.',
    )
    _add_languages_option(parser, "Train only on these languages of the corpus.")
    parser.add_argument(
        "--tier",
        type=parse_tier_language,
        action="append",
        default=[],
        metavar="NAME=LANGUAGE",
        help="Treat the annotations in this ELAN or Praat tier, such as a transcript, as speech in LANGUAGE. "
        "The option can be repeated.",
    )
    _add_jobs_option(parser)

    group = parser.add_argument_group("training from text", "Each of these options can be given once per language.")
    for option, value_name, description in (
        ("--text", "FILE", "Learn LANGUAGE from the sentences in this UTF-8 text file."),
        ("--voice", "VOICE", "Convert the text to phones with this espeak-ng voice, if its name is not LANGUAGE."),
        ("--lexicon", "FILE", "Convert the text to phones with this IPA lexicon instead of espeak-ng."),
    ):
        metavar = f"LANGUAGE={value_name}"
        group.add_argument(
            option, type=parse_language_value, action="append", default=[], metavar=metavar, help=description
        )
    group.add_argument(
        "--phonemic", action="append", default=[], metavar="LANGUAGE", help="Read each letter of the text as a phone."
    )

    group = parser.add_argument_group("encoders")
    group.add_argument(
        "--recogniser",
        action="append",
        default=[],
        metavar="FILE",
        help="Use this phone recogniser from the recipe instead of the built-in ones. The option can be repeated.",
    )
    group.add_argument(
        "--neural",
        action="store_true",
        help="Add Whisper's encoder, which is more accurate and slower. Its weights are downloaded on first use.",
    )
    group.add_argument(
        "--weights",
        metavar="NAME",
        help="Use these Whisper weights: tiny, base (the default), small, or a directory. This implies --neural.",
    )


def _add_info_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model", type=Path, nargs="?", metavar="MODEL", help="Describe this model. The default is the pretrained model."
    )
    parser.add_argument(
        "-m",
        "--model",
        type=Path,
        dest="model_option",
        metavar="MODEL",
        help="Describe this model. This is an alternative to the positional argument.",
    )
    parser.add_argument("--neural", action="store_true", help="Describe the pretrained model that includes Whisper.")
    parser.add_argument("--json", action="store_true", help="Print JSON instead of a table.")


def _add_evaluate_arguments(parser: ArgumentParser) -> None:
    _add_corpus_arguments(parser)
    _add_model_options(parser)
    parser.add_argument(
        "--plot",
        type=Path,
        metavar="FILE",
        help="Write the confusion matrix to this PNG, PDF or SVG file. The default is MODEL.confusions.png, or "
        "ready.confusions.png for the pretrained model.",
    )
    parser.add_argument("--json", action="store_true", help="Print JSON Lines instead of a table.")
    _add_jobs_option(parser)


def _add_audit_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "audio",
        type=Path,
        metavar="AUDIO",
        help="Read this corpus, in any layout that `train` or `identify` reads. Without labels, it is audited as one "
        "language.",
    )
    _add_allow_commands_option(parser)
    _add_model_options(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default="audit",
        metavar="NAME",
        help='Write the report to NAME.csv and NAME.html. The default is "audit". Earlier reports are kept.',
    )
    _add_languages_option(parser, "Audit only these languages of the corpus.")
    _add_output_format_options(parser)
    _add_jobs_option(parser)


def _add_validate_arguments(parser: ArgumentParser) -> None:
    _add_corpus_arguments(parser)
    parser.add_argument(
        "--format", help="Read the corpus in this format, such as kaldi or manifest, instead of detecting the format."
    )


def _add_phones_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="Transcribe this recording. Use - for standard input.")
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=["text", "ctm", "textgrid"],
        default="text",
        help="Print the phones in this format. The default is text.",
    )
    parser.add_argument(
        "--recogniser",
        default="universal",
        metavar="NAME",
        help="Use this phone recogniser: universal (the default), universal-whisper (more accurate, but slower, "
        "and needs the neural extra), multi, en, ko, zh-CN, or a file from the recipe.",
    )
    _add_channel_options(parser)


def _add_init_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "directory",
        type=Path,
        metavar="DIRECTORY",
        help="Write a Snakefile and the recipe's configuration files here. Existing files are kept.",
    )


def _add_compare_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "results",
        type=Path,
        nargs="+",
        metavar="RESULTS",
        help="Compare two TARGET.tsv files, or two rows of one file that --first and --second select.",
    )
    for position in ("first", "second"):
        parser.add_argument(
            f"--{position}",
            nargs=2,
            metavar=("SYSTEM", "CONDITION"),
            help=f"Use only the row of the {position} file that has this system and condition.",
        )


def _add_batch_arguments(parser: ArgumentParser, *, has_output_formats: bool = True) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="PATH",
        help="Process these recordings, directories, Kaldi data directories, manifests (CSV, TSV, NeMo or lhotse), "
        "tar shards or Parquet files. Directories are searched recursively. Use - for standard input.",
    )
    parser.add_argument(
        "--format",
        metavar="NAME",
        help="Read each PATH in this format instead of detecting it: files, jsonl, tar, parquet, or a format of "
        "`train`, such as manifest or annotated.",
    )
    _add_allow_commands_option(parser)
    _add_model_options(parser)
    if has_output_formats:
        _add_output_format_options(parser)
    parser.add_argument(
        "--resume",
        type=Path,
        metavar="FILE",
        help="Append the results to this CSV or JSON Lines file, and skip the recordings that it already has.",
    )
    parser.add_argument(
        "--shard",
        type=parse_shard,
        metavar="I/N",
        help="Process only shard I of N, counting from 1. Runs with the same inputs and N process each item once.",
    )
    parser.add_argument(
        "--max-seconds",
        type=make_number_parser(float, MIN_SPEECH_SECONDS, MAX_SPEECH_SECONDS),
        metavar="SECONDS",
        help="Use only the first SECONDS of detected speech in each recording.",
    )
    _add_channel_options(parser)
    _add_jobs_option(parser)


def _add_corpus_arguments(parser: ArgumentParser, *, is_required: bool = True) -> None:
    parser.add_argument(
        "audio",
        type=Path,
        nargs=None if is_required else "?",
        metavar="AUDIO",
        help="Read this labelled corpus. It can be a directory of the form AUDIO/LANGUAGE/[SPEAKER/]FILE, a Kaldi "
        "data directory, a CSV or TSV manifest, recordings with EAF or TextGrid files, or a supported public corpus.",
    )
    _add_allow_commands_option(parser)


def _add_allow_commands_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--allow-commands",
        action="store_true",
        help="Run the shell commands of a wav.scp file or a lhotse manifest. Use this only for a trusted corpus.",
    )


def _add_model_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-m",
        "--model",
        type=Path,
        help="Use this model from `phonolid train` or the recipe's export target. The default is the pretrained model.",
    )
    parser.add_argument(
        "--neural",
        action="store_true",
        help="Use the pretrained model that includes Whisper, which is more accurate and slower. Whisper's weights "
        "are downloaded on first use.",
    )
    parser.add_argument(
        "--weights", type=Path, metavar="DIRECTORY", help="Load the model's Whisper weights from this directory."
    )


def _add_output_format_options(parser: ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    for name, title in (("json", "JSON Lines"), ("csv", "CSV")):
        group.add_argument(
            f"--{name}",
            action="store_const",
            dest="output_format",
            const=name,
            help=f"Print {title} instead of a table.",
        )


def _add_languages_option(parser: ArgumentParser, description: str) -> None:
    parser.add_argument("--languages", type=parse_name_list, metavar="A,B", help=description)


def _add_channel_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--channel",
        type=make_number_parser(int, 1, MAX_CHANNEL_NUMBER),
        metavar="N",
        help="Use only channel N, counting from 1.",
    )
    parser.add_argument(
        "--track",
        type=make_number_parser(int, 1, MAX_TRACK_NUMBER),
        metavar="N",
        help="Use audio track N, counting from 1, instead of the file's default track.",
    )


def _add_jobs_option(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-j",
        "--jobs",
        type=make_number_parser(int, 1, MAX_JOB_COUNT),
        metavar="N",
        help="Use N processor cores. The default is all of them.",
    )
