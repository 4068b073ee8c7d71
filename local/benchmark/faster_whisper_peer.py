"""Time faster-whisper's language detection. This script runs in the baselines' virtual environment.

Usage: faster_whisper_peer.py SIZE TEST_SET.json

It prints JSON with the error rate and the CPU seconds from file to result, excluding the time to load the model.
"""

import json
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import soundfile
from faster_whisper import WhisperModel

COMPUTE_TYPES = ("int8", "float32")
PROBE_FILE_COUNT = 4  # The number of files on which the faster compute type is chosen.


def convert_weights(size: str) -> Path:
    """Convert the public weights that phonolid also uses to CTranslate2's format, once, and return their directory."""
    directory = Path(sys.prefix, f"whisper-{size}")
    if not directory.exists():
        # The converter imports PyTorch, which would otherwise increase the peak memory of every run.
        from ctranslate2.converters import TransformersConverter

        temporary_directory = directory.with_suffix(".part")
        converter = TransformersConverter(f"openai/whisper-{size}", copy_files=["tokenizer.json"])
        converter.convert(temporary_directory, force=True)
        temporary_directory.rename(directory)
    return directory


def measure_detection(model: WhisperModel, paths: Sequence[str], references: dict[str, str]) -> dict[str, float]:
    """Return the CPU seconds and the error rate on `paths`, choosing among the languages in `references`."""
    candidate_languages = set(references.values())
    error_count = 0
    start_time = time.process_time()
    for path in paths:
        samples, _ = soundfile.read(path, dtype="float32")
        _, _, ranked_languages = model.detect_language(samples)
        predicted = next(language for language, _ in ranked_languages if language in candidate_languages)
        error_count += predicted != references[path]
    return {"seconds": time.process_time() - start_time, "error_percent": 100 * error_count / len(paths)}


def main(size: str, test_set_path: str) -> None:
    model_directory = convert_weights(size)
    test_set = json.loads(Path(test_set_path).read_text(encoding="utf-8"))
    references = {path: language.partition("-")[0] for path, language in test_set.items()}  # Whisper has no regions.
    paths = list(references)

    def load_model(compute_type: str) -> WhisperModel:
        model = WhisperModel(str(model_directory), "cpu", compute_type=compute_type, cpu_threads=1)
        measure_detection(model, paths[:1], references)  # Warm-up.
        return model

    def measure_probe_seconds(compute_type: str) -> float:
        return measure_detection(load_model(compute_type), paths[:PROBE_FILE_COUNT], references)["seconds"]

    compute_type = min(COMPUTE_TYPES, key=measure_probe_seconds)
    print(json.dumps(measure_detection(load_model(compute_type), paths, references) | {"compute_type": compute_type}))


if __name__ == "__main__":
    main(*sys.argv[1:])
