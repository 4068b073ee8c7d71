"""Constants that several layers share."""

SAMPLE_RATE = 16000  # Hz; the rate at which the networks, augmentation and exported clips operate
