"""What an object waits for, and what to do about it. There is no terminal code here."""
