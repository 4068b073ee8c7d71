"""Unconstrained phone decoding of audio, which is the first step of both PPRLM and PD+PhM."""

from phonolid.acoustic.interface import PhoneRecogniser
from phonolid.decoding.phone_loop import decode_phone_loop
from phonolid.decoding.result import Decoding
from phonolid.systems.scores import AudioSource


def decode_chunk(recogniser: PhoneRecogniser, chunk: AudioSource) -> Decoding:
    """Decode `chunk` with a free phone loop, at the recogniser's sample rate and insertion penalty."""
    emissions = recogniser.compute_emissions(recogniser.front_end(chunk.get_samples(recogniser.front_end.rate)))
    return decode_phone_loop(emissions, recogniser.transitions, recogniser.insertion_penalty)
