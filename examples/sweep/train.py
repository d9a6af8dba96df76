"""Finds the minimum of (x - 3)² by gradient descent, and prints the loss. With too high a rate it diverges."""

import sys

rate, x = float(sys.argv[1]), 0.0
for _ in range(20):
    x -= rate * 2 * (x - 3)
loss = (x - 3) ** 2
if loss > 9:
    sys.exit(f"diverged at the rate {rate}")
print(f"loss={loss:.6f}")
