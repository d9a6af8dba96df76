"""What every decision is made from and made of."""
