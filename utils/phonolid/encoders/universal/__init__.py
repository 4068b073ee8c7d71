"""The universal phone recogniser: CTC heads on the embedded network and on Whisper, over one IPA inventory."""
