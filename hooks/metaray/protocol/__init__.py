"""What Metacontroller sends, and what it expects back."""
