"""Kaldi's monophone recipe. It calls Kaldi's programs in the same way as train_mono.sh and mkgraph.sh."""

import shutil
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from phonolid.common.errors import DependencyError
from phonolid.common.progress import logger
from phonolid.corpus import Utterance
from timing import Measurement, measure_command

# The training schedule of train_mono.sh.
PASS_COUNT = 40
MIX_UP_PASS_COUNT = 30
REALIGNMENT_PASSES = (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16, 18, 20, 23, 26, 29, 32, 35, 38)

STATES_PER_PHONE = 3
EPSILON_ID = 0
SILENCE_ID = 1
OPTIONAL_SILENCE_COST = 0.693  # −log 0.5, the cost of either taking or skipping the silence between words.
NGRAM_SILENCE_COST = 2


def find_or_install_kaldi(install_directory: Path) -> Path:
    """Return the directory of Kaldi's programs. If they are not in PATH, install them from conda-forge.

    Raises:
        DependencyError: Kaldi must be installed, but there is no conda client.
    """
    program = shutil.which("gmm-est")
    if program:
        return Path(program).parent
    if not (install_directory / "bin/gmm-est").exists():
        conda = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
        if conda is None:
            raise DependencyError("The benchmark needs Kaldi. Add its programs to PATH, or install micromamba.")
        logger.info("Installing Kaldi from conda-forge into %s", install_directory)
        channel_options = ["--override-channels", "-c", "conda-forge"]
        subprocess.run([conda, "create", "-qy", "-p", install_directory, *channel_options, "kaldi=*=cpu*"], check=True)
    return install_directory / "bin"


class KaldiBaseline:
    """Trains and runs one monophone model.

    Args:
        program_directory: The directory of Kaldi's programs.
        work_directory: Has one data directory per subset, and receives all intermediate files.
        phones: The phone inventory, with silence first.
    """

    def __init__(self, program_directory: Path, work_directory: Path, phones: Sequence[str]) -> None:
        self._program_directory = program_directory
        self._work_directory = work_directory
        self._phones = phones
        self._phone_ids = {phone: phone_id for phone_id, phone in enumerate(phones, SILENCE_ID)}
        self._backoff_id = len(phones) + 1

    def _run_commands(self, *commands: str) -> Measurement:
        shell_command = ["bash", "-eo", "pipefail", "-c", "\n".join(commands)]
        measurement, _ = measure_command(shell_command, self._work_directory, self._program_directory)
        return measurement

    def _write_lines(self, filename: str, lines: Iterable[str]) -> None:
        (self._work_directory / filename).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")

    def compute_features(self, subset: str) -> Measurement:
        """Write mean-normalised MFCCs with deltas to `<subset>.ark`."""
        return self._run_commands(
            f"compute-mfcc-feats --dither=0 scp:{subset}/wav.scp ark:static.ark",
            "compute-cmvn-stats ark:static.ark ark:means.ark",
            f"apply-cmvn ark:means.ark ark:static.ark ark:- | add-deltas ark:- ark:{subset}.ark",
        )

    def train_model(self, subset: str, utterances: Sequence[Utterance], gaussian_count: int) -> Measurement:
        """Train final.mdl from a flat start, on the features of `subset`, up to a total of `gaussian_count`."""
        self._write_topology()
        self._write_lexicon(self._write_transcripts(utterances))
        total_cost = self._run_commands(
            "fstcompile lexicon.txt | fstarcsort --sort_type=olabel > lexicon.fst",
            f"subset-feats --n=10 ark:{subset}.ark ark:initial.ark",
            "gmm-init-mono --train-feats=ark:initial.ark topology 39 final.mdl tree",
            "compile-train-graphs tree final.mdl lexicon.fst ark:transcripts ark:graphs.ark",
            f"align-equal-compiled ark:graphs.ark ark:{subset}.ark ark:alignments.ark",
        )
        state_count = STATES_PER_PHONE * len(self._phones)
        for pass_index in range(PASS_COUNT):
            if pass_index in REALIGNMENT_PASSES:
                beam = 10 if pass_index > 1 else 6
                total_cost += self._run_commands(
                    f"gmm-align-compiled --acoustic-scale=0.1 --self-loop-scale=0.1 --beam={beam} "
                    f"--retry-beam=40 final.mdl ark:graphs.ark ark:{subset}.ark ark:alignments.ark"
                )
            added_count = (gaussian_count - state_count) * min(pass_index, MIX_UP_PASS_COUNT) // MIX_UP_PASS_COUNT
            total_cost += self._run_commands(
                f"gmm-acc-stats-ali final.mdl ark:{subset}.ark ark:alignments.ark statistics",
                f"gmm-est --power=0 --mix-up={state_count + added_count} final.mdl statistics final.mdl",
            )
        return total_cost

    def _write_topology(self) -> None:
        lines = ["<Topology> <TopologyEntry> <ForPhones>", *map(str, self._phone_ids.values()), "</ForPhones>"]
        for state in range(STATES_PER_PHONE):
            transitions = f"<Transition> {state} 0.75 <Transition> {state + 1} 0.25"
            lines.append(f"<State> {state} <PdfClass> {state} {transitions} </State>")
        lines.append(f"<State> {STATES_PER_PHONE} </State> </TopologyEntry> </Topology>")
        self._write_lines("topology", lines)

    def _write_transcripts(self, utterances: Sequence[Utterance]) -> dict[tuple[str, ...], int]:
        """Write each utterance as a sequence of word ids, and return the id of each pronunciation."""
        word_ids: dict[tuple[str, ...], int] = {}
        lines = []
        for utterance in utterances:
            transcript = [word_ids.setdefault(tuple(word), len(word_ids) + 1) for word in utterance.words]
            lines.append(" ".join([utterance.id, *map(str, transcript)]))
        self._write_lines("transcripts", lines)
        return word_ids

    def _write_lexicon(self, word_ids: dict[tuple[str, ...], int]) -> None:
        """Write the lexicon transducer, with optional silence at the start and after every word."""
        start_state = 0
        loop_state = 1
        silence_state = 2
        next_state = 3
        # Each arc is (source state, destination state, phone id, word id, cost).
        arcs = [
            (start_state, loop_state, EPSILON_ID, EPSILON_ID, OPTIONAL_SILENCE_COST),
            (start_state, loop_state, SILENCE_ID, EPSILON_ID, OPTIONAL_SILENCE_COST),
            (silence_state, loop_state, SILENCE_ID, EPSILON_ID, 0),
        ]
        for pronunciation, word_id in word_ids.items():
            state = loop_state
            output_id = word_id  # Only a word's first arc outputs the word.
            for phone in pronunciation[:-1]:
                arcs.append((state, next_state, self._phone_ids[phone], output_id, 0.0))
                state = next_state
                next_state += 1
                output_id = EPSILON_ID
            for destination in (loop_state, silence_state):
                arcs.append((state, destination, self._phone_ids[pronunciation[-1]], output_id, OPTIONAL_SILENCE_COST))
        self._write_lines("lexicon.txt", [*(" ".join(map(str, arc)) for arc in arcs), str(loop_state)])

    def build_phone_loop_graph(self, insertion_penalty: float) -> None:
        """Build graph.fst for a free phone loop."""
        arcs = [f"0 0 {phone_id} {phone_id} {insertion_penalty}" for phone_id in self._phone_ids.values()]
        self._write_lines("loop.txt", [*arcs, "0"])
        self._build_graph("fstcompile loop.txt")

    def build_ngram_graph(self, arpa_filename: str) -> None:
        """Build graph.fst for a phone n-gram, with optional silence between any two phones."""
        symbols = ["<eps>", *self._phones, "#0", "<s>", "</s>"]
        self._write_lines("symbols", (f"{symbol} {symbol_id}" for symbol_id, symbol in enumerate(symbols)))
        silence_arc = f"0 0 {SILENCE_ID} {EPSILON_ID} {NGRAM_SILENCE_COST}"
        identity_arcs = [f"0 0 {symbol_id} {symbol_id}" for symbol_id in range(SILENCE_ID + 1, self._backoff_id + 1)]
        self._write_lines("silence.txt", [silence_arc, *identity_arcs, "0"])
        self._run_commands(f"arpa2fst --disambig-symbol=#0 --read-symbol-table=symbols {arpa_filename} ngram.fst")
        self._build_graph("fstcompile silence.txt | fstarcsort --sort_type=olabel | fsttablecompose - ngram.fst")

    def _build_graph(self, phone_graph_command: str) -> None:
        """Compose the HMMs with the phone-level transducer that `phone_graph_command` writes to standard output."""
        self._write_lines("backoff.int", [str(self._backoff_id)])
        self._run_commands(
            f"{phone_graph_command} | fstcomposecontext --context-size=1 --central-position=0"
            " --read-disambig-syms=backoff.int contexts | fstarcsort > phones.fst",
            "make-h-transducer --disambig-syms-out=extra.int contexts tree final.mdl > hmms.fst",
            "fsttablecompose hmms.fst phones.fst | fstdeterminizestar --use-log=true | fstrmsymbols extra.int"
            " | fstrmepslocal | fstminimizeencoded"
            " | add-self-loops --self-loop-scale=0.1 --reorder=true final.mdl > graph.fst",
        )

    def decode(self, subset: str, beam: float, acoustic_scale: float) -> tuple[Measurement, dict[str, list[str]]]:
        """Decode with the most recently built graph, and return the cost and each utterance's non-silence phones."""
        measurement = self._run_commands(
            f"gmm-decode-faster --beam={beam} --acoustic-scale={acoustic_scale} final.mdl graph.fst "
            f"ark:{subset}.ark ark,t:decoded"
        )
        hypotheses = {}
        for line in (self._work_directory / "decoded").read_text(encoding="utf-8").splitlines():
            utterance_id, *fields = line.split()
            phone_ids = [phone_id for phone_id in map(int, fields) if phone_id != SILENCE_ID]
            hypotheses[utterance_id] = [self._phones[phone_id - SILENCE_ID] for phone_id in phone_ids]
        return measurement, hypotheses
