"""Time Whisper's language detection in PyTorch. This script runs in the baselines' virtual environment.

Usage: whisper_peer.py SIZE TEST_SET.json

It prints JSON with the error rate and the CPU seconds from file to result, excluding the time to load the model.
"""

import json
import sys
import time
from pathlib import Path

import soundfile
import torch
from transformers import WhisperFeatureExtractor, WhisperForConditionalGeneration


def main(size: str, test_set_path: str) -> None:
    torch.set_num_threads(1)
    references = json.loads(Path(test_set_path).read_text(encoding="utf-8"))
    model_name = f"openai/whisper-{size}"
    feature_extractor = WhisperFeatureExtractor.from_pretrained(model_name)
    model = WhisperForConditionalGeneration.from_pretrained(model_name)
    languages = sorted(set(references.values()))
    config = model.generation_config
    language_token_ids = [config.lang_to_id[f"<|{language.partition('-')[0]}|>"] for language in languages]
    prompt = torch.tensor([[config.decoder_start_token_id]])

    error_count = 0
    start_time = time.process_time()
    for path, reference in references.items():
        samples, sample_rate = soundfile.read(path, dtype="float32")
        with torch.inference_mode():
            inputs = feature_extractor(samples, sampling_rate=sample_rate, return_tensors="pt")
            logits = model(**inputs, decoder_input_ids=prompt).logits
        error_count += languages[logits[0, -1, language_token_ids].argmax()] != reference
    seconds = time.process_time() - start_time
    error_percent = 100 * error_count / len(references)
    print(json.dumps({"seconds": seconds, "error_percent": error_percent, "compute_type": "PyTorch"}))


if __name__ == "__main__":
    main(*sys.argv[1:])
