"""The neural acoustic model, and its distillation from Whisper's encoder."""
