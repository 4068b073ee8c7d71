"""From the scored chunks of a recording to its identification result and timeline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from phonolid.backend.diarisation import LanguageDiarisation, diarise_languages
from phonolid.backend.interface import TrialScorer, compute_out_of_set_posterior
from phonolid.common.probability import softmax
from phonolid.inference.accumulation import OUT_OF_SET, ScoreAccumulator, ScoredTrial
from phonolid.inference.chunk_scoring import ScoredChunk, pool_chunks
from phonolid.inference.results import Answer, Segment


@dataclass(frozen=True)
class DecisionOptions:
    """The tuned settings of out-of-set detection and of the timeline.

    Attributes:
        min_out_of_set_seconds: The speech needed for an out-of-set decision. On less, a poor recording of an enrolled
            language often scores as out-of-set.
        min_region_out_of_set_posterior: The posterior that an out-of-set region of a mixed recording needs. It is above
            0.5 because the region was selected for its low scores.
        chunk_purity_exponent: A chunk's weight in a region is the fraction of its speech in that region, raised to this
            power, because the embedding of a chunk with two languages represents neither.
        min_segment_gap_seconds: A pause of this length ends a segment.
        segment_padding_seconds: How much of the adjacent pause a segment includes on each side.
    """

    min_out_of_set_seconds: float = 15.0
    min_region_out_of_set_posterior: float = 0.9
    chunk_purity_exponent: int = 4
    min_segment_gap_seconds: float = 0.5
    segment_padding_seconds: float = 0.1


OPTIONS = DecisionOptions()


class _WindowLabelling(NamedTuple):
    labels: np.ndarray  # each window's language index, or OUT_OF_SET
    confidences: np.ndarray  # the probability of each window's label
    region_trials: dict[int, ScoredTrial]  # by label, all its windows as one trial


@dataclass(frozen=True)
class RecordingDecider:
    """Decides the language of a recording and of each of its windows. A region is a set of windows, as a boolean mask.

    Attributes:
        score_trials: The back end's scorer for the candidate languages.
        languages: The names of the candidate languages.
        log_priors: Their log priors, shape (language_count,).
        chunks: The scored chunks, ordered by channel and then by time.
        has_fixed_segments: Whether each chunk is one of the user's segments, whose times are kept exactly.
    """

    score_trials: TrialScorer
    languages: Sequence[str]
    log_priors: np.ndarray
    chunks: Sequence[ScoredChunk]
    has_fixed_segments: bool = False

    def make_answer(self, min_confidence: float = 0.0) -> Answer:
        """Return the result. It has no language if the main language's posterior is below `min_confidence`."""
        if not self.has_fixed_segments:
            return self._decide_speech(min_confidence)
        speech_chunks = [chunk for chunk in self.chunks if chunk.speech_seconds]
        answer = replace(self, chunks=speech_chunks)._decide_speech(min_confidence)
        segments = list(answer.timeline)
        for chunk in self.chunks:
            if not chunk.speech_seconds:
                start, end = chunk.window_times[0].tolist()
                segments.append(Segment(start, end, None, 0.0, chunk.channel))
        return replace(answer, timeline=_sort_segments(segments))

    def accumulate_regions(self, accumulator: ScoreAccumulator) -> tuple[Segment, ...]:
        """Label the windows, add each label's region to `accumulator`, and return the timeline."""
        if not self.chunks:
            return ()
        labelling = self._label_windows()
        for label, scored_trial in sorted(labelling.region_trials.items()):
            accumulator.add_region(label, scored_trial, self._window_seconds[labelling.labels == label].sum())
        accumulator.add_durations(sum(chunk.speech_seconds for chunk in self.chunks), self._window_seconds.sum())
        return self._make_timeline(labelling)

    def make_accumulator(self) -> ScoreAccumulator:
        """Return an empty accumulator for the candidate languages."""
        return ScoreAccumulator(self.score_trials, self.languages, self.log_priors)

    def _decide_speech(self, min_confidence: float) -> Answer:
        accumulator = self.make_accumulator()
        timeline = self.accumulate_regions(accumulator)
        return accumulator.make_answer(timeline, min_confidence)

    @cached_property
    def _window_times(self) -> np.ndarray:
        return np.vstack([chunk.window_times for chunk in self.chunks])

    @cached_property
    def _window_seconds(self) -> np.ndarray:
        return np.concatenate([chunk.window_speech_seconds for chunk in self.chunks])

    @cached_property
    def _window_chunk_indices(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.chunks)), [len(chunk.window_times) for chunk in self.chunks])

    @cached_property
    def _pause_seconds(self) -> np.ndarray:
        """The pause before each window. It is infinite at the start of a channel, and before a user's segment."""
        channels = np.array([chunk.channel or 0 for chunk in self.chunks])[self._window_chunk_indices]
        gaps = self._window_times[1:, 0] - self._window_times[:-1, 1]
        is_independent = (np.diff(channels) != 0) | self.has_fixed_segments
        return np.append(np.inf, np.where(is_independent, np.inf, gaps))

    def _compute_chunk_fractions(self, region: np.ndarray) -> np.ndarray:
        """Return the fraction of each chunk's speech that lies in `region`."""
        region_seconds = np.bincount(self._window_chunk_indices, self._window_seconds * region)
        return region_seconds / np.bincount(self._window_chunk_indices, self._window_seconds)

    def _pool_region(self, region: np.ndarray) -> ScoredTrial:
        fractions = self._compute_chunk_fractions(region)
        chunks = [self.chunks[index] for index in np.flatnonzero(fractions).tolist()]
        trial = pool_chunks(chunks, fractions[fractions > 0] ** OPTIONS.chunk_purity_exponent)
        return ScoredTrial(trial, self.score_trials(trial)[0] + self.log_priors)

    def _score_region(self, region: np.ndarray) -> np.ndarray:
        """Return the LLRs plus the log priors of `region` as one trial, shape (language_count,)."""
        return self._pool_region(region).scores

    def _is_out_of_set(self, region: np.ndarray, region_scores: np.ndarray) -> bool:
        speech_seconds = self._compute_chunk_fractions(region) @ [chunk.speech_seconds for chunk in self.chunks]
        return bool(
            speech_seconds >= OPTIONS.min_out_of_set_seconds and compute_out_of_set_posterior(region_scores) > 0.5
        )

    def _confirm_out_of_set_region(self, region: np.ndarray) -> bool:
        """Return whether `region` has a long contiguous run and a high out-of-set posterior.

        The worst sentences of a poor recording always score as out-of-set, but they are scattered.
        """
        run_ids = np.cumsum(~region)
        longest_run_seconds = np.bincount(run_ids, self._window_seconds * region).max()
        if longest_run_seconds < OPTIONS.min_out_of_set_seconds:
            return False
        return bool(compute_out_of_set_posterior(self._score_region(region)) > OPTIONS.min_region_out_of_set_posterior)

    def _diarise_windows(self) -> LanguageDiarisation | None:
        """Diarise with an extra out-of-set state, and again without it if its region is not confirmed."""
        llrs = np.vstack([chunk.window_llrs for chunk in self.chunks])
        open_set_llrs = np.c_[llrs, np.zeros(len(llrs))]
        open_set_priors = np.append(self.log_priors, 0)
        diarisation = diarise_languages(open_set_llrs, self._pause_seconds, open_set_priors, self._score_region)
        if diarisation is None:
            return None
        out_of_set_region = diarisation.labels == len(self.languages)
        if not out_of_set_region.any() or self._confirm_out_of_set_region(out_of_set_region):
            return diarisation
        return diarise_languages(llrs, self._pause_seconds, self.log_priors, self._score_region)

    def _label_windows(self) -> _WindowLabelling:
        """Diarise the windows, and then check each language's region as one pooled trial."""
        diarisation = self._diarise_windows()
        if diarisation is None:
            labels = np.zeros(len(self._window_seconds), np.int64)  # one region, whose label is chosen below
            confidences = np.ones(len(labels))
        else:
            labels = diarisation.labels
            confidences = diarisation.posteriors.max(axis=1)
        regions = {label: labels == label for label in np.unique(labels).tolist()}
        region_trials: dict[int, ScoredTrial] = {}
        for diarised_label, region in regions.items():
            label = diarised_label
            scored_trial = self._pool_region(region)
            scores = scored_trial.scores
            if self._is_out_of_set(region, scores):
                label = OUT_OF_SET
                confidences[region] *= compute_out_of_set_posterior(scores)
            elif diarisation is None or diarised_label == len(self.languages) or self.log_priors[diarised_label] < 0:
                # The sum over many windows outweighs any prior, but the pooled trial does not.
                label = int(scores.argmax())
                confidences[region] *= softmax(scores).max()
            labels[region] = label
            if label in region_trials:  # two regions now have the same label
                scored_trial = self._pool_region(labels == label)
            region_trials[label] = scored_trial
        return _WindowLabelling(labels, confidences, region_trials)

    def _make_timeline(self, labelling: _WindowLabelling) -> tuple[Segment, ...]:
        """Join consecutive windows with one label into segments, and pad those that the user did not supply."""
        labels = labelling.labels
        paddings = np.minimum(
            OPTIONS.segment_padding_seconds, np.append(self._pause_seconds, np.inf).clip(0) / 2
        ).tolist()
        changes_label = np.diff(labels, prepend=labels[0]) != 0
        segment_starts = np.flatnonzero(changes_label | (self._pause_seconds >= OPTIONS.min_segment_gap_seconds))
        segments = []
        for window_indices in np.split(np.arange(len(labels)), segment_starts[1:]):
            first = window_indices[0]
            last = window_indices[-1]
            last_chunk = self.chunks[self._window_chunk_indices[last]]
            start = float(self._window_times[first, 0])
            end = float(self._window_times[last, 1])
            if not self.has_fixed_segments:
                start = round(max(0.0, start - paddings[first]), 2)
                end = round(min(end + paddings[last + 1], last_chunk.end_seconds), 2)
            language = None if labels[first] == OUT_OF_SET else self.languages[labels[first]]
            confidence = np.average(labelling.confidences[window_indices], weights=self._window_seconds[window_indices])
            segments.append(Segment(start, end, language, round(float(confidence), 4), last_chunk.channel))
        return _sort_segments(segments)


def _sort_segments(segments: Sequence[Segment]) -> tuple[Segment, ...]:
    return tuple(sorted(segments, key=lambda segment: (segment.start, segment.end, segment.channel or 0)))
