"""Removal of a DC offset from decoded blocks."""

import numpy as np

from fixture_corpora import make_tone
from phonolid.audio.dc_offset import remove_dc_offset
from phonolid.audio.decoder import AudioBlock
from phonolid.common.constants import SAMPLE_RATE


def correct_blocks(*signals):
    blocks = (AudioBlock(signal[None].astype(np.float32), SAMPLE_RATE) for signal in signals)
    return [block.samples[0] for block in remove_dc_offset(blocks)]


def test_low_frequency_noise_in_a_final_pause_is_unchanged():
    pause = np.linspace(0, 1e-4, SAMPLE_RATE // 3, dtype=np.float32)
    np.testing.assert_array_equal(correct_blocks(make_tone(3), pause)[1], pause)


def test_offset_is_tracked_through_a_short_block_and_a_change():
    tone = make_tone(3)
    expected = [tone, tone[:10], tone, 0 * tone]
    actual = correct_blocks(*(signal + offset for signal, offset in zip(expected, (0.3, 0.3, -0.1, 0), strict=True)))
    np.testing.assert_allclose(np.concatenate(actual), np.concatenate(expected), atol=1e-4)
