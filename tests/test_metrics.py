"""Evaluation metrics, trial files, and the escaping of text in result tables."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from phonolid.common.errors import InvalidArgumentError, PhonolidError
from phonolid.common.tables import escape_formula, format_markdown_table, unescape_formula
from phonolid.decoding.tuning import compute_phone_error_rate
from phonolid.scoring import metrics
from phonolid.scoring.trials import Trials, read_trials, write_trials

deterministic_examples = settings(derandomize=True, database=None, deadline=None, max_examples=100)

# The text fields contain characters that a TSV file or a spreadsheet treats specially.
TRIALS = Trials(
    system="PD+PhM",
    condition="=1+1",
    duration="10",
    languages=["eu", "no"],
    names=["-a..b", 'say "ñ"', "tab\there", "silent"],
    speakers=[["ane", "jon"], ["jon"], ["@kari"], ["ola"]],
    labels=np.array([0, 0, 1, 1]),
    scores=np.array([[-1.5, -2], [-3, -0.25], [0, 1], [0, 0]]),
)
LABELS = np.array([0, 0, 0, 0, 1, 1, 2])
DECISIONS = np.array([0, 0, 0, 1, 1, -1, 0])


def test_cavg_matches_worked_example():
    miss_rates = np.array([1 / 4, 1 / 2, 1])
    false_alarm_rates = np.array([(0 + 1) / 2, (1 / 4 + 0) / 2, 0])
    actual = metrics.compute_cavg(DECISIONS[:, None] == np.arange(3), LABELS)
    assert actual == pytest.approx(np.mean(miss_rates + false_alarm_rates) / 2)


def test_confusion_matrix_omits_trials_without_decision():
    assert metrics.compute_confusion_matrix(LABELS, DECISIONS, 3).tolist() == [[3, 1, 0], [0, 1, 0], [1, 0, 0]]


def test_cllr_matches_worked_example():
    # The first language's trials cost 0 and 1 bits, and the second language's trial costs 3 bits.
    probabilities = np.array([[1, 0], [1 / 2, 1 / 2], [7 / 8, 1 / 8]])
    assert metrics.compute_cllr(probabilities, np.array([0, 0, 1])) == pytest.approx((0.5 + 3) / 2)


def test_phone_error_rate_divides_total_edits_by_total_reference_phones():
    references = [np.array(phones) for phones in ([1, 2, 3, 4], [5], [6, 7, 8])]
    hypotheses = [np.array(phones, np.int32) for phones in ([1, 9, 3], [5, 5], [6, 7, 8])]
    assert compute_phone_error_rate(references, hypotheses) == 100 * 3 / 8


def test_trials_connected_through_shared_speakers_form_one_group():
    groups = metrics.group_trials_by_speaker(["a", "b", "x", "ac", "cb", "xy", "z"])
    assert sorted(np.flatnonzero(groups == group).tolist() for group in range(3)) == [[0, 1, 3, 4], [2, 5], [6]]


@pytest.mark.parametrize("speaker_count", [400, 40])
def test_interval_width_depends_on_speaker_count(speaker_count):
    error = metrics.estimate_error_rate(np.arange(400) < 120, np.arange(400) * speaker_count // 400)
    assert error.low < error.value == 30 < error.high
    assert error.high - error.low == pytest.approx(2 * 196 * np.sqrt(0.3 * 0.7 / speaker_count), rel=0.1)


def test_zero_errors_give_wilson_interval_for_speaker_count():
    error = metrics.estimate_error_rate(np.zeros(50, bool), np.arange(50) // 5)
    assert error == pytest.approx((0, 0, 27.75), abs=0.01)


def test_single_group_gives_interval_of_nonzero_width():
    error = metrics.estimate_error_rate(np.arange(10) < 3, np.zeros(10, int))
    assert error.low < error.value < error.high


@pytest.mark.parametrize(("trials_per_speaker", "expected_p_value"), [(1, 2 / 2**6), (2, 2 / 2**3), (6, 1)])
def test_p_value_of_six_corrected_trials_depends_on_their_speaker_count(trials_per_speaker, expected_p_value):
    indices = np.arange(60)
    difference, p_value = metrics.run_paired_test(indices < 18, indices < 12, indices // trials_per_speaker)
    assert difference.value == pytest.approx(-10)
    assert p_value == pytest.approx(expected_p_value, rel=0.15)


def test_system_compared_with_itself_has_zero_difference():
    assert TRIALS.compare_with(TRIALS) == (4, (0, 0, 0), 1)


def test_comparison_pairs_trials_by_name():
    other = replace(TRIALS, names=["silent", "new", "-a..b", "newer"], scores=np.eye(2)[TRIALS.labels])
    common_count, difference, _ = TRIALS.compare_with(other)
    assert common_count == 2
    assert difference.value == -50


def test_trial_without_decision_counts_as_error():
    assert TRIALS.decisions.tolist() == [0, 1, 1, -1]
    assert TRIALS.compute_summary()["error_percent"] == 50


def test_trials_round_trip_through_file(tmp_path):
    path = tmp_path / "trials.tsv"
    expected = [replace(TRIALS), replace(TRIALS, duration="utterance")]
    write_trials(path, expected)
    np.testing.assert_equal(list(map(vars, read_trials(path))), list(map(vars, expected)))


def test_speakers_named_after_piped_commands_remain_distinct_in_file(tmp_path):
    path = tmp_path / "trials.tsv"
    write_trials(path, [replace(TRIALS, speakers=[[f"sph2pipe {index}.sph |"] for index in range(4)])])
    assert len(set(read_trials(path)[0].speaker_groups)) == 4


@deterministic_examples
@given(
    offset=st.integers(0, 300),
    deleted_byte_count=st.integers(0, 60),
    inserted_bytes=st.text('\t\n\r"\0|x1-', max_size=3).map(str.encode) | st.binary(max_size=2),
)
def test_corrupt_file_gives_valid_trials_or_phonolid_error(
    tmp_path_factory, offset, deleted_byte_count, inserted_bytes
):
    path = tmp_path_factory.getbasetemp() / "corrupt.tsv"
    write_trials(path, [TRIALS])
    content = path.read_bytes()
    path.write_bytes(content[:offset] + inserted_bytes + content[offset + deleted_byte_count :])
    try:
        trial_sets = read_trials(path)
    except PhonolidError as error:
        assert str(path) in str(error)
    else:
        assert all(0 <= trials.compute_summary()["error_percent"] <= 100 for trials in trial_sets)


def test_unclosed_quote_in_long_file_raises_invalid_argument_error(tmp_path):
    path = tmp_path / "trials.tsv"
    path.write_text('system\ttrial\n"' + "PPRLM\tclip\n" * 20_000)
    with pytest.raises(InvalidArgumentError, match=r"trials\.tsv"):
        read_trials(path)


@deterministic_examples
@given(st.text("=+-@'\t\ra1", max_size=4))
def test_escaped_text_is_no_formula_and_round_trips(cell):
    assert not escape_formula(cell).startswith(tuple("=+-@\t\r"))
    assert unescape_formula(escape_formula(cell)) == cell


def test_negative_numbers_are_not_escaped():
    assert escape_formula(-1.5) == -1.5


@pytest.mark.parametrize(
    "cell", ["a|b", "<b>x</b>", "![x](y.png)", "back\\", "\\<i>", "a*b*c", "__x__", "`x`", "&lt;", "a\nb"]
)
def test_markdown_cell_renders_as_literal_text(cell):
    tokens = MarkdownIt().enable("table").parse(format_markdown_table(["name", "n"], [[cell, 1]]))
    actual = [[(child.type, child.content) for child in token.children] for token in tokens if token.type == "inline"]
    assert actual == [[("text", text)] for text in ("name", "n", cell.replace("\n", " "), "1")]
