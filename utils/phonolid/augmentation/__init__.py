"""Data augmentation: audio effects, synthetic noise, room impulse responses, and the policy that draws them."""
