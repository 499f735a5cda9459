"""The engine for any hidden Markov model: forward-backward, and EM with its acceleration."""
