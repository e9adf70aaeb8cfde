"""Networks from (N, C, T, V, M) tensors to (N, classes) logits, and their shared layers."""
