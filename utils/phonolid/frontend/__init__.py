"""Feature extraction (MFCC, log mel filterbank, pitch), feature storage and voice activity detection."""
